"""Principal axes of more rows than memory holds, in one pass."""

from collections.abc import Iterable

import numpy as np

from bulkrna.features.components import principal_axes

# Up to this many rows the axes are exact.
ROWS_HELD = 2500


def streamed_axes(blocks: Iterable[np.ndarray], most: int) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `most` unit axes (g, k) of centred rows, and the root mean square of each one's scores.

    Whenever too many rows are held, they are replaced by their leading axes, scaled to stand for them.
    """
    n_kept = most * 3 // 2  # the surplus lets a weak axis gather strength over the blocks
    n_held = max(ROWS_HELD, 2 * n_kept)
    held: list[np.ndarray] = []
    n_rows = 0
    for block_ng in blocks:
        n_rows += len(block_ng)
        held.append(block_ng)
        while sum(map(len, held)) > n_held:
            held = _condensed(np.concatenate(held), n_held, n_kept)
    axes_gk, length_k = _axes_and_lengths(np.concatenate(held), most)
    return axes_gk, length_k / n_rows**0.5


def _condensed(x_ng: np.ndarray, n_rows: int, n_kept: int) -> list[np.ndarray]:
    axes_gk, length_k = _axes_and_lengths(x_ng[:n_rows], n_kept)
    return [(axes_gk * length_k).T, x_ng[n_rows:].copy()]


def _axes_and_lengths(x_ng: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    axes_gk = principal_axes(x_ng, most)
    return axes_gk, np.linalg.norm(x_ng @ axes_gk, axis=0)
