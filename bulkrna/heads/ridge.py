"""Ridge regression and ridge-penalised logistic regression, tuned without splitting a donor."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import linalg
from scipy.special import softmax
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from bulkrna.cohort.matrix import CACHED_VALUES, row_runs
from bulkrna.cohort.sharing import once
from bulkrna.cohort.splits import dealt_splits, with_every_class_trained
from bulkrna.errors import InputError, some
from bulkrna.features.spectrum import centred, smaller_gram
from bulkrna.heads.base import ProbabilityClassifier
from bulkrna.heads.logistic import tuned_logistic

# Relative to the total variance of a row, so that one grid serves 5 columns and 50,000.
_PENALTIES = np.logspace(-3, 3, 19)
_CHUNK_ROWS = 128
_MANY_ROWS = 10_000
_LARGEST_GRAM_IN_FLOAT64 = 2000


class RidgeRegressor(RegressorMixin, BaseEstimator):
    """Ridge regression whose penalty minimises the leave-one-donor-out error, found in closed form.

    Attributes:
        alpha_: The penalty chosen.
        coef_: One coefficient per column, and `intercept_`.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x_ng, y_n = validate_data(self, X, y, dtype=[np.float32, np.float64], y_numeric=True)
        (mean_g, x_ng), centred_n = centred(x_ng), y_n - y_n.mean()
        u_nk, eigenvalue_k = left_singular(x_ng)
        alphas = _PENALTIES * (eigenvalue_k.sum() / len(y_n) or 1)
        self.alpha_ = alphas[np.argmin(leave_donor_out_errors(u_nk, eigenvalue_k, centred_n, alphas, groups))]
        dual_k = (centred_n.astype(u_nk.dtype) @ u_nk) / (eigenvalue_k + self.alpha_)
        dual_n = u_nk @ dual_k.astype(u_nk.dtype)
        self.coef_ = (dual_n.astype(x_ng.dtype) @ x_ng).astype(float)
        self.intercept_ = y_n.mean() - mean_g @ self.coef_
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return _times(validate_data(self, X, reset=False), self.coef_) + self.intercept_


class RidgeClassifier(ProbabilityClassifier, BaseEstimator):
    """Class-balanced logistic regression with an L2 penalty chosen on donor-grouped folds.

    An L2 penalty ignores rotations, so wide tables are solved in the space that their rows span.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x_ng, y = validate_data(self, X, y, dtype=[np.float32, np.float64])
        class_n = self._encode(y)
        if len(self.classes_) < 2:
            raise InputError(f"The target has one class, {some(self.classes_)}: add samples of another.")
        splits = with_every_class_trained(dealt_splits(class_n, groups, seed=self.seed), class_n, groups)
        mean_g, x_ng = centred(x_ng)
        u_nk, eigenvalue_k = left_singular(x_ng)
        # With rows of unit length on average, one grid of penalties serves any width.
        length = np.sqrt(eigenvalue_k.sum() / len(y)) or 1
        scores_nk = u_nk * (np.sqrt(eigenvalue_k) / length)
        coef_ck, intercept_c, penalty = tuned_logistic(scores_nk, class_n, splits)
        dual_cn = (coef_ck / np.sqrt(eigenvalue_k)).astype(u_nk.dtype) @ u_nk.T / length
        self.alpha_ = length**2 * penalty
        self.coef_ = (dual_cn.astype(x_ng.dtype) @ x_ng).astype(float)
        self.intercept_ = intercept_c - self.coef_ @ mean_g
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        logit_nc = _times(validate_data(self, X, reset=False), self.coef_.T) + self.intercept_
        if logit_nc.shape[1] == 1:
            logit_nc = np.hstack([np.zeros_like(logit_nc), logit_nc])
        return softmax(logit_nc, axis=1)


def _times(x_ng: np.ndarray, coef_g: np.ndarray) -> np.ndarray:
    """Multiply in float64, without a float64 copy of the whole table."""
    return np.concatenate([x_ng[rows] @ coef_g for rows in row_runs(x_ng, CACHED_VALUES)])


def leave_donor_out_errors(
    u_nk: np.ndarray, eigenvalue_k: np.ndarray, centred_n: np.ndarray, alphas: np.ndarray, groups: Any
) -> np.ndarray:
    """Return, for each penalty, the squared error of predicting each donor from all the others.

    With hat matrix H, a donor's held-out residuals are (I - H_dd)^-1 times its fitted residuals.
    """
    shrink_ak = (eigenvalue_k / (eigenvalue_k + alphas[:, None])).astype(u_nk.dtype)
    residual_an = centred_n - (shrink_ak * (centred_n.astype(u_nk.dtype) @ u_nk)) @ u_nk.T
    donor_n = np.unique(np.arange(len(u_nk)) if groups is None else groups, return_inverse=True)[1]
    if not donor_n.any():
        return -alphas
    key = ("hat blocks", donor_n.tobytes(), alphas.tobytes())
    error_a = np.zeros(len(alphas))
    for rows_ds, rest_adss in once([u_nk], key, lambda: list(_unexplained(u_nk, shrink_ak, donor_n))):
        error_a += np.sum(np.linalg.solve(rest_adss, residual_an[:, rows_ds, None]) ** 2, axis=(1, 2, 3))
    return error_a


def _unexplained(
    u_nk: np.ndarray, shrink_ak: np.ndarray, donor_n: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows of some donors who have equally many, with I - H_dd for each penalty and donor."""
    sizes, by_donor = np.bincount(donor_n), np.argsort(donor_n, kind="stable")
    for size in np.unique(sizes):
        rows_ds = by_donor[sizes[donor_n[by_donor]] == size].reshape(-1, size)
        # A few donors at a time stay in cache for all the penalties.
        for chunk_ds in np.array_split(rows_ds, min(len(rows_ds), 1 + rows_ds.size // _CHUNK_ROWS)):
            u_dsk = u_nk[chunk_ds]
            hat_adss = np.array([(u_dsk * shrink_k) @ u_dsk.mT for shrink_k in shrink_ak]) + 1 / len(u_nk)
            yield chunk_ds, np.eye(size) - hat_adss


def left_singular(x_ng: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the left singular vectors and squared singular values, through the smaller Gram matrix."""
    return once([x_ng], "left singular", lambda: _left_singular(x_ng))


def _left_singular(x_ng: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    gram, wide = smaller_gram(x_ng), x_ng.shape[0] <= x_ng.shape[1]
    # The weakest penalty keeps each leverage a thousandth below one, so float32 will do where cost matters.
    if len(gram) <= _LARGEST_GRAM_IN_FLOAT64 and len(x_ng) < _MANY_ROWS:
        gram = gram.astype(np.float64)
    eigenvalue_k, vectors = linalg.eigh(gram, driver="evd", check_finite=False)
    first_real = np.count_nonzero(eigenvalue_k <= 1e-6 * eigenvalue_k[-1])
    eigenvalue_k, vectors = eigenvalue_k[first_real:], vectors[:, first_real:]
    return (vectors if wide else x_ng @ (vectors / np.sqrt(eigenvalue_k))), eigenvalue_k
