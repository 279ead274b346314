"""Giving scikit-learn's self-tuning estimators folds that keep each donor whole."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV

from bulkrna.cohort.splits import stratified_splits, with_every_class_trained
from bulkrna.heads.wrapper import Wrapper

# scikit-learn 1.10 replaces C by its inverse, alpha. It needs Python 3.12, so both spellings are in use.
_TAKES_ALPHA = "alpha" in LogisticRegression().get_params()


class DonorTuned(Wrapper):
    """Fit an estimator that has a `cv` parameter on stratified, donor-grouped inner folds."""

    def __init__(self, estimator: Any, seed: int = 0, n_folds: int = 5) -> None:
        self.estimator = estimator
        self.seed = seed
        self.n_folds = n_folds

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        y = np.asarray(y)
        if is_classifier(self):
            # scikit-learn takes the label "1" for the number 1 when it weighs classes, and fails.
            self.labels_, y = np.unique(y, return_inverse=True)
        splits = stratified_splits(
            y.astype(str) if is_classifier(self) else y, groups, self.n_folds, self.seed
        )
        if is_classifier(self):
            splits = with_every_class_trained(splits, y, groups)
        # The weakest penalties of a path converge slowly, and are not the ones chosen.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self.estimator_ = clone(self.estimator).set_params(cv=splits).fit(X, y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        predicted = super().predict(X)
        return self.labels_[predicted] if is_classifier(self) else predicted

    @property
    def classes_(self) -> np.ndarray:
        return self.labels_


@dataclass(frozen=True)
class BalancedLogLikelihood:
    """A scorer that, unlike scikit-learn's log loss, accepts an inner fold that lacks a class."""

    def __call__(self, estimator: Any, X: np.ndarray, y: np.ndarray, sample_weight: Any = None) -> float:
        # The weights that scikit-learn offers balance the whole table. These balance this fold.
        column_n = np.searchsorted(estimator.classes_, y)
        p_n = estimator.predict_proba(X)[np.arange(len(y)), column_n]
        return float(np.average(np.log(p_n + 1e-12), weights=1 / np.bincount(column_n)[column_n]))


def logistic_cv(Cs: np.ndarray, **options: Any) -> LogisticRegressionCV:
    """Return class-balanced logistic regression that tunes its penalty by class-balanced log loss.

    Args:
        Cs: The inverses of the penalties to try.
    """
    path = {"alphas": 1 / Cs} if _TAKES_ALPHA else {"Cs": Cs, "use_legacy_attributes": False}
    return LogisticRegressionCV(class_weight="balanced", scoring=BalancedLogLikelihood(), **path, **options)


def unpenalised_logistic() -> LogisticRegression:
    """Return class-balanced logistic regression without a penalty."""
    no_penalty = {"alpha": 0.0} if _TAKES_ALPHA else {"C": np.inf}
    return LogisticRegression(class_weight="balanced", max_iter=500, **no_penalty)
