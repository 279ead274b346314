"""The products of a table with itself, which components and ridge fits in one fold have in common."""

import numpy as np

from bulkrna.cohort.matrix import for_rows
from bulkrna.cohort.sharing import once


def centred(x_ng: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the columns' means, and the table without them."""

    def compute() -> tuple[np.ndarray, np.ndarray]:
        mean_g, centred_ng = x_ng.mean(axis=0, dtype=np.float64).astype(x_ng.dtype), np.empty_like(x_ng)
        for_rows(lambda rows: np.subtract(x_ng[rows], mean_g, out=centred_ng[rows]), x_ng)
        return mean_g, centred_ng

    return once([x_ng], "centred", compute)


def smaller_gram(x_ng: np.ndarray) -> np.ndarray:
    """Return the products of the rows or, if there are fewer of those, of the columns."""
    return once([x_ng], "gram", lambda: x_ng @ x_ng.T if len(x_ng) <= x_ng.shape[1] else x_ng.T @ x_ng)
