"""Correcting class probabilities from a few labelled samples of a new lab."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

_LEAST_PROBABILITY = 1e-9
# By how much another lab is expected to change the natural log of the slope, and each class's log odds.
_SLOPE_SD, _BIAS_SD = 0.5, 0.4


def fit_odds(p_nc: np.ndarray, weight_nc: np.ndarray, share_c: np.ndarray | None) -> np.ndarray | None:
    """Return a slope, then a bias for each class. Samples of one class cannot tell these, and give None.

    Labelled samples may have been picked, so their classes are reweighted to the shares that the
    probabilities assume: `share_c`, or else equal ones.

    Args:
        weight_nc: Each sample's weight, in the column of its class.
    """
    seen_c = weight_nc.any(axis=0)
    if seen_c.sum() < 2:
        return None
    share_c = (np.ones(seen_c.size) if share_c is None else share_c)[seen_c]
    share_c, weight_nc, log_p_nc = share_c / share_c.sum(), weight_nc[:, seen_c], _log(p_nc)[:, seen_c]
    donors_c = weight_nc.sum(axis=0)
    # One case among nine controls is not worth five.
    weight_nc = weight_nc * share_c / donors_c / np.sum(share_c**2 / donors_c)

    def loss(params: np.ndarray) -> float:
        fit = np.sum(weight_nc * log_softmax(np.exp(params[0]) * log_p_nc + params[1:][seen_c], axis=1))
        return (params[0] / _SLOPE_SD) ** 2 / 2 + np.sum((params[1:] / _BIAS_SD) ** 2) / 2 - fit

    log_slope, *bias_c = minimize(loss, np.zeros(1 + seen_c.size)).x
    return np.array([np.exp(log_slope), *bias_c])


def adjusted_odds(p_nc: np.ndarray, adjustment: np.ndarray) -> np.ndarray:
    return softmax(adjustment[0] * _log(p_nc) + adjustment[1:], axis=1)


def _log(p_nc: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(p_nc, _LEAST_PROBABILITY))
