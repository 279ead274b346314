"""What every survival estimator shares: a risk on one scale, a risk group, and chances of survival."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.survival.cox import fit_cox
from bulkrna.cohort.survival.horizons import column_at, round_times
from bulkrna.cohort.survival.risk_sets import RiskSets, step_at
from bulkrna.cohort.survival.risks import risk_groups
from bulkrna.cohort.survival.scores import Scorer

# Log hazard ratios per standard deviation of a score. The least keeps the order of a score that did not
# help, while its chances of survival become the cohort's own.
_LEAST_SLOPE = 0.01
_SLOPE_PRIOR_VARIANCE = 1.0


class SurvivalHead(BaseEstimator):
    """An estimator for `outcomes(time, event)`. Subclasses give a score, and `_calibrate` it in `fit`.

    A flexible model's scores of its own training samples are far too sure. So the slope, the cut between
    the risk groups and the baseline hazard all come from scores of training donors that were held out.

    Attributes:
        horizons: The times at which `predict_table` gives chances. By default `round_times_`.
        median_: The score of the median training sample; `slope_` is the log hazard ratio per unit of score.
        times_: The times of the training events, then the end of follow-up.
        cumulative_hazard_: That of the median training sample at each.
    """

    horizons: Sequence[float]

    def predict(self, X: Any) -> np.ndarray:
        """Return risks: the log of each sample's hazard over that of the median training sample."""
        check_is_fitted(self)
        return self._risks(self._scores(X))

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `prediction`, `risk_group`, and `survival_<time>`, which is NaN beyond the follow-up."""
        risk_n, time_t = self.predict(X), np.array(self.horizons or self.round_times_)
        hazard_t = step_at(self.times_, self.cumulative_hazard_, time_t, 0)
        hazard_t[(time_t > self.times_[-1])] = np.nan
        chances = dict(zip(map(column_at, time_t), np.exp(-np.outer(hazard_t, np.exp(risk_n))), strict=True))
        return pd.DataFrame({"prediction": risk_n, "risk_group": risk_groups(risk_n), **chances})

    def score(self, X: Any, y: np.ndarray) -> float:
        """Return Harrell's C."""
        return Scorer(y, np.ones((1, len(y)))).harrell_c(self.predict(X)).item()

    def _scores(self, X: Any) -> np.ndarray:
        """Return numbers that rise with the hazard."""
        raise NotImplementedError

    def _risks(self, score_n: np.ndarray) -> np.ndarray:
        return self.slope_ * (score_n - self.median_)

    def _calibrate(self, score_n: np.ndarray, y: np.ndarray, weight_n: np.ndarray) -> Self:
        """Learn from the training samples' held-out scores, which are NaN for any that were not held out."""
        known_n = ~np.isnan(score_n)
        score_h = score_n[known_n]
        self.median_, spread = float(np.median(score_h)), float(score_h.std()) or 1.0
        z_h = (score_h - self.median_) / spread
        held_out = RiskSets(y[known_n], weight_n[known_n])
        (slope,) = fit_cox(z_h[:, None], held_out, 1 / _SLOPE_PRIOR_VARIANCE, lowest=_LEAST_SLOPE)
        self.slope_ = float(slope / spread)
        kept_t = held_out.events_t > 0
        self.times_ = np.append(held_out.times[kept_t], y["time"].max())
        hazard_t = held_out.cumulative_hazard(slope * z_h)
        self.cumulative_hazard_ = np.append(hazard_t[kept_t], hazard_t[-1])
        self.round_times_ = round_times(y)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
