"""Faults in a cohort's names and values, each reported with its place."""

from collections.abc import Callable
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, check_unit, infer_unit
from bulkrna.errors import InputError, some

_ROWS_INSPECTED = 64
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
        if negative_ng.mean() < 0.2 and (values.max() > _LARGEST_LOG or np.all(values == np.round(values))):
            x_ng[negative_ng] = 0
    try:
        return infer_unit(x_ng)
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def check_values(adata: AnnData, source: str) -> None:
    """Refuse infinities, empty samples, and values that the unit does not allow."""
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
        refuse(
            low_n < 0,
            lambda x_g: x_g < 0,
            f"{unit} cannot be negative, so correct it or pass --unit",
        )
        refuse(
            missing_n,
            np.isnan,
            f"{unit} cannot be missing, so write 0 for no reads, or remove the gene",
        )
    elif unit in LOG_FACTORS:
        refuse(
            high_n > _LARGEST_LOG,
            lambda x_g: x_g > _LARGEST_LOG,
            "that is no logarithm, so pass the right --unit",
        )


def _extremes(x_ng: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's least and greatest value, both NaN if any value is."""
    low_n, high_n = x_ng.min(axis=1), x_ng.max(axis=1)
    if sparse.issparse(x_ng):
        low_n, high_n = low_n.toarray().ravel(), high_n.toarray().ravel()
    return low_n.astype(np.float64), high_n.astype(np.float64)
