"""Faults in a cohort's names and values, each reported with its place."""

import logging
from collections.abc import Callable
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, check_unit, infer_unit
from bulkrna.errors import InputError, some

logger = logging.getLogger(__name__)

_ROWS_INSPECTED = 64
# Batch correction and background subtraction leave negatives that add up to less than this share of a sample.
_SLIGHTLY_NEGATIVE = 0.02
# Beyond this a value cannot be a logarithm of expression in any base.
_LARGEST_LOG = 60
_FEWEST_GENES_TO_VARY = 10


def check_sample_names(adata: AnnData, source: str) -> None:
    """Refuse an empty cohort, and samples that have no name or share one."""
    if 0 in adata.shape:
        raise InputError(f"{source}: holds {adata.n_obs} samples and {adata.n_vars} genes; check the file.")
    names = adata.obs_names
    if "" in names:
        raise InputError(f"{source}: sample number {list(names).index('') + 1} has no name; give it one.")
    if not names.is_unique:
        raise InputError(
            f"{source}: the sample name {some(names[names.duplicated()].unique())} is repeated; "
            "give each sample its own name, or remove the copies."
        )


def stated_unit(adata: AnnData) -> str | None:
    """Return the unit that the file states, if it does."""
    return check_unit(adata.uns["unit"]) if "unit" in adata.uns else None


def guess_unit(adata: AnnData, source: str) -> str:
    """Infer the unit from evenly spaced samples, undeterred by a few faulty values."""
    x_ng = dense(adata.X[:: max(1, adata.n_obs // _ROWS_INSPECTED)])
    x_ng[np.isinf(x_ng)] = np.nan
    negative_ng = x_ng < 0
    if negative_ng.any():
        values = x_ng[~np.isnan(x_ng)]
        is_few = negative_ng.mean() < 0.2 or _is_slightly_negative(values)
        if is_few and (values.max() > _LARGEST_LOG or np.all(values == np.round(values))):
            x_ng[negative_ng] = 0
    try:
        return infer_unit(x_ng)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def check_values(adata: AnnData, source: str, *, overwrite: bool) -> None:
    """Refuse infinities, empty samples, and values that the unit forbids. Raise slight negatives to 0."""
    unit = adata.uns["unit"]
    low_n, high_n = _extremes(adata.X)
    missing_n = np.isnan(low_n)
    if missing_n.any():
        low_n[missing_n] = [np.fmin.reduce(dense(adata.X[[n]]), axis=None) for n in np.flatnonzero(missing_n)]
        high_n[missing_n] = [
            np.fmax.reduce(dense(adata.X[[n]]), axis=None) for n in np.flatnonzero(missing_n)
        ]

    def refuse(faulty_n: np.ndarray, test: Callable[[np.ndarray], np.ndarray], fix: str) -> None:
        if faulty_n.any():
            sample = int(faulty_n.argmax())
            x_g = dense(adata.X[[sample]])[0]
            gene = int(test(x_g).argmax())
            value = "no value" if np.isnan(x_g[gene]) else f"the value {x_g[gene]:g}"
            raise InputError(
                f"{source}: sample {adata.obs_names[sample]!r} has {value} for gene "
                f"{adata.var_names[gene]!r}; {fix}."
            )

    fix = "correct it (for logs of zero, add 1 before taking logs)"
    refuse(np.isinf(low_n) | np.isinf(high_n), np.isinf, fix)
    flat_n = (low_n == high_n) & (
        (low_n == 0) | (unit in LOG_FACTORS and adata.n_vars >= _FEWEST_GENES_TO_VARY)
    )
    if (empty_n := flat_n | np.isnan(low_n)).any():
        raise InputError(
            f"{source}: sample {some(adata.obs_names[empty_n])} is all zero or empty; remove it."
        )
    if unit in LINEAR_UNITS:
        faulty_n = np.array(
            [low < 0 and not _is_slightly_negative(dense(adata.X[[n]])) for n, low in enumerate(low_n)]
        )
        refuse(faulty_n, lambda x_g: x_g < 0, f"{unit} cannot be negative, so correct it or pass --unit")
        if (low_n < 0).any():
            logger.warning("%s: read values below 0, down to %g, as 0.", source, low_n.min())
            adata.X = adata.X if overwrite else adata.X.copy()
            values = adata.X.data if sparse.issparse(adata.X) else adata.X
            np.maximum(values, 0, out=values)
        if missing_n.any():
            logger.warning(
                "%s: %d samples (%s) lack values for some genes, which count as unmeasured; write 0 "
                "if no reads is meant.",
                *(source, missing_n.sum(), some(adata.obs_names[missing_n], 3)),
            )
    elif unit in LOG_FACTORS:
        refuse(
            high_n > _LARGEST_LOG,
            lambda x_g: x_g > _LARGEST_LOG,
            "that is no logarithm, so pass the right --unit",
        )


def _is_slightly_negative(values: np.ndarray) -> bool:
    """Say whether the negatives look like the remains of a correction. A whole number is a typo or a code."""
    negative, positive = values[values < 0], values[values > 0]
    is_slight = -negative.sum() < _SLIGHTLY_NEGATIVE * positive.sum()
    return bool(is_slight and np.any(negative % 1) and positive.max() > _LARGEST_LOG)


def _extremes(x_ng: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's least and greatest value, both NaN if any value is."""
    low_n, high_n = x_ng.min(axis=1), x_ng.max(axis=1)
    if sparse.issparse(x_ng):
        low_n, high_n = low_n.toarray().ravel(), high_n.toarray().ravel()
    return low_n.astype(np.float64), high_n.astype(np.float64)
