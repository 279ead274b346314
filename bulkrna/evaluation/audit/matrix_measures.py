"""What can be measured of each sample without telling one gene from another."""

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import row_chunks
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS

_TOP_GENES = 50
# With fewer genes, their sum is the biology and not the library.
_FEWEST_GENES = 100


def matrix_measures(adata: AnnData) -> pd.DataFrame:
    """Return each sample's depth, the genes detected in it, and the share of its top genes."""
    if adata.n_vars < _FEWEST_GENES:
        return pd.DataFrame(index=adata.obs_names)
    measures = [_measure(x_ng, adata.uns["unit"]) for _, x_ng in row_chunks(adata.X)]
    total = "sequencing depth" if adata.uns["unit"] in LINEAR_UNITS else "the overall level of expression"
    names = [total, "the number of genes detected", "the share of the top genes"]
    return pd.DataFrame(np.concatenate(measures), adata.obs_names, names)


def _measure(x_ng: np.ndarray, unit: str) -> np.ndarray:
    lowest_n = 0 if unit in LINEAR_UNITS else np.fmin.reduce(x_ng, axis=1, keepdims=True)
    detected_ng = x_ng > lowest_n
    if unit not in LINEAR_UNITS:
        # Any base ranks the samples much alike, so an unknown one is taken to be 2.
        x_ng = np.exp(
            x_ng.clip(-30, 30) * np.float32(LOG_FACTORS["log2" if unit in ("log", "zscore") else unit])
        )
    np.nan_to_num(x_ng, copy=False)
    total_n = x_ng.sum(axis=1, dtype=float)
    depth_n = total_n
    if unit in LINEAR_UNITS and unit != "counts":
        # Scaling to a million hides the depth, but the smallest value is still about one read.
        depth_n = total_n / np.min(x_ng, axis=1, where=detected_ng, initial=np.inf)
    n_top = min(_TOP_GENES, x_ng.shape[1] // 20)
    x_ng.partition(-n_top, axis=1)
    top_n = x_ng[:, -n_top:].sum(axis=1) / np.where(total_n > 0, total_n, 1)
    return np.column_stack([depth_n, detected_ng.sum(axis=1), top_n])
