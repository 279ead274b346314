"""Embeddings that are computed once, however often they are asked for."""

import hashlib
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm


class EmbeddingCache:
    """Embeddings by the hash of the encoder and of its input, so that a stale one is never found.

    Args:
        encoder_key: Names the weights and every option that changes their output.
        path: A file that outlives the process and that several may share; by default, memory.
    """

    def __init__(self, encoder_key: str, path: Path | None = None) -> None:
        self._encoder = hashlib.sha256(encoder_key.encode()).digest()
        self._store = sqlite3.connect(path or ":memory:", timeout=600, check_same_thread=False)
        self._store.execute("CREATE TABLE IF NOT EXISTS embeddings_v1 (key BLOB PRIMARY KEY, value BLOB)")

    def embed(self, x_ng: np.ndarray, compute: Callable[[np.ndarray], np.ndarray], step: int) -> np.ndarray:
        """Embed rows, computing the unknown ones `step` at a time and keeping each step as it ends."""
        keys = [hashlib.sha256(self._encoder + x_g.tobytes()).digest() for x_g in x_ng]
        unknown = [row for row, key in enumerate(keys) if self._find(key) is None]
        with tqdm(total=len(unknown), desc="Embedding", unit="sample", delay=5, leave=False) as progress:
            for start in range(0, len(unknown), step):
                rows = unknown[start : start + step]
                values = [
                    (keys[row], z_d.tobytes()) for row, z_d in zip(rows, compute(x_ng[rows]), strict=True)
                ]
                with self._store:
                    self._store.executemany("INSERT OR REPLACE INTO embeddings_v1 VALUES (?, ?)", values)
                progress.update(len(rows))
        return np.stack([np.frombuffer(self._find(key)[0], dtype=np.float32) for key in keys])

    def close(self) -> None:
        self._store.close()

    def _find(self, key: bytes) -> Any:
        return self._store.execute("SELECT value FROM embeddings_v1 WHERE key = ?", (key,)).fetchone()
