"""Survival through regressors: a forest, XGBoost's Cox objective, TabPFN and any other."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter, validate_data

from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.survival.outcomes import checked_outcomes, inner_splits
from bulkrna.cohort.survival.risk_sets import deviance_residuals
from bulkrna.heads.survival import SurvivalHead
from bulkrna.heads.trees import BoostingRegressor, ForestRegressor

_FOLDS = 3


def signed_ranks(y: np.ndarray) -> np.ndarray:
    """Code outcomes as XGBoost takes them, negative if censored. Ranks give a time of zero a sign too."""
    return rankdata(y["time"], "dense") * np.where(y["event"], 1.0, -1.0)


_CODINGS = {"deviance": deviance_residuals, "signed": signed_ranks}


class SurvivalByRegression(SurvivalHead):
    """A regressor, fitted to one number per sample that allows for censoring.

    Args:
        estimator: The regressor. It is also fitted on three inner folds, to calibrate it.
        coding: "deviance" for deviance residuals, which suit any regressor, or "signed" for `CoxBoosting`.
    """

    def __init__(
        self, estimator: Any, coding: str = "deviance", seed: int = 0, horizons: Sequence[float] = ()
    ) -> None:
        self.estimator = estimator
        self.coding = coding
        self.seed = seed
        self.horizons = horizons

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x_nd = validate_data(self, X)
        y = checked_outcomes(y, len(x_nd))
        donor_n = np.arange(len(y)) if groups is None else np.asarray(groups)
        score_n = np.full(len(y), np.nan)
        for train, test in inner_splits(y, donor_n, _FOLDS, self.seed):
            score_n[test] = self._fitted(x_nd[train], y[train], donor_n[train]).predict(x_nd[test])
        self.estimator_ = self._fitted(x_nd, y, donor_n)
        return self._calibrate(score_n, y, donor_shares(donor_n, len(y)))

    def _fitted(self, x_nd: np.ndarray, y: np.ndarray, donor_n: np.ndarray) -> Any:
        donors = {"groups": donor_n} if has_fit_parameter(self.estimator, "groups") else {}
        return clone(self.estimator).fit(x_nd, _CODINGS[self.coding](y), **donors)

    def _scores(self, X: Any) -> np.ndarray:
        return self.estimator_.predict(validate_data(self, X, reset=False)).astype(float)


class SurvivalTrees(ForestRegressor):
    """A forest for deviance residuals, with leaves large enough to hold several events."""

    def _build(self, n_samples: int, n_columns: int) -> Any:
        leaf = int(np.clip(n_samples // 15, 3, 15))
        return super()._build(n_samples, n_columns).set_params(max_features="sqrt", min_samples_leaf=leaf)


class CoxBoosting(BoostingRegressor):
    """XGBoost on Cox's partial likelihood, for `signed_ranks`. It predicts log hazard ratios."""

    def _build(self, n_samples: int, n_columns: int) -> Any:
        # A leaf's weight is about its number of events, and there are few of them to split.
        settings = {"objective": "survival:cox", "max_depth": 2, "min_child_weight": 3, "base_score": 1.0}
        return super()._build(n_samples, n_columns).set_params(**settings)

    def predict(self, X: Any) -> np.ndarray:
        return np.log(super().predict(X))
