"""Near-duplicate samples under different donors, which let a method recall its answer."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.features.normaliser import Normaliser

_GENES = 1000
_NEIGHBOURS = 5
# A pair is this much closer than either is to its fifth neighbour. Distinct donors seldom get near it.
_CLOSENESS = 0.4
_FEWEST_GENES = 50


def near_duplicates(cohort: LabelledCohort) -> pd.DataFrame:
    """Return the pairs of near-identical samples of which one is trained on while the other is tested."""
    adata, pairs = cohort.adata, {}
    if adata.n_obs > 2 * _NEIGHBOURS and adata.n_vars >= _FEWEST_GENES:
        z_ng = Normaliser(n_genes=_GENES).fit_transform(adata)
        distance_nk, neighbour_nk = (
            NearestNeighbors(n_neighbors=_NEIGHBOURS, algorithm="brute").fit(z_ng).kneighbors()
        )
        usual_n = distance_nk[:, -1]
        ratio_nk = distance_nk / np.minimum(usual_n[:, None], usual_n[neighbour_nk]).clip(
            min=1e-3 * np.median(usual_n) + 1e-12
        )
        fold_n = cohort.fold_names()
        apart_nk = (fold_n[:, None] != fold_n[neighbour_nk]) | (not cohort.cross_validated)
        apart_nk &= cohort.donors.codes[:, None] != cohort.donors.codes[neighbour_nk]
        for row, place in np.argwhere(apart_nk & (ratio_nk < _CLOSENESS)):
            pairs[tuple(adata.obs_names[sorted((row, neighbour_nk[row, place]))])] = ratio_nk[row, place]
    rows = [(*pair, float(ratio)) for pair, ratio in pairs.items()]
    return pd.DataFrame(rows, columns=["Sample", "Its twin", "Relative distance"]).sort_values(
        "Relative distance"
    )
