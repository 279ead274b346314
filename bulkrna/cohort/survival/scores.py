"""Scores of risks and of chances of survival, for many weightings of the samples at once.

A sample whose fate is unknown is stood in for by the others, through the Kaplan-Meier curve of censoring
among the samples that are scored. A score that is undefined is NaN.
"""

import numpy as np

from bulkrna.cohort.survival.risk_sets import kaplan_meier, step_at

_PAIRS_AT_ONCE = 4_000_000


class Scorer:
    """Scores predictions for the samples with outcomes `y`, once for each row of `weight_bn`."""

    def __init__(self, y: np.ndarray, weight_bn: np.ndarray) -> None:
        self.time_n, self.event_n, self.weight_bn = y["time"], y["event"], weight_bn
        self._times, self._followed_bt = kaplan_meier(y, weight_bn, of_censoring=True)
        # An event was seen because its sample was followed until just before it.
        self._stands_for_bn = self._one_over_followed(np.nextafter(self.time_n, -np.inf))

    def harrell_c(self, risk_n: np.ndarray) -> np.ndarray:
        """Of the pairs in which one is known to have had the event first, the share ranked that way."""
        return self._concordance(risk_n, self.event_n, self.weight_bn)

    def uno_c(self, risk_n: np.ndarray, until: float) -> np.ndarray:
        """Harrell's C for events before `until`, with pairs weighted as if nobody had been lost."""
        early_n = self.event_n & (self.time_n < until)
        # The later of a pair must have been followed beyond the event.
        pairs_bn = self._stands_for_bn * self._one_over_followed(self.time_n)
        return self._concordance(risk_n, early_n, self.weight_bn * pairs_bn)

    def auroc(self, risk_n: np.ndarray, horizon: float) -> np.ndarray:
        """The chance that a sample with the event by the horizon has a higher risk than one without."""
        cases = np.flatnonzero(self.event_n & (self.time_n <= horizon))
        return self._share_ranked(risk_n, cases, self.weight_bn * self._stands_for_bn, horizon)

    def known_at(self, horizon: float) -> np.ndarray:
        """Weights (b, n) by which those whose state at the horizon is known stand for those lost."""
        later_bn = (self.time_n > horizon) * self._one_over_followed(np.array([horizon]))
        return self.weight_bn * (later_bn + (self.event_n & (self.time_n <= horizon)) * self._stands_for_bn)

    def brier(self, survival_nt: np.ndarray, time_t: np.ndarray) -> np.ndarray:
        """The mean squared error (b, t) of the chances of outliving each time within the follow-up."""
        later_nt = self.time_n[:, None] > time_t
        ended_nt = ~later_nt & self.event_n[:, None]
        error_bt = (self.weight_bn * self._stands_for_bn) @ (ended_nt * survival_nt**2)
        error_bt += self.weight_bn @ (later_nt * (1 - survival_nt) ** 2) * self._one_over_followed(time_t)
        known_bt = step_at(self._times, self._followed_bt, time_t, 1) > 0
        return _ratio(error_bt, self.weight_bn.sum(axis=1, keepdims=True) * known_bt)

    def integrated_brier(self, survival_nt: np.ndarray, time_t: np.ndarray) -> np.ndarray:
        """The mean of the Brier score from the first of the times to the last at which it is defined."""
        brier_bt = self.brier(survival_nt, time_t)
        width_bt = np.diff(time_t) * ~np.isnan(brier_bt[:, 1:])
        height_bt = np.nan_to_num(brier_bt[:, 1:] + brier_bt[:, :-1]) / 2
        return _ratio((width_bt * height_bt).sum(axis=1), width_bt.sum(axis=1))

    def _one_over_followed(self, when: np.ndarray) -> np.ndarray:
        return np.nan_to_num(_ratio(np.ones(1), step_at(self._times, self._followed_bt, when, 1)))

    def _concordance(
        self, risk_n: np.ndarray, first_n: np.ndarray, first_weight_bn: np.ndarray
    ) -> np.ndarray:
        return self._share_ranked(risk_n, np.flatnonzero(first_n), first_weight_bn, None)

    def _share_ranked(
        self, risk_n: np.ndarray, firsts: np.ndarray, first_weight_bn: np.ndarray, horizon: float | None
    ) -> np.ndarray:
        """Pair each of `firsts` with the samples that outlived the horizon or, without one, outlived it."""
        right_b, pairs_b = np.zeros((2, len(self.weight_bn)))
        for rows in np.array_split(firsts, 1 + len(firsts) * len(risk_n) // _PAIRS_AT_ONCE):
            if horizon is None:
                time_e1 = self.time_n[rows, None]
                later_en = (self.time_n > time_e1) | ((self.time_n == time_e1) & ~self.event_n)
            else:
                later_en = np.tile(self.time_n > horizon, (len(rows), 1))
            right_en = later_en * (np.sign(risk_n[rows, None] - risk_n) + 1) / 2
            right_b += (first_weight_bn[:, rows] * (self.weight_bn @ right_en.T)).sum(axis=1)
            pairs_b += (first_weight_bn[:, rows] * (self.weight_bn @ later_en.T)).sum(axis=1)
        return _ratio(right_b, pairs_b)


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.divide(above, below, out=np.full(below.shape, np.nan), where=below > 0)
