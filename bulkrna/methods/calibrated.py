"""Calibrating a classifier, and choosing its threshold, on training rows alone."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from sklearn.base import clone
from sklearn.metrics import roc_curve
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import enough_splits, stratified_splits
from bulkrna.errors import InputError
from bulkrna.heads.wrapper import Wrapper
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.sections import Section
from bulkrna.tasks.base import class_table, predict_table

_LEAST_PROBABILITY = 1e-6
_RAW = "uncalibrated_"


class Calibrated(Wrapper):
    """Rescale a classifier's probabilities to match its donor-grouped out-of-fold record.

    One temperature and a bias per class are fitted, so probabilities hold where the classes are as
    common as in training. A classifier that makes such a record anyway offers it through `fit_held_out`,
    and is fitted only once.

    Args:
        positive: Of two classes, predict this one from the threshold at which sensitivity plus
            specificity was highest. By default the most probable class is predicted.
        sensitivity: Take instead the highest threshold at which new samples can be expected to reach this.
        specificity: Or the lowest at which they can be expected to reach this.

    Attributes:
        threshold_: That threshold, on the calibrated probability; None without `positive`.
        class_shares_: How common the classes were in training.
    """

    def __init__(
        self,
        estimator: Any,
        positive: str | None = None,
        seed: int = 0,
        n_folds: int = 3,
        sensitivity: float | None = None,
        specificity: float | None = None,
    ) -> None:
        self.estimator = estimator
        self.positive = positive
        self.seed = seed
        self.n_folds = n_folds
        self.sensitivity = sensitivity
        self.specificity = specificity

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        y = np.asarray(y)
        groups = np.arange(len(y)) if groups is None else np.asarray(groups)
        if hasattr(self.estimator, "fit_held_out"):
            self.estimator_ = clone(self.estimator)
            held, p_nc = self.estimator_.fit_held_out(X, y, groups)
        else:
            self.estimator_ = fit_with_groups(clone(self.estimator), X, y, groups)
            held, p_nc = self._held_out(X, y, groups)
        y = y[held]
        self.slope_, self.bias_ = _fit_scaling(_log(p_nc), y[:, None] == self.classes_)
        self.class_shares_ = np.mean(y[:, None] == self.classes_, axis=0)
        self.threshold_ = None
        if self.positive is not None:
            self.threshold_ = self._threshold(
                y == self.positive, self._rescale(p_nc)[:, self._positive_column]
            )
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._rescale(self.estimator_.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        return self._decide(self.predict_proba(X))

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return the calibrated columns, then any others that the classifier gives, as it gives them."""
        check_is_fitted(self)
        own = predict_table(self.estimator_, X)
        p_nc = self._rescale(own[[f"p_{name}" for name in self.classes_]].to_numpy())
        table = class_table(self.classes_, p_nc).assign(prediction=self._decide(p_nc).astype(str))
        further = own.drop(columns=table.columns)
        if hasattr(self.estimator, "sections"):
            further = further.join(own[table.columns].add_prefix(_RAW))
        return table.join(further)

    def sections(self, name: str, truth: np.ndarray, table: pd.DataFrame) -> list[Section]:
        """Return a strategy's own sections. They compare its parts, so none of them is calibrated."""
        if not hasattr(self.estimator, "sections"):
            return []
        raw = {column.removeprefix(_RAW): table[column] for column in table if column.startswith(_RAW)}
        return self.estimator.sections(name, truth, table.assign(**raw))

    def _held_out(self, X: Any, y: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Refit on inner folds, and return the rows that could be predicted, with their probabilities."""
        p_nc, usable_n = np.zeros((len(y), len(self.classes_))), np.zeros(len(y), dtype=bool)
        for train, test in enough_splits(stratified_splits(y, groups, self.n_folds, self.seed)):
            if len(np.unique(y[train])) > 1:
                fitted = fit_with_groups(clone(self.estimator), take_rows(X, train), y[train], groups[train])
                columns = np.searchsorted(self.classes_, fitted.classes_)
                p_nc[np.ix_(test, columns)] = fitted.predict_proba(take_rows(X, test))
                usable_n[test] = np.isin(y[test], fitted.classes_)
        return np.flatnonzero(usable_n), p_nc[usable_n]

    def _threshold(self, positive_n: np.ndarray, p_n: np.ndarray) -> float:
        if self.sensitivity is not None:
            return _reached_by(p_n[positive_n], self.sensitivity, "sensitivity")
        if self.specificity is not None:
            return float(np.nextafter(-_reached_by(-p_n[~positive_n], self.specificity, "specificity"), 2))
        return _youden(positive_n, p_n)

    @property
    def _positive_column(self) -> int:
        return list(self.classes_).index(self.positive)

    def _rescale(self, p_nc: np.ndarray) -> np.ndarray:
        return softmax(self.slope_ * _log(p_nc) + self.bias_, axis=1)

    def _decide(self, p_nc: np.ndarray) -> np.ndarray:
        if self.threshold_ is None:
            return self.classes_[p_nc.argmax(axis=1)]
        column = self._positive_column
        return self.classes_[np.where(p_nc[:, column] >= self.threshold_, column, 1 - column)]


def _log(p_nc: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(p_nc, _LEAST_PROBABILITY, dtype=float))


def _fit_scaling(log_p_nc: np.ndarray, is_nc: np.ndarray) -> tuple[float, np.ndarray]:
    n_classes = is_nc.shape[1]
    # Platt's soft targets: a clean record on 20 samples does not earn certainty.
    doubt_n = 1 / (is_nc @ is_nc.sum(axis=0) + 2)[:, None]
    target_nc = np.where(is_nc, 1 - doubt_n, doubt_n / (n_classes - 1))

    def loss(params: np.ndarray) -> float:
        log_q_nc = log_softmax(params[0] * log_p_nc + params[1:], axis=1)
        return -np.sum(target_nc * log_q_nc) + 0.05 * np.sum((params - start) ** 2)

    start = np.r_[1.0, np.zeros(n_classes)]
    params = minimize(loss, start, bounds=[(0.05, None)] + [(None, None)] * n_classes).x
    return float(params[0]), params[1:]


def _reached_by(x_n: np.ndarray, share: float, rate: str) -> float:
    """Return the highest of the values that a new one reaches with a chance of `share` or more.

    A new value is as likely to fall in any of the n + 1 gaps between them. A plain quantile would miss.
    """
    n_gaps_below = int((1 - share) * (len(x_n) + 1) + 1e-9)
    if not n_gaps_below:
        raise InputError(
            f"A {rate} of {share:g} takes {np.ceil(share / (1 - share) - 1e-9):.0f} training samples of that "
            f"class to set, and there are {len(x_n)}: lower --{rate}."
        )
    return float(np.sort(x_n)[n_gaps_below - 1])


def _youden(positive_n: np.ndarray, p_n: np.ndarray) -> float:
    if len(np.unique(positive_n)) < 2:
        return 0.5
    false_rate, true_rate, cuts = roc_curve(positive_n, p_n, drop_intermediate=False)
    best = 1 + np.argmax((true_rate - false_rate)[1:])
    # Halfway to the next sample below, so that a clean gap is cut in its middle.
    return float(cuts[best : best + 2].mean())
