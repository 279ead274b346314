"""Hazard ratios of predicted risks, whose intervals allow for cross-validation. Each donor counts once."""

import numpy as np
import pandas as pd

from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.survival.cox import HazardRatio, hazard_ratio
from bulkrna.cohort.survival.risk_sets import RiskSets
from bulkrna.tasks.base import CROSS_VALIDATION_VARIANCE


def between_groups(y: np.ndarray, predicted: pd.DataFrame) -> HazardRatio:
    """Return the hazard of the high-risk group over that of the low-risk group."""
    return _pooled((predicted["risk_group"] == "high").to_numpy(float), y, predicted)


def per_sd(y: np.ndarray, predicted: pd.DataFrame) -> HazardRatio:
    """Return the factor on the hazard for one standard deviation of the risk within a fold."""
    return _pooled(_standard_risks(predicted), y, predicted)


def _pooled(x_n: np.ndarray, y: np.ndarray, predicted: pd.DataFrame) -> HazardRatio:
    found = hazard_ratio(x_n, RiskSets(y, donor_shares(predicted.get("donor"), len(y))))
    if len(np.unique(_folds(predicted))) == 1 or np.isnan(found.ratio):
        return found
    # Only the part of x that follows the risk counts twice: about 2/π of a split at the median.
    share = np.mean(x_n * _standard_risks(predicted)) ** 2 / x_n.var()
    reach = (found.high / found.ratio) ** np.sqrt(1 + (CROSS_VALIDATION_VARIANCE - 1) * share)
    return HazardRatio(found.ratio, float(found.ratio / reach), float(found.ratio * reach))


def _standard_risks(predicted: pd.DataFrame) -> np.ndarray:
    # A model that was lucky in training spreads its risks widely, and its fold would outweigh the others.
    by_fold = predicted["prediction"].astype(float).groupby(_folds(predicted))
    centred = predicted["prediction"] - by_fold.transform("mean")
    spread = by_fold.transform("std", ddof=0)
    return (centred / spread).where(spread > 0, 0).to_numpy(float)


def _folds(predicted: pd.DataFrame) -> np.ndarray:
    return np.asarray(predicted.get("fold", np.zeros(len(predicted))))
