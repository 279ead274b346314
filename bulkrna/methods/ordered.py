"""Grades from any method for numbers."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils.validation import check_is_fitted

from bulkrna.errors import InputError, some
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.methods.inner_folds import held_out_table
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.tasks.grades import recognised_order
from bulkrna.tasks.regression import Regression

# A slope of zero would lose the order of the predictions, and a huge one would claim certainty.
_SLOPES = (0.05, 30)


class Ordered(ProbabilityClassifier, MetaEstimatorMixin, BaseEstimator):
    """A regressor learns the grades' positions, and a proportional-odds model reads its held-out answers.

    As with the other classifiers, probabilities are those for a cohort with equally common classes.

    Args:
        order: The labels, from lowest to highest. Stages, grades and bands need none.

    Attributes:
        slope_: The log-odds of a higher grade for each grade that the regressor predicts.
        cuts_: The log-odds at which each of `grades_`, the labels trained on, gives way to the next.
    """

    def __init__(self, estimator: Any, order: Sequence[str] = (), seed: int = 0) -> None:
        self.estimator = estimator
        self.order = order
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        self.fit_held_out(X, y, groups)
        return self

    def fit_held_out(self, X: Any, y: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return some training rows with the probabilities that they got without their donors."""
        y = np.asarray(y, dtype=str)
        self._encode(y)
        order = list(self.order) or recognised_order(self.classes_, "grade")
        if order is None:
            raise InputError(f"The order of {some(self.classes_)} is unknown: set the parameter `order`.")
        self.grades_ = np.array([label for label in order if label in self.classes_])
        position_n = pd.Index(order).get_indexer(y).astype(float)
        self.estimator_ = fit_with_groups(clone(self.estimator), X, position_n, groups)
        held_out = held_out_table(self.estimator, X, position_n, groups, Regression(), self.seed)[
            "prediction"
        ]
        grade_n = pd.Index(self.grades_).get_indexer(y)
        self.slope_, self.cuts_ = _fit_odds(
            held_out.to_numpy(), grade_n[held_out.index], np.bincount(grade_n)
        )
        return held_out.index.to_numpy(), self._from_positions(held_out.to_numpy())

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._from_positions(np.ravel(self.estimator_.predict(X)))

    def _from_positions(self, position_n: np.ndarray) -> np.ndarray:
        p_nc = _probabilities(self.slope_ * position_n, self.cuts_)
        return p_nc[:, pd.Index(self.grades_).get_indexer(self.classes_)]


def _probabilities(odds_n: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return np.diff(expit(np.r_[-np.inf, cuts, np.inf] - odds_n[:, None]), axis=1)


def _fit_odds(score_h: np.ndarray, grade_h: np.ndarray, count_c: np.ndarray) -> tuple[float, np.ndarray]:
    centre, spread = score_h.mean(), score_h.std() or 1.0
    z_h = (score_h - centre) / spread
    # A few imagined samples keep a grade of one or two donors from outweighing the rest.
    weight_h = 1 / (count_c[grade_h] + 3.0)
    weight_h /= weight_h.mean()

    def cuts_of(params: np.ndarray) -> np.ndarray:
        return params[1] + np.r_[0, np.cumsum(np.exp(params[2:]))]

    def loss(params: np.ndarray) -> float:
        p_h = _probabilities(params[0] * z_h, cuts_of(params))[np.arange(len(z_h)), grade_h]
        return -weight_h @ np.log(p_h + 1e-12) + 0.02 * np.sum((params - start) ** 2)

    even = logit(np.arange(1, len(count_c)) / len(count_c))
    start = np.r_[1.0, even[0], np.log(np.diff(even))]
    params = minimize(loss, start, bounds=[_SLOPES] + [(None, None)] * (len(start) - 1)).x
    return float(params[0] / spread), cuts_of(params) + params[0] * centre / spread
