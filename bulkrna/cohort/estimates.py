"""Means and fitted lines with 95% intervals that allow for repeated donors, by sandwich variances.

Axes: n samples, k estimates.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, stdtrit

_NEWTON_STEPS = 50
# Log odds beyond this mean that the outcomes are separated, and the fit has no limit.
_LARGEST_COEFFICIENT = 50


class Estimate(NamedTuple):
    """Numbers, or arrays of them, with the ends of their 95% intervals."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray


def weighted_means(x_nk: np.ndarray, weight_n: np.ndarray, donors: np.ndarray) -> Estimate:
    share_n = weight_n / weight_n.sum()
    mean_k = share_n @ x_nk
    return _around(mean_k, share_n[:, None] * (x_nk - mean_k), donors)


def linear_fit(x_nk: np.ndarray, y_n: np.ndarray, donors: np.ndarray) -> Estimate:
    """Return the coefficients of least squares, or NaN if the columns do not tell them."""
    if np.linalg.matrix_rank(x_nk) < x_nk.shape[1]:
        return _unknown(x_nk)
    pull_nk = np.linalg.pinv(x_nk).T
    coef_k = y_n @ pull_nk
    return _around(coef_k, pull_nk * (y_n - x_nk @ coef_k)[:, None], donors)


def logistic_fit(
    x_nk: np.ndarray, y_n: np.ndarray, offset_n: np.ndarray, weight_n: np.ndarray, donors: np.ndarray
) -> Estimate:
    """Return the coefficients of a logistic regression, or NaN if the data put no limit on them."""
    coef_k = np.zeros(x_nk.shape[1])
    for _ in range(_NEWTON_STEPS):
        p_n = expit(offset_n + x_nk @ coef_k)
        information_kk = x_nk.T @ (x_nk * (weight_n * p_n * (1 - p_n))[:, None])
        if np.linalg.matrix_rank(information_kk) < len(coef_k) or np.abs(coef_k).max() > _LARGEST_COEFFICIENT:
            break
        pull_nk = np.linalg.solve(information_kk, x_nk.T * weight_n * (y_n - p_n)).T
        step_k = pull_nk.sum(axis=0)
        if np.abs(step_k).max() < 1e-7:
            return _around(coef_k, pull_nk, donors)
        coef_k = coef_k + step_k / max(1, np.abs(step_k).max() / 2)  # a full step can overshoot
    return _unknown(x_nk)


def _around(value_k: np.ndarray, pull_nk: np.ndarray, donors: np.ndarray) -> Estimate:
    """Make intervals from how far each sample pulls each estimate."""
    pull_dk = pd.DataFrame(pull_nk).groupby(donors).sum().to_numpy()
    freedom = len(pull_dk) - 1 or np.nan
    reach_k = stdtrit(freedom, 0.975) * np.sqrt(np.square(pull_dk).sum(axis=0) * len(pull_dk) / freedom)
    return Estimate(value_k, value_k - reach_k, value_k + reach_k)


def _unknown(x_nk: np.ndarray) -> Estimate:
    return Estimate(*np.full((3, x_nk.shape[1]), np.nan))
