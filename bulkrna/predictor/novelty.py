"""How far from the training data a sample may lie before it is called unusual."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData

from bulkrna.cohort.matrix import dense, random_rows, take_rows
from bulkrna.cohort.sharing import once
from bulkrna.cores import room_for, side_by_side
from bulkrna.predictor.expression_model import MOST_ROWS, NOVELTY_AXES, ExpressionModel

_LEAST_STRETCH = 0.25
# Samples of one tissue, sequenced in any lab, lie within this share of the genes' range; others lie beyond.
_WITHIN_A_TISSUE = 0.7


def is_unusual(novelty_nm: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Mark samples that are stretched, or far from the training data and further than another lab's are."""
    off_axes_n, from_mean_n, stretched_n = (novelty_nm[:, :3] > limits[:3]).T
    # The models of earlier releases have no fourth limit.
    beyond_labs_n = (novelty_nm[:, 3 : len(limits)] > limits[3:]).all(axis=1)
    return stretched_n | ((off_axes_n | from_mean_n) & beyond_labs_n)


def novelty_limits(new_donors_nm: np.ndarray, new_studies_nm: np.ndarray | None) -> np.ndarray:
    """Return the `novelty` above which a sample is unusual: a tenth beyond what the training data showed.

    That is 99% of held-out donors and, so that being from another lab is not enough, 90% of held-out
    studies. A study may have come in a wrong unit itself, so it does not excuse a stretch.
    """
    usual_3 = np.nanquantile(new_donors_nm[:, :3], 0.99, axis=0)
    if new_studies_nm is not None:
        usual_3[:2] = np.maximum(usual_3[:2], np.nanquantile(new_studies_nm[:, :2], 0.9, axis=0))
    return np.r_[np.maximum(1.1 * usual_3, [0, 0, _LEAST_STRETCH]), _WITHIN_A_TISSUE]


def limits_within_lab(
    limits: np.ndarray, novelty_nm: np.ndarray, n_donors: int, strength: float
) -> np.ndarray:
    """Return the limits for a lab that a model is adapted to, from the `novelty` of its corrected samples.

    Being from another lab no longer excuses anything, so these have no fourth limit.
    """
    if strength < 0.5:
        return limits
    middle_2, high_2 = np.quantile(novelty_nm[:, :2], [0.5, 0.75], axis=0)
    # These samples set the mean that they are measured from, so later ones lie further out.
    usual_2 = np.maximum(2 * middle_2, middle_2 + 6 * (high_2 - middle_2)) * np.sqrt(
        (n_donors + 1) / (n_donors - 1)
    )
    return np.r_[usual_2, max(limits[2], _LEAST_STRETCH, 3 * np.median(novelty_nm[:, 2]))]


def novelty_out_of_fold(adata: AnnData, folds: list, seed: int) -> np.ndarray:
    """Return each tested sample's `novelty` as its fold's training rows see it; NaN for the untested."""
    novelty_nm = np.full((adata.n_obs, 4), np.nan)

    def of_fold(fold: Any) -> np.ndarray:
        key = ("novelty", fold.train.tobytes(), fold.test.tobytes(), seed)
        return once([adata], key, partial(_novelty_of, adata, fold.train, fold.test, seed))

    at_once = room_for(min(adata.n_obs, MOST_ROWS), adata.n_vars)
    for fold, tested_nm in zip(folds, side_by_side(of_fold, folds, at_once), strict=True):
        novelty_nm[fold.test] = tested_nm
    return novelty_nm


def _novelty_of(adata: AnnData, train: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    train = random_rows(train, MOST_ROWS, seed)
    model, tested = ExpressionModel(NOVELTY_AXES, seed).fit(take_rows(adata, train)), take_rows(adata, test)
    tested.X = dense(tested.X)
    return model.novelty(*model.complete(tested))
