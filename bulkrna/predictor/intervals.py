"""Prediction intervals from out-of-fold errors, by conformalised quantile regression."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.base import BaseEstimator
from sklearn.linear_model import QuantileRegressor

from bulkrna.cohort.shares import donor_shares

COVERAGE = 0.9
_FEWEST_DONORS_FOR_SLOPES = 80
_FEWEST_TO_WIDEN = 10
_MOST_ROWS = 4000
_WIDENINGS = np.geomspace(0.75, 8, 120)
# What is assumed of another lab, before and after adapting, where no study could be held out.
_USUAL_WIDENING, _USUAL_ADAPTED_WIDENING = 2.0, 1.75
# How many labelled donors the widening without labels counts as.
_PRIOR_DONORS = 6
_SDS_TO_AN_END = norm.ppf((1 + COVERAGE) / 2)


class Intervals(BaseEstimator):
    """Intervals whose two ends follow the prediction and how unusual the sample is.

    Tables of errors have the columns `truth`, `prediction`, `novelty` and `donor`.

    Attributes:
        widening_: The factor that brought held-out studies to the same coverage. It applies gradually to
            samples more unusual than most of the training donors were, as another lab's are.
        adapted_widening_: The factor that did so after adapting to each study without its labels.
    """

    def fit(
        self,
        new_donors: pd.DataFrame,
        new_studies: pd.DataFrame | None = None,
        adapted_studies: pd.DataFrame | None = None,
    ) -> Self:
        errors = new_donors.sample(min(len(new_donors), _MOST_ROWS), random_state=0)
        residual_n, weight_n = (errors["truth"] - errors["prediction"]).to_numpy(), _donor_weights(errors)
        n_donors, clue_n2 = errors["donor"].nunique(), _clues(errors)
        self.range_ = np.quantile(clue_n2, [0.01, 0.99], axis=0)
        self.unusual_ = np.quantile(errors["novelty"], [0.8, 0.98]) + np.array([0, 1e-6])
        self.scale_ = float(residual_n.std() or 1)

        sloped = n_donors >= _FEWEST_DONORS_FOR_SLOPES
        x_n2 = self._inputs(errors) * sloped
        ends = [
            QuantileRegressor(quantile=level, alpha=0).fit(x_n2, residual_n / self.scale_, weight_n)
            for level in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
        ]
        self.slope_22_ = np.column_stack([end.coef_ for end in ends]) * sloped
        self.offset_2_ = np.array([end.intercept_ for end in ends])
        low_n, high_n = (self._inputs(errors) @ self.slope_22_ + self.offset_2_).T
        outside_n = np.maximum(low_n - residual_n / self.scale_, residual_n / self.scale_ - high_n)
        # Each fitted number lets one more of these errors be covered than a new one would be.
        level = min(1, COVERAGE * (1 + (1 + 4 * sloped) / n_donors))
        self.offset_2_ += np.array([-1, 1]) * np.quantile(
            outside_n, level, weights=weight_n, method="inverted_cdf"
        )

        self.widening_, self.adapted_widening_ = _USUAL_WIDENING, _USUAL_ADAPTED_WIDENING
        if new_studies is not None:
            # Samples that do not look unusual are not widened, so they cannot set the factor.
            unusual = new_studies[new_studies["novelty"] > self.unusual_.mean()]
            needed = self._widening_to_cover(unusual, self._share_of_widening(unusual), unusual["novelty"])
            self.widening_ = max(1.0, needed)
        if adapted_studies is not None:
            self.adapted_widening_ = self._widening_to_cover(adapted_studies, 1.0, self.unusual_[0])
        return self

    def bounds(self, samples: pd.DataFrame, widening: float | None = None) -> np.ndarray:
        """Return each sample's lower and upper end, from its `prediction` and `novelty`.

        Args:
            widening: That of a lab which the model is adapted to, where novelty is no longer a guide.
        """
        if widening is None:
            widening_n1 = 1 + (self.widening_ - 1) * self._share_of_widening(samples)[:, None]
            return samples[["prediction"]].to_numpy() + self._reach(samples) * widening_n1
        return (
            samples[["prediction"]].to_numpy()
            + self._reach(samples.assign(novelty=self.unusual_[0])) * widening
        )

    def covers(self, errors: pd.DataFrame) -> np.ndarray:
        lower_n, upper_n = self.bounds(errors).T
        return (lower_n <= errors["truth"].to_numpy()) & (errors["truth"].to_numpy() <= upper_n)

    def widening_given(self, errors: pd.DataFrame, without_labels: float) -> float:
        """Update a lab's widening with the errors of the samples that its output was corrected by."""
        half_width_n = np.diff(self.bounds(errors, 1.0))[:, 0] / 2
        z_n = _SDS_TO_AN_END * (errors["truth"] - errors["prediction"]) / half_width_n.clip(min=1e-9)
        n_donors = errors["donor"].nunique()
        freedom = max(0, n_donors - 2)  # an intercept and a slope were fitted, and are themselves uncertain
        squares = (_donor_weights(errors) @ z_n**2) * (1 + 2 / n_donors) * (freedom > 0)
        return float(np.sqrt((_PRIOR_DONORS * without_labels**2 + squares) / (_PRIOR_DONORS + freedom)))

    def _reach(self, samples: pd.DataFrame) -> np.ndarray:
        reach_n2 = self.scale_ * (self._inputs(samples) @ self.slope_22_ + self.offset_2_)
        return reach_n2.clip([-np.inf, 0], [0, np.inf])

    def _share_of_widening(self, samples: pd.DataFrame) -> np.ndarray:
        return np.interp(samples["novelty"], self.unusual_, [0, 1])

    def _widening_to_cover(self, errors: pd.DataFrame, share_n: Any, novelty_n: Any) -> float:
        if len(errors) < _FEWEST_TO_WIDEN:
            return 1.0
        low_n, high_n = self._reach(errors.assign(novelty=novelty_n)).T
        error_n = (errors["truth"] - errors["prediction"]).to_numpy()
        factor_wn = 1 + (_WIDENINGS[:, None] - 1) * np.broadcast_to(share_n, len(errors))
        covered_wn = (low_n * factor_wn <= error_n) & (error_n <= high_n * factor_wn)
        enough_w = np.average(covered_wn, axis=1, weights=_donor_weights(errors)) >= COVERAGE
        return float(_WIDENINGS[np.argmax(enough_w) if enough_w.any() else -1])

    def _inputs(self, samples: pd.DataFrame) -> np.ndarray:
        low_2, high_2 = self.range_
        return (_clues(samples).clip(low_2, high_2) - low_2) / np.where(high_2 > low_2, high_2 - low_2, 1)


def _clues(samples: pd.DataFrame) -> np.ndarray:
    return np.column_stack([samples["prediction"], np.log(samples["novelty"])])


def _donor_weights(errors: pd.DataFrame) -> np.ndarray:
    return donor_shares(errors["donor"], len(errors))
