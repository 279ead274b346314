"""Weighing the experts, and turning their blend into probabilities."""

from typing import Self

import numpy as np
from scipy import linalg
from scipy.optimize import minimize, nnls
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

# How far, before any evidence, one expert's weight and the sum of the weights may stray.
_WEIGHT_DEVIATION = 0.2
_SUM_DEVIATION = 0.12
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

    def predict_proba(self, blend_mc: np.ndarray) -> np.ndarray:
        return softmax(_for_each_class(blend_mc) * self.slope_ + self.bias_, axis=1)


def _for_each_class(blend_mc: np.ndarray) -> np.ndarray:
    return np.c_[-blend_mc, blend_mc] if blend_mc.shape[1] == 1 else blend_mc
