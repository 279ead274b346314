"""Whole batches cut from a matrix, in place of a DataLoader that collates sample by sample."""

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from lightning import Trainer
from torch import Tensor

from bulkrna.errors import InputError
from bulkrna.modules.batch import AnyBatch, batch_of

# From disk, runs of neighbouring rows are drawn at random and mixed within a buffer.
RUN_ROWS = 16
BUFFER_ROWS = 1024


class Batches:
    """One process's batches for the trainer's current epoch.

    Batches are of nearly equal size, so that none is too small for batch normalisation, and of exactly
    equal size in all processes. Fewer rows than there are processes are left out of an epoch.

    Args:
        rows: The corpus rows to serve.
        fetch: Returns the normalised values of some rows, with NaN for those not measured.
        batch_size: The most samples in one process's batch.
        trainer: Gives the epoch and this process's rank. Without one, each pass is an epoch.
        seed: Shuffles each epoch differently; None keeps the order.
        streamed: Whether `fetch` reads from disk, and so prefers many neighbouring rows at once.
        every_row: Leave no row out, though processes then get batches of different sizes.
    """

    def __init__(
        self,
        rows: np.ndarray,
        fetch: Callable[[np.ndarray], Tensor],
        batch_size: int,
        trainer: Trainer | None,
        seed: int | None = None,
        streamed: bool = False,
        every_row: bool = False,
    ) -> None:
        self.rows, self.fetch, self.batch_size = rows, fetch, batch_size
        self.trainer, self.seed, self.streamed = trainer, seed, streamed
        rank, world = (0, 1) if trainer is None else (trainer.global_rank, trainer.world_size)
        self.n_local, n_left = divmod(len(rows), world)
        if self.n_local < (1 if seed is None else 2):
            raise InputError(
                f"{len(rows)} samples are too few for {world} process(es) to "
                f"{'validate' if seed is None else 'train'} on: add samples or use fewer devices."
            )
        self._start = rank * self.n_local
        if every_row and rank == world - 1:
            self.n_local += n_left
        self._passes = itertools.count()
        self._position = {"epoch": -1, "served": 0}
        self._resume_at = dict(self._position)

    def __len__(self) -> int:
        return max(1, min(math.ceil(self.n_local / self.batch_size), self.n_local // 2))

    def __iter__(self) -> Iterator[AnyBatch]:
        epoch = next(self._passes) if self.trainer is None else self.trainer.current_epoch
        done = self._resume_at["served"] if self._resume_at["epoch"] == epoch else 0
        plan = np.array_split(self._local_rows(epoch), len(self))[done:]
        values = self._read_ahead(plan) if self.streamed else map(self.fetch, plan)
        for served, (rows, x_ng) in enumerate(zip(plan, values, strict=True), done + 1):
            self._position = {"epoch": epoch, "served": served % len(self)}
            yield batch_of(x_ng, torch.from_numpy(rows))

    def state_dict(self) -> dict[str, int]:
        """Lightning keeps this in checkpoints, so that a long epoch resumes where it broke off."""
        return self._position

    def load_state_dict(self, state: dict[str, int]) -> None:
        self._resume_at = state

    def _local_rows(self, epoch: int) -> np.ndarray:
        rows, start = self.rows, self._start
        if self.seed is None:
            return rows[start : start + self.n_local]
        rng = np.random.default_rng([self.seed, epoch])
        if not self.streamed:
            return rng.permutation(rows)[start : start + self.n_local]
        run_n = (np.arange(len(rows)) + rng.integers(RUN_ROWS)) // RUN_ROWS
        rows = rows[np.argsort(rng.permutation(run_n[-1] + 1)[run_n], kind="stable")]
        batches = np.array_split(rows[start : start + self.n_local], len(self))
        return np.concatenate([rng.permutation(np.concatenate(part)) for part in self._buffers(batches)])

    def _buffers(self, batches: list[np.ndarray]) -> list[list[np.ndarray]]:
        step = max(1, BUFFER_ROWS // self.batch_size)
        return [batches[start : start + step] for start in range(0, len(batches), step)]

    def _read_ahead(self, plan: list[np.ndarray]) -> Iterator[Tensor]:
        """Read the next buffer in a thread while the network works on this one."""

        def read(buffer: list[np.ndarray]) -> tuple[Tensor, ...]:
            return self.fetch(np.concatenate(buffer)).split([len(rows) for rows in buffer])

        first, *rest = self._buffers(plan)
        with ThreadPoolExecutor(1) as reader:
            ready = read(first)
            for buffer in rest:
                coming = reader.submit(read, buffer)
                yield from ready
                ready = coming.result()
        yield from ready
