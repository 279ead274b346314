"""A yes-or-no question that predictions answer, and the numbers by which a diagnostic is judged.

Axes: n samples, t thresholds.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from bulkrna.cohort.estimates import logistic_fit, weighted_means
from bulkrna.cohort.shares import wilson_interval

_LEAST_PROBABILITY = 1e-6
_SAMPLES_A_BIN = 25
_MOST_BINS = 8
_DRAWS = 4000
_THRESHOLDS = 49
# Nobody waits for a risk of more than this many times the prevalence before acting.
_WIDEST_THRESHOLD = 12

Interval = tuple[float, float, float]


@dataclass(frozen=True)
class Event:
    """For each sample: whether it `happened`, its predicted probability `p`, and whether it was `called`.

    Attributes:
        weight: How many samples each stands for: none, if its outcome is unknown.
    """

    happened: np.ndarray
    p: np.ndarray
    called: np.ndarray
    donors: np.ndarray
    weight: np.ndarray

    @classmethod
    def among(cls, predicted: pd.DataFrame, happened: np.ndarray, p: np.ndarray, called: np.ndarray) -> Self:
        """Make an event of equally weighted samples, from a `predict_table` with each one's `donor`."""
        return cls(happened, p, called, predicted["donor"].to_numpy(), np.ones(len(p)))

    @property
    def prevalence(self) -> float:
        return float(np.average(self.happened, weights=self.weight))

    @property
    def log_odds(self) -> np.ndarray:
        return logit(self.p.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))

    def at_prevalence(self, prevalence: float, assumed: np.ndarray) -> Self:
        """Reweight the samples to a prevalence, and move the probabilities there from the `assumed` one."""
        factor_n = np.where(
            self.happened, prevalence / self.prevalence, (1 - prevalence) / (1 - self.prevalence)
        )
        p_n = expit(self.log_odds + logit(prevalence) - logit(assumed))
        return replace(self, p=p_n, weight=self.weight * factor_n)

    def rates(self, prevalence: float | None = None) -> dict[str, Interval]:
        """Return sensitivity, specificity, and the predictive values at a prevalence or else at its own."""
        prevalence = self.prevalence if prevalence is None else prevalence
        right_n = self.called == self.happened
        shares = [self._share(right_n, among_n) for among_n in (self.happened, ~self.happened)]
        rng = np.random.default_rng(0)
        # The estimates first, then draws from Jeffreys' posteriors, which allow for a perfect record's luck.
        sensitivity, specificity = (
            np.r_[share, rng.beta(share * n + 0.5, (1 - share) * n + 0.5, _DRAWS)] for share, n in shares
        )
        found, missed = prevalence * sensitivity, prevalence * (1 - sensitivity)
        cleared, alarmed = (1 - prevalence) * specificity, (1 - prevalence) * (1 - specificity)
        with np.errstate(invalid="ignore"):  # no call of one kind was made
            values = {"ppv": found / (found + alarmed), "npv": cleared / (cleared + missed)}
        names = zip(("sensitivity", "specificity"), shares, strict=True)
        return {name: (share, *wilson_interval(share, n)) for name, (share, n) in names} | {
            name: (each[0], *np.sort([each[0], *np.quantile(each[1:], [0.025, 0.975])])[[0, -1]])
            for name, each in values.items()
        }

    def calibration(self) -> dict[str, Interval]:
        """Return the Brier score, the slope of true on predicted log odds, and the intercept at slope 1."""
        ones_n, odds_n, samples = np.ones(len(self.p)), self.log_odds, (self.weight, self.donors)
        brier = weighted_means(np.square(self.p - self.happened)[:, None], *samples)
        line = logistic_fit(np.c_[odds_n, ones_n], self.happened, 0 * ones_n, *samples)
        level = logistic_fit(np.c_[ones_n], self.happened, odds_n, *samples)
        estimates = {"brier": np.clip(brier, 0, 1), "calibration_slope": line, "calibration_intercept": level}
        return {name: tuple(np.array(each)[:, 0]) for name, each in estimates.items()}

    def bins(self) -> pd.DataFrame:
        """Return the mean `predicted` probability and the share `observed` in bins of equal size."""
        n_bins = int(np.clip(len(self.p) // _SAMPLES_A_BIN, 2, _MOST_BINS))
        bin_n = np.searchsorted(np.quantile(self.p, np.linspace(0, 1, n_bins + 1)[1:-1]), self.p)
        rows = []
        for inside_n in (bin_n == index for index in np.unique(bin_n[self.weight > 0])):
            share, n = self._share(self.happened, inside_n)
            mean = np.average(self.p[inside_n], weights=self.weight[inside_n])
            rows.append((mean, share, *wilson_interval(share, n), inside_n.sum()))
        return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high", "samples"])

    def decision_curve(self) -> pd.DataFrame:
        """Return the net benefit (Vickers and Elkin, 2006) of acting from each threshold of probability up.

        It is the share rightly acted on, less the share wrongly acted on times the threshold's odds.
        """
        threshold_t = np.linspace(0, min(1, _WIDEST_THRESHOLD * self.prevalence), _THRESHOLDS + 2)[1:-1]
        odds_t = threshold_t / (1 - threshold_t)
        worth_nt = np.where(self.happened[:, None], 1, -odds_t)
        model = weighted_means(worth_nt * (self.p[:, None] >= threshold_t), self.weight, self.donors)
        over_all = weighted_means(-worth_nt * (self.p[:, None] < threshold_t), self.weight, self.donors)
        # Where no mistake was made the spread is nil, yet three could as well have been (the rule of three).
        missed = 3 * self.prevalence / self._share(self.called, self.happened)[1]
        alarms = 3 * (1 - self.prevalence) / self._share(self.called, ~self.happened)[1]
        low_t = np.minimum(model.low, model.value - alarms * odds_t)
        return pd.DataFrame(
            {
                "threshold": threshold_t,
                "net_benefit": model.value,
                "low": low_t,
                "high": model.high,
                "acting_on_all": model.value - over_all.value,
                "beats_all_and_none": (low_t > 0) & (over_all.low > 0) & (over_all.value > missed),
            }
        )

    def _share(self, is_n: np.ndarray, among_n: np.ndarray) -> tuple[float, float]:
        """Return a weighted share, and how many independent samples it is worth (Kish's effective size)."""
        weight_d = np.bincount(self.donors[among_n], self.weight[among_n])
        share = np.average(is_n[among_n], weights=self.weight[among_n])
        return float(share), weight_d.sum() ** 2 / np.square(weight_d).sum()
