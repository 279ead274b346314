"""How many reads a sample has, and drawing fewer of them."""

import zlib
from typing import Any

import numpy as np

from bulkrna.cohort.matrix import dense, row_chunks

_ROWS_INSPECTED = 10
# As in `infer_unit`: estimated counts are fractional, but many of them are whole.
_SHARE_WHOLE = 0.3
_STEPS = 20


def depths(x_ng: Any, unit: str) -> np.ndarray:
    """Return each sample's number of reads, or NaN where its linear values do not tell."""
    some_ng = dense(x_ng[:: -(-x_ng.shape[0] // _ROWS_INSPECTED)])
    sizes = np.array([one_read(x_g, unit) for x_g in some_ng])
    if np.isnan(sizes).all():
        return np.full(x_ng.shape[0], np.nan)
    if (sizes == 1).all() and np.isfinite(depth_n := np.ravel(x_ng.sum(axis=1, dtype=float))).all():
        return depth_n
    rows = (x_g for _, chunk_ng in row_chunks(x_ng) for x_g in chunk_ng)
    return np.array([np.nansum(x_g, dtype=float) / one_read(x_g, unit) for x_g in rows])


def one_read(x_g: np.ndarray, unit: str) -> float:
    """Return the value of a single read in one sample: 1 for counts, NaN for TPM and the like.

    Scaled counts, such as CPM, give it away as the step between the values that several genes share.
    """
    positive = x_g[x_g > 0]
    if unit == "counts" and np.count_nonzero(positive == np.rint(positive)) >= _SHARE_WHOLE * len(positive):
        return 1.0
    values, n_genes = np.unique(positive, return_counts=True)
    shared = values[n_genes > 1].astype(float)
    if len(shared) > _STEPS:
        step = np.quantile(np.diff(shared[: 3 * _STEPS]), 0.25, method="lower")
        reads = shared[:_STEPS] / step
        if np.mean(np.abs(reads - np.rint(reads)) < 0.05) > 0.8:
            step = np.median(shared[:_STEPS] / np.rint(reads).clip(min=1))
            # Values that were rounded to a few decimals have steps too.
            if abs(np.log10(step) - np.rint(np.log10(step))) > 1e-5:
                return float(step)
    return 1.0 if unit == "counts" else np.nan


def thin(x_g: np.ndarray, depth: float, unit: str = "counts") -> np.ndarray:
    """Return the values that one sample might have had if its sequencing had stopped at `depth` reads.

    The draw is seeded by the sample and `depth`. A sample whose depth is unknown comes back as it is.
    """
    size = one_read(x_g, unit)
    reads_g = np.nan_to_num(x_g).astype(float) / size
    if not (depth > 0 and reads_g.sum() > 0 and reads_g.min() >= 0):
        return x_g
    rng = np.random.default_rng([round(depth), zlib.crc32(np.rint(reads_g).astype("<i8").tobytes())])
    kept = min(1.0, depth / reads_g.sum())
    # Samples that keep every read are rounded too, or their fractions would set them apart.
    drawn_g = rng.binomial(np.floor(reads_g + rng.random(len(x_g))).astype(np.int64), kept)
    return np.where(np.isnan(x_g), np.nan, drawn_g * (1 if size == 1 else size / kept))
