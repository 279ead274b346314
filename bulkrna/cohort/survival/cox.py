"""Cox's proportional hazards model with a ridge penalty, and the hazard ratio of one column."""

from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from bulkrna.cohort.survival.risk_sets import RiskSets

_Z_95 = 1.96


def fit_cox(
    x_nd: np.ndarray,
    sets: RiskSets,
    penalty: Any = 0.0,
    offset_n: Any = 0.0,
    lowest: Any = -np.inf,
    start_d: np.ndarray | None = None,
    tolerance: float = 1e-4,
) -> np.ndarray:
    """Return the coefficients that maximise the log partial likelihood less half of penalty × coefficient².

    Args:
        x_nd: Columns, in float32 or float64. The search is quickest when they are centred and uncorrelated.
        sets: The outcomes of the same samples.
        penalty: One over the prior variance of a coefficient; one number, or one per column.
        offset_n: A risk that is added as it is.
        lowest: The least that a coefficient may be; one number, or one per column.
        start_d: Where to start, such as the answer for a similar penalty.
        tolerance: The error that is accepted in a coefficient, in its standard errors.
    """
    if not x_nd.shape[1]:
        return np.zeros(0)
    # In units of a coefficient's rough standard error, one step suits every column.
    expected_n = sets.likelihood(np.zeros(len(x_nd)))[1].astype(x_nd.dtype)
    unit_d = 1 / np.sqrt(np.einsum("n,nd,nd->d", expected_n, x_nd, x_nd).astype(float) + penalty + 1e-12)

    def loss(step_d: np.ndarray) -> tuple[float, np.ndarray]:
        coef_d = step_d * unit_d
        likelihood, expected_n = sets.likelihood((x_nd @ coef_d.astype(x_nd.dtype)).astype(float) + offset_n)
        pull_d = (sets.observed_n - expected_n).astype(x_nd.dtype) @ x_nd
        return (penalty * coef_d) @ coef_d / 2 - likelihood, (penalty * coef_d - pull_d) * unit_d

    start_d = np.zeros(len(unit_d)) if start_d is None else start_d / unit_d
    bounds = Bounds(lowest / unit_d, np.inf) if np.isfinite(lowest).any() else None
    options = {"gtol": tolerance, "ftol": np.finfo(x_nd.dtype).eps, "maxiter": 200}
    return minimize(loss, start_d, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x * unit_d


class HazardRatio(NamedTuple):
    """A hazard ratio with its 95% interval."""

    ratio: float
    low: float
    high: float


def hazard_ratio(x_n: np.ndarray, sets: RiskSets) -> HazardRatio:
    """Return the factor on the hazard for each unit of `x_n`, with Wald's interval.

    It is NaN where the data put no limit on it, as when one of two groups has no event.
    """
    x_n1 = (x_n - np.mean(x_n))[:, None]
    (log_ratio,) = fit_cox(x_n1, sets, tolerance=1e-7)
    information = sets.information(x_n1, x_n1[:, 0] * log_ratio).item()
    if information <= 1e-3 * np.var(x_n):
        return HazardRatio(np.nan, np.nan, np.nan)
    return HazardRatio(*np.exp(log_ratio + np.array([0, -_Z_95, _Z_95]) / np.sqrt(information)).tolist())
