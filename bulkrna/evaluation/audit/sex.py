"""Recorded sex that contradicts expression, the commonest sign of swapped samples."""

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.metadata import as_labels, find_column
from bulkrna.cohort.sharing import once
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS
from bulkrna.genes import match_genes

_Y_GENES = ("RPS4Y1", "DDX3Y", "KDM5D", "EIF1AY", "UTY", "USP9Y")
# Natural-log units between the sexes' medians. They usually lie 6 to 10 apart.
_LEAST_GAP = 2.0


def sex_mismatches(adata: AnnData, recorded: pd.Series | None = None) -> pd.DataFrame | None:
    """List the samples that look like the other sex, or return None if that cannot be checked.

    The Y genes' mean log expression, less XIST's, is cut halfway between the two sexes' medians.
    """
    if recorded is None:
        if (column := find_column(adata.obs, "sex")) is None:
            return None
        recorded = adata.obs[column]
    sex_n = as_labels(recorded).map(str.lower, na_action="ignore").to_numpy()
    male_n, female_n = sex_n == "male", sex_n == "female"
    if min(male_n.sum(), female_n.sum()) < 3:
        return None
    xist, *y_genes = once([adata], "sex genes", lambda: match_genes(adata.var_names, ["XIST", *_Y_GENES]))
    y_genes = [column for column in y_genes if column >= 0]
    if not y_genes:
        return None
    maleness_n = _logs(adata, y_genes).mean(axis=1) - (_logs(adata, [xist])[:, 0] if xist >= 0 else 0)
    male, female = np.nanmedian(maleness_n[male_n]), np.nanmedian(maleness_n[female_n])
    if not abs(male - female) >= _LEAST_GAP:
        return None
    middle = (male + female) / 2
    wrong_n = (male_n & (maleness_n < middle)) | (female_n & (maleness_n > middle))
    measure = "Y genes less XIST" if xist >= 0 else "Y genes"
    table = pd.DataFrame({"Sample": adata.obs_names, "Recorded": sex_n, measure: maleness_n.astype(float)})
    return table[wrong_n]


def _logs(adata: AnnData, columns: list[int]) -> np.ndarray:
    x_ng, unit = dense(adata.X[:, columns]), adata.uns["unit"]
    if unit in LINEAR_UNITS:
        return np.log1p(x_ng * 1e6 / np.asarray(adata.X.sum(axis=1, dtype=float)).reshape(-1, 1))
    return x_ng * LOG_FACTORS.get(unit, 1)
