"""Prediction intervals from out-of-fold errors, by conformalised quantile regression."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.linear_model import QuantileRegressor

COVERAGE = 0.9
_FEWEST_DONORS_TO_ADAPT = 80
_FEWEST_TO_WIDEN = 10
_MOST_ROWS = 4000
_WIDENINGS = np.geomspace(1, 8, 100)


class Intervals(BaseEstimator):
    """Intervals whose two ends follow the prediction and how unusual the sample is.

    Tables of errors have the columns `truth`, `prediction`, `novelty` and `donor`.

    Attributes:
        widening_: The factor that brought held-out studies to the same coverage. It applies gradually to
            samples more unusual than most of the training donors were, as another lab's are.
    """

    def fit(self, new_donors: pd.DataFrame, new_studies: pd.DataFrame | None = None) -> Self:
        errors = new_donors.sample(min(len(new_donors), _MOST_ROWS), random_state=0)
        residual_n, weight_n = (errors["truth"] - errors["prediction"]).to_numpy(), _donor_weights(errors)
        n_donors, clue_n2 = errors["donor"].nunique(), _clues(errors)
        self.range_ = np.quantile(clue_n2, [0.01, 0.99], axis=0)
        self.unusual_ = np.quantile(errors["novelty"], [0.8, 0.98]) + np.array([0, 1e-6])
        self.scale_, self.widening_ = float(residual_n.std() or 1), 1.0

        adapt = n_donors >= _FEWEST_DONORS_TO_ADAPT
        x_n2 = self._inputs(errors) * adapt
        ends = [
            QuantileRegressor(quantile=level, alpha=0).fit(x_n2, residual_n / self.scale_, weight_n)
            for level in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
        ]
        self.slope_22_ = np.column_stack([end.coef_ for end in ends]) * adapt
        self.offset_2_ = np.array([end.intercept_ for end in ends])
        low_n, high_n = (self._inputs(errors) @ self.slope_22_ + self.offset_2_).T
        outside_n = np.maximum(low_n - residual_n / self.scale_, residual_n / self.scale_ - high_n)
        # Each fitted number lets one more of these errors be covered than a new one would be.
        level = min(1, COVERAGE * (1 + (1 + 4 * adapt) / n_donors))
        self.offset_2_ += np.array([-1, 1]) * np.quantile(
            outside_n, level, weights=weight_n, method="inverted_cdf"
        )

        if new_studies is not None:
            # Samples that do not look unusual are not widened, so they cannot set the factor.
            self._widen_to_cover(new_studies[new_studies["novelty"] > self.unusual_.mean()])
        return self

    def bounds(self, samples: pd.DataFrame) -> np.ndarray:
        """Return each sample's lower and upper end, from its `prediction` and `novelty`."""
        reach_n2 = self.scale_ * (self._inputs(samples) @ self.slope_22_ + self.offset_2_)
        reach_n2 = reach_n2.clip([-np.inf, 0], [0, np.inf])
        widening_n = np.interp(samples["novelty"], self.unusual_, [1, self.widening_])
        return samples["prediction"].to_numpy()[:, None] + reach_n2 * widening_n[:, None]

    def covers(self, errors: pd.DataFrame) -> np.ndarray:
        lower_n, upper_n = self.bounds(errors).T
        return (lower_n <= errors["truth"].to_numpy()) & (errors["truth"].to_numpy() <= upper_n)

    def _widen_to_cover(self, errors: pd.DataFrame) -> None:
        for widening in _WIDENINGS if len(errors) >= _FEWEST_TO_WIDEN else []:
            self.widening_ = float(widening)
            if np.average(self.covers(errors), weights=_donor_weights(errors)) >= COVERAGE:
                return

    def _inputs(self, samples: pd.DataFrame) -> np.ndarray:
        low_2, high_2 = self.range_
        return (_clues(samples).clip(low_2, high_2) - low_2) / np.where(high_2 > low_2, high_2 - low_2, 1)


def _clues(samples: pd.DataFrame) -> np.ndarray:
    return np.column_stack([samples["prediction"], np.log(samples["novelty"])])


def _donor_weights(errors: pd.DataFrame) -> np.ndarray:
    return 1 / errors.groupby("donor")["donor"].transform("size").to_numpy()
