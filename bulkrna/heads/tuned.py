"""Giving scikit-learn's self-tuning estimators folds that keep each donor whole."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegressionCV

from bulkrna.cohort.splits import stratified_splits
from bulkrna.heads.wrapper import Wrapper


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
            # A class with a single donor cannot be learned in the fold that holds it out, so that
            # donor is learned from in every fold.
            for index, (train, test) in enumerate(splits):
                donors = np.arange(len(y)) if groups is None else np.asarray(groups)
                needed = np.isin(donors[test], donors[test][~np.isin(y[test], y[train])])
                splits[index] = np.r_[train, test[needed]], test[~needed]
            splits = [split for split in splits if len(split[1])] or [(np.arange(len(y)),) * 2]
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


def logistic_cv(**options: Any) -> LogisticRegressionCV:
    """Return class-balanced logistic regression that tunes its penalty by class-balanced log loss."""
    return LogisticRegressionCV(
        class_weight="balanced", scoring=_balanced_log_likelihood, use_legacy_attributes=False, **options
    )


def _balanced_log_likelihood(estimator: Any, X: np.ndarray, y: np.ndarray) -> float:
    # Unlike scikit-learn's log loss, this accepts an inner fold that lacks a class.
    column_n = np.searchsorted(estimator.classes_, y)
    p_n = estimator.predict_proba(X)[np.arange(len(y)), column_n]
    return float(np.average(np.log(p_n + 1e-12), weights=1 / np.bincount(column_n)[column_n]))
