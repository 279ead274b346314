"""The base of estimators that fit another one in a particular way."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted


class Wrapper(MetaEstimatorMixin, BaseEstimator):
    """A regressor or classifier as `estimator` is, which predicts with the fitted `estimator_`."""

    estimator: Any
    estimator_: Any

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict(X)

    @available_if(is_classifier)
    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.estimator_.predict_proba(X)

    def score(self, X: Any, y: Any) -> float:
        return (accuracy_score if is_classifier(self) else r2_score)(y, self.predict(X))

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    def __sklearn_tags__(self) -> Tags:
        return get_tags(self.estimator)
