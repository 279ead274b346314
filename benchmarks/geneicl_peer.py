"""GeneICL with its defaults, as a method for `bulkrna.evaluate`. Needs the `benchmarks` extra."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin

from bulkrna.features.normaliser import Normaliser
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.methods.pipeline import Method

# It does not finish a cohort of 5,000 samples within nine minutes on two cores.
MOST_SAMPLES = 2000


def _fitted(mode: str, x_ng: np.ndarray, y_n: np.ndarray, **events: np.ndarray) -> Any:
    from geneicl import GeneICL

    return GeneICL(mode=mode).fit(x_ng, y_n, **events)


class _Regressor(RegressorMixin, BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.model_ = _fitted("regression", X, np.asarray(y))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X)


class _Classifier(ProbabilityClassifier, BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.model_ = _fitted("classification", X, self._encode(y))
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.model_.predict_proba(X)


class GeneICLSurvival(BaseEstimator):
    """Its survival mode. `evaluate` puts the normaliser before it."""

    def fit(self, X: Any, y: Any) -> Self:
        self.model_ = _fitted("survival", X, y["time"].copy(), event=y["event"].astype(int))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.model_.predict(X)


def geneicl_method(regression: bool) -> Method:
    """Give GeneICL the same normalised genes that our methods get."""
    return Method([("genes", Normaliser()), ("head", _Regressor() if regression else _Classifier())])
