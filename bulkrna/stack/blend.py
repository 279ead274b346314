"""Weighing the experts, and turning their blend into numbers or probabilities."""

from typing import Self

import numpy as np
from scipy import linalg
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

# How far, before any evidence, one expert's weight and the sum of the weights may stray.
_WEIGHT_DEVIATION = 0.3
_SUM_DEVIATION = 0.15
_BEND_DEVIATION, _MOST_SLOPE_LOST = 0.1, 0.8
_USUAL_SHARPNESS, _LOG_SHARPNESS_DEVIATION = 4, 0.5


def blend_weights(
    gains_hce: np.ndarray, y_hc: np.ndarray, trust_e: np.ndarray, n_independent: float
) -> np.ndarray:
    """Return the most probable non-negative weights of the experts, which start from `trust_e`.

    Args:
        gains_hce: What each expert adds to the prediction from the fixed effects, for held-out samples.
        y_hc: What that prediction leaves of the target.
        n_independent: How many independent observations they are worth. Few barely move the weights.
    """
    start_e = trust_e / trust_e.sum()
    design, target = gains_hce.reshape(-1, len(start_e)).astype(float), y_hc.ravel().astype(float)
    noise = max(nnls((design @ start_e)[:, None], target)[1], 0.03 * len(target) ** 0.5) / n_independent**0.5
    covariance_ee = _WEIGHT_DEVIATION**2 * (np.eye(len(start_e)) - 1 / len(start_e))
    covariance_ee += _SUM_DEVIATION**2 * np.outer(start_e, start_e)
    prior_ee = noise * linalg.inv(linalg.cholesky(covariance_ee, lower=True))
    return nnls(np.r_[design, prior_ee], np.r_[target, prior_ee @ start_e])[0]


class Link(BaseEstimator):
    """A gentle rising curve from the blend to the target: ageing, for one, is not linear in years.

    Attributes:
        knots_: Values of the blend; `shifts_` is what is added there. Beyond them the shift stays as it is.
    """

    def fit(self, blend_h: np.ndarray, y_h: np.ndarray, n_independent: float) -> Self:
        spread, place_k = blend_h.std() + 1e-9, np.linspace(-2.5, 2.5, 21)
        self.knots_ = blend_h.mean() + spread * place_k
        bow_and_s_jk = np.array([place_k**2, 1.5 * np.tanh(place_k) - place_k])
        shapes_jh = np.array([np.interp(blend_h, self.knots_, shape_k) for shape_k in bow_and_s_jk])
        mean_j = shapes_jh.mean(axis=1, keepdims=True)
        shapes_jh, error_h = shapes_jh - mean_j, y_h - blend_h
        penalty = (error_h.var() + 1e-9) / (_BEND_DEVIATION * spread) ** 2 * len(y_h) / n_independent
        bend_j = np.linalg.solve(shapes_jh @ shapes_jh.T + penalty * np.eye(2), shapes_jh @ error_h)
        shift_k = bend_j @ (bow_and_s_jk - mean_j)
        steepest_fall = max(-np.min(np.diff(shift_k) / np.diff(self.knots_)), _MOST_SLOPE_LOST)
        self.shifts_ = shift_k * _MOST_SLOPE_LOST / steepest_fall
        return self

    def predict(self, blend_m: np.ndarray) -> np.ndarray:
        return blend_m + np.interp(blend_m, self.knots_, self.shifts_)


class BalancedSoftmax(BaseEstimator):
    """Turn predictions of standardised class indicators into probabilities for equally common classes.

    Attributes:
        slope_: The factor on each class's prediction. They are fitted as one number.
        bias_: What is added to each class's logit.
    """

    def fit(self, blend_hc: np.ndarray, class_h: np.ndarray, share_c: np.ndarray) -> Self:
        # As in Platt scaling, one imagined mistake keeps a perfect separation from giving certainty.
        truth_hc = np.eye(len(share_c))[class_h] + share_c / len(class_h)
        spread_c = np.sqrt(share_c * (1 - share_c))
        change_hc = _for_each_class(blend_hc) * spread_c
        precision = np.r_[_LOG_SHARPNESS_DEVIATION**-2, np.ones(len(share_c))]

        def loss(params: np.ndarray) -> tuple[float, np.ndarray]:
            sharpness, bias_c = _USUAL_SHARPNESS * np.exp(params[0]), params[1:]
            log_p_hc = log_softmax(sharpness * change_hc + bias_c + np.log(share_c), axis=1)
            error_hc = np.exp(log_p_hc) * truth_hc.sum(axis=1, keepdims=True) - truth_hc
            slopes = np.r_[sharpness * np.sum(error_hc * change_hc), error_hc.sum(axis=0)]
            return precision @ params**2 / 2 - np.sum(truth_hc * log_p_hc), slopes + precision * params

        params = minimize(loss, 0 * precision, jac=True, bounds=[(-5, 5)] * len(precision)).x
        self.slope_, self.bias_ = _USUAL_SHARPNESS * np.exp(params[0]) * spread_c, params[1:]
        return self

    def predict_proba(self, blend_mc: np.ndarray, foreign_m: np.ndarray | float = 0) -> np.ndarray:
        """The bias suits a signal as strong as in training, so another lab's samples do without it."""
        return softmax(_for_each_class(blend_mc) * self.slope_ + np.outer(1 - foreign_m, self.bias_), axis=1)


def _for_each_class(blend_mc: np.ndarray) -> np.ndarray:
    return np.c_[-blend_mc, blend_mc] if blend_mc.shape[1] == 1 else blend_mc
