"""Natural logs on the training genes: the one scale on which any two units can be compared."""

import numpy as np
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import dense, for_rows
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS
from bulkrna.features.normaliser import log_one_plus, per_million

# Fewer genes than this are an assay, whose total says more about the sample than about its depth.
_FEWEST_FOR_A_LIBRARY = 500
_LARGEST_Z = 5
_LARGEST_LOG = 20


def values_on(adata: AnnData, source_g: np.ndarray) -> np.ndarray:
    """Return a cohort's values at the given columns, with NaN where the column is -1."""
    x = adata.X
    taken = x.tocsr()[:, source_g] if sparse.issparse(x) else np.take(np.asarray(x), source_g, axis=1)
    x_ng = dense(taken, copy=False)
    x_ng[:, source_g < 0] = np.nan
    return x_ng


def is_assay(present_g: np.ndarray) -> bool:
    """Say whether the training genes that were measured are a chosen few, rather than a library."""
    return bool(present_g.sum() < min(_FEWEST_FOR_A_LIBRARY, len(present_g) / 2))


def needs_depth(unit: str, present_g: np.ndarray) -> bool:
    """Say whether values must be divided by their total, or can be taken as already per million."""
    return unit == "counts" or (unit in LINEAR_UNITS and not is_assay(present_g))


def to_logs(x_ng: np.ndarray, unit: str, share_g: np.ndarray, by_depth: bool) -> np.ndarray:
    """Turn values into natural logs in place. `share_g` allows for the reads of the genes a sample lacks."""
    if unit == "zscore":
        return np.clip(x_ng, -_LARGEST_Z, _LARGEST_Z, out=x_ng)
    if unit not in LINEAR_UNITS:
        return np.multiply(x_ng, LOG_FACTORS[unit], out=x_ng)

    def convert(rows: slice) -> None:
        x_rg = x_ng[rows]
        if by_depth:
            x_rg *= per_million(x_rg) * np.einsum("rg,g->r", ~np.isnan(x_rg), share_g)[:, None]
        log_one_plus(x_rg)

    for_rows(convert, x_ng)
    return x_ng


def from_logs(logs_ng: np.ndarray, unit: str) -> np.ndarray:
    """Undo `to_logs`. Linear values come back per million."""
    if unit in LINEAR_UNITS:
        x_ng = logs_ng.clip(0, _LARGEST_LOG)
        return np.subtract(np.exp(x_ng, out=x_ng), 1, out=x_ng)  # several times quicker than `expm1`
    return logs_ng / np.float32(LOG_FACTORS.get(unit, 1))
