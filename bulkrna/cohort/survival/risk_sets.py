"""Who was still followed at each event: Cox's partial likelihood, and Kaplan-Meier curves."""

import numpy as np
from scipy.special import xlogy

# Beyond this log hazard ratio, a risk set's sum would round to zero or overflow.
_WIDEST_RISK = 100


class RiskSets:
    """The partial likelihood of risks (log hazard ratios) for given outcomes, with Breslow's rule for ties.

    Attributes:
        times: The distinct times, in rising order; `events_t` is the weight of the events at each.
    """

    def __init__(self, y: np.ndarray, weight_n: np.ndarray | None = None) -> None:
        self.weight_n = np.ones(len(y)) if weight_n is None else weight_n
        self.times, self._time_n = np.unique(y["time"], return_inverse=True)
        self.observed_n = self.weight_n * y["event"]
        self.events_t = np.bincount(self._time_n, self.observed_n)

    def cumulative_hazard(self, risk_n: np.ndarray) -> np.ndarray:
        """Return Breslow's estimate at each of `times`, for a sample whose risk is zero."""
        return np.cumsum(self.events_t / self.at_risk(self._hazards(risk_n)))

    def likelihood(self, risk_n: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log likelihood, and the events that each sample was expected to have by its time.

        Observed less expected events is the gradient, which is also the martingale residual.
        """
        risk_n = np.clip(risk_n - risk_n.mean(), -_WIDEST_RISK, _WIDEST_RISK)
        hazard_n = self._hazards(risk_n)
        at_risk_t = self.at_risk(hazard_n)
        expected_n = hazard_n * np.cumsum(self.events_t / at_risk_t)[self._time_n]
        return float(self.observed_n @ risk_n - self.events_t @ np.log(at_risk_t)), expected_n

    def information(self, x_nd: np.ndarray, risk_n: np.ndarray) -> np.ndarray:
        """Return the negative Hessian (d, d) of the log likelihood in the coefficients of a few columns."""
        hazard_n = self._hazards(risk_n)
        sum_td = np.stack([self.at_risk(hazard_n * x_n) for x_n in x_nd.T], axis=1)
        mean_td = sum_td / self.at_risk(hazard_n)[:, None]
        return (x_nd.T * self.likelihood(risk_n)[1]) @ x_nd - (mean_td.T * self.events_t) @ mean_td

    def _hazards(self, risk_n: np.ndarray) -> np.ndarray:
        return self.weight_n * np.exp(risk_n)

    def at_risk(self, value_n: np.ndarray) -> np.ndarray:
        """Sum a value over the samples that are still followed at each of `times`."""
        return np.bincount(self._time_n, value_n)[::-1].cumsum()[::-1]


def log_rank_scores(y: np.ndarray) -> np.ndarray:
    """Return each sample's event less the hazard that it lived through: a number that allows for censoring.

    An early event is near 1, a short follow-up near 0, and a long one well below. A group's sum is the
    numerator of the log-rank test.
    """
    return y["event"] - RiskSets(y).likelihood(np.zeros(len(y)))[1]


def deviance_residuals(y: np.ndarray) -> np.ndarray:
    """Return the log-rank scores without their long lower tail, which would sway a regressor."""
    score_n = log_rank_scores(y)
    deviance_n = -2 * (score_n + xlogy(y["event"], y["event"] - score_n))
    return np.sign(score_n) * np.sqrt(deviance_n.clip(min=0))


def kaplan_meier(
    y: np.ndarray, weight_bn: np.ndarray, of_censoring: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times, and for each weighting the share (b, t) without the event after each.

    Args:
        of_censoring: Give the chance of still being followed instead. An event comes just before a
            censoring at the same time.
    """
    order = np.argsort(y["time"], kind="stable")
    times, starts = np.unique(y["time"][order], return_index=True)
    leaving_bt = np.add.reduceat(weight_bn[:, order], starts, axis=1)
    ended_bt = np.add.reduceat((weight_bn * y["event"])[:, order], starts, axis=1)
    at_risk_bt = leaving_bt[:, ::-1].cumsum(axis=1)[:, ::-1]
    if of_censoring:
        ended_bt, at_risk_bt = leaving_bt - ended_bt, at_risk_bt - ended_bt
    share_bt = np.divide(ended_bt, at_risk_bt, out=np.zeros(ended_bt.shape), where=at_risk_bt > 0)
    return times, np.cumprod(1 - share_bt, axis=1)


def step_at(times: np.ndarray, value_t: np.ndarray, when: np.ndarray, start: float) -> np.ndarray:
    """Read a step function, along its last axis, that is `start` before the first of its times."""
    index = np.searchsorted(times, when, side="right") - 1
    return np.where(index >= 0, value_t[..., index], start)
