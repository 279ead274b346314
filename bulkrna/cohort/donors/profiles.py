"""The small table of well-measured genes on which samples are compared."""

import numpy as np
from anndata import AnnData

from bulkrna.cohort.matrix import dense, row_runs
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, unit_of

_GENES = 1000
_MOST_CANDIDATES = 6000
_ROWS_INSPECTED = 200
_BOUND = 5
_USUAL_SPREAD = 0.7


def profiles(adata: AnnData) -> tuple[np.ndarray, float]:
    """Return the standardised log expression of the most variable among the well-expressed genes.

    Also returns the size of one standard deviation of a typical gene, in natural logs.
    """
    unit = unit_of(adata)
    x_ng = np.nan_to_num(dense(adata.X[:: -(-adata.n_obs // _ROWS_INSPECTED)]), copy=False)
    # Faint genes are mostly counting noise, in which even replicates differ.
    n_candidates = adata.n_vars if unit == "zscore" else min(_MOST_CANDIDATES, -(-adata.n_vars // 2))
    genes = np.argsort(-np.median(x_ng, axis=0), kind="stable")[:n_candidates]
    spread_g = _logs(x_ng[:, genes], unit).var(axis=0)
    genes = np.sort(genes[np.argsort(-spread_g, kind="stable")[:_GENES]])

    parts = [dense(adata.X[rows][:, genes]) for rows in row_runs(adata.X)]
    z_ng = np.concatenate([_logs(part_ng, unit) for part_ng in parts])
    known_ng = np.isfinite(z_ng)
    z_ng[~known_ng] = 0
    z_ng -= known_ng * (z_ng.sum(axis=0) / known_ng.sum(axis=0).clip(min=1)).astype(np.float32)
    # A sample's overall level is its depth, or its array's brightness.
    z_ng -= known_ng * z_ng.mean(axis=1, keepdims=True)
    z_ng /= (scale_g := z_ng.std(axis=0).clip(min=1e-6))
    spread = _USUAL_SPREAD if unit == "zscore" else np.median(scale_g) * abs(LOG_FACTORS.get(unit, 1))
    return z_ng.clip(-_BOUND, _BOUND, out=z_ng), float(spread)


def _logs(x_ng: np.ndarray, unit: str) -> np.ndarray:
    if unit not in LINEAR_UNITS:
        return x_ng.clip(-_BOUND, _BOUND) if unit == "zscore" else x_ng
    x_ng = x_ng.clip(min=0)
    # Square roots keep one dominant gene, such as a globin, from setting the sample's scale.
    typical_n = np.nansum(np.sqrt(x_ng), axis=1, keepdims=True).clip(min=1e-6) ** 2 / x_ng.shape[1] ** 2
    return np.log(x_ng / typical_n + np.float32(0.01))
