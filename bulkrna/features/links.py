"""How strongly each gene is linked to a target."""

from typing import Any

import numpy as np

from bulkrna.cohort.matrix import CHUNK_VALUES
from bulkrna.tasks import Task

_MOST_BINS = 10
_SAMPLES_PER_CELL = 5


def correlation(x_ng: np.ndarray, y: Any, task: Task) -> np.ndarray:
    """Return each gene's absolute Pearson correlation or, with classes, its correlation ratio."""
    basis_nk = task.as_numbers(y)
    basis_nk = basis_nk - basis_nk.mean() if basis_nk.shape[1] == 1 else basis_nk
    basis_nk /= np.linalg.norm(basis_nk, axis=0).clip(min=1e-300)
    share = []
    for x_nd in _column_chunks(x_ng):
        x_nd = x_nd - x_nd.mean(axis=0, dtype=np.float64)
        share.append(((basis_nk.T @ x_nd) ** 2).sum(axis=0) / (x_nd**2).sum(axis=0).clip(min=1e-300))
    return np.sqrt(np.concatenate(share))


def mutual_information(x_ng: np.ndarray, y: Any, task: Task) -> np.ndarray:
    """Return each gene's mutual information with the target, in nats, from bins of equal counts.

    Counting bins takes all genes at once, where the nearest-neighbour estimate searches gene by gene.
    """
    n_bins = int(np.clip(np.sqrt(len(x_ng) / _SAMPLES_PER_CELL), 2, _MOST_BINS))
    number_nk = task.as_numbers(y)
    level_n = _bins(number_nk[:, 0], n_bins) if number_nk.shape[1] == 1 else number_nk.argmax(axis=1)
    levels, level_n = np.unique(level_n, return_inverse=True)
    information = []
    for x_nd in _column_chunks(x_ng):
        width = x_nd.shape[1]
        cell_nd = (np.arange(width) * n_bins + _bins(x_nd, n_bins)) * len(levels) + level_n[:, None]
        count = np.bincount(cell_nd.ravel(), minlength=width * n_bins * len(levels))
        joint = count.reshape(width, n_bins, len(levels)) / len(x_nd)
        apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
        ratio = np.divide(joint, apart, out=np.ones_like(joint), where=joint > 0)
        information.append((joint * np.log(ratio)).sum(axis=(1, 2)))
    return np.concatenate(information)


def _bins(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Number each value's quantile along the first axis. Equal values share a bin."""
    edges = np.sort(values, axis=0)[np.arange(1, n_bins) * len(values) // n_bins - 1]
    bins = np.zeros(values.shape, dtype=np.int8)
    for edge in edges:
        bins += values > edge
    return bins


def _column_chunks(x_ng: np.ndarray) -> list[np.ndarray]:
    step = max(1, CHUNK_VALUES // len(x_ng))
    return [x_ng[:, start : start + step] for start in range(0, x_ng.shape[1], step)]
