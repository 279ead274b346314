"""A non-negative blend of the experts."""

from typing import Self

import numpy as np
from scipy.optimize import minimize_scalar, nnls
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

# The experts are so alike that unconstrained weights mostly fit noise.
_WEIGHT_DEVIATION = 0.2
_SHARPEST = 40


class Blend(BaseEstimator):
    """Non-negative least squares, with a Gaussian prior that the experts deserve equal weights.

    Attributes:
        weights_: One weight per expert, shared by all classes.
    """

    def fit(self, predictions_hce: np.ndarray, y_hc: np.ndarray) -> Self:
        n_experts = predictions_hce.shape[-1]
        design, target = predictions_hce.reshape(-1, n_experts).astype(float), y_hc.ravel()
        noise = nnls(design, target)[1] / np.sqrt(len(target))
        prior_ee = np.eye(n_experts) * max(noise, 1e-3) / _WEIGHT_DEVIATION
        self.weights_ = nnls(np.r_[design, prior_ee], np.r_[target, prior_ee.mean(axis=1)])[0]
        return self

    def predict(self, predictions_mce: np.ndarray) -> np.ndarray:
        return predictions_mce @ self.weights_


class BalancedSoftmax(BaseEstimator):
    """Turn predictions of standardised class indicators into probabilities for equally common classes.

    Attributes:
        sharpness_: The one fitted number, a factor on the logits.
    """

    def fit(self, blend_hc: np.ndarray, class_h: np.ndarray, share_c: np.ndarray) -> Self:
        self.share_ = share_c
        # As in Platt scaling, one imagined mistake keeps a perfect separation from giving certainty.
        truth_hc = (np.eye(len(share_c))[class_h] * len(class_h) + share_c) / (len(class_h) + 1)

        def loss(sharpness: float) -> float:
            logit_hc = self._logits(blend_hc, sharpness) + np.log(share_c)
            return -np.sum(truth_hc * log_softmax(logit_hc, axis=1))

        self.sharpness_ = float(minimize_scalar(loss, bounds=(0, _SHARPEST)).x)
        return self

    def predict_proba(self, blend_mc: np.ndarray) -> np.ndarray:
        return softmax(self._logits(blend_mc, self.sharpness_), axis=1)

    def _logits(self, blend_mc: np.ndarray, sharpness: float) -> np.ndarray:
        indicator_mc = blend_mc * np.sqrt(self.share_ * (1 - self.share_)) + self.share_
        return sharpness * indicator_mc - np.log(self.share_)
