"""The paper's hierarchy: a classifier picks an age band, and that band's regressor predicts."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin, clone
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.tags import CohortReader
from bulkrna.errors import InputError, UnavailableError
from bulkrna.features.depth import evened
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.sections import Section


class Hierarchy(RegressorMixin, CohortReader):
    """Route each sample to the regressor of the band that its target most probably lies in.

    Args:
        features: A transformer, fitted once on all training rows, that every model reads.
        router: The classifier of bands.
        expert: The regressor, of which each band gets a copy fitted on its own rows.
        cuts: The highest value of each band but the last. A band without training rows is never chosen.

    Attributes:
        experts_: The fitted regressors, in the order of `router_.classes_`, which numbers the bands.
    """

    def __init__(self, features: Any, router: Any, expert: Any, cuts: Sequence[float] = (35, 70)) -> None:
        self.features = features
        self.router = router
        self.expert = expert
        self.cuts = cuts

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        y_n = np.asarray(y, dtype=float)
        band_n = self._bands(y_n)
        if np.ptp(band_n) == 0:
            raise UnavailableError(
                f"Every training value ({y_n.min():g} to {y_n.max():g}) lies in the band "
                f"{self._band_names()[band_n[0]]!r}: pass --cuts within that range."
            )
        X = evened(X, y_n)
        self.features_ = fit_with_groups(clone(self.features), X, y_n, groups)
        x_nd = np.asarray(self.features_.transform(X))
        self.router_ = fit_with_groups(clone(self.router), x_nd, band_n, groups)
        self.experts_ = []
        for band in self.router_.classes_:
            rows = band_n == band
            donors = None if groups is None else np.asarray(groups)[rows]
            self.experts_.append(fit_with_groups(clone(self.expert), x_nd[rows], y_n[rows], donors))
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_table(X)["prediction"].to_numpy()

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return the prediction, and the band that each sample was `routed_to`."""
        check_is_fitted(self)
        x_nd = np.asarray(self.features_.transform(X))
        band_n = self.router_.predict(x_nd)
        guess_n = np.empty(len(x_nd))
        for band, expert in zip(self.router_.classes_, self.experts_, strict=True):
            if (rows := band_n == band).any():
                guess_n[rows] = expert.predict(x_nd[rows])
        return pd.DataFrame({"prediction": guess_n, "routed_to": self._band_names()[band_n]})

    def sections(self, name: str, truth: np.ndarray, table: pd.DataFrame) -> list[Section]:
        band_n = self._bands(truth)
        right_n = table["routed_to"].to_numpy() == self._band_names()[band_n]
        error_n = np.abs(table["prediction"].to_numpy() - truth)
        bands = pd.DataFrame(
            {
                "Actual band": band_name,
                "Samples": int(rows.sum()),
                "Share routed there": right_n[rows].mean(),
                "MAE": error_n[rows].mean(),
            }
            for band, band_name in enumerate(self._band_names())
            if (rows := band_n == band).any()
        )
        text = (
            "A sample sent to another band is predicted by a regressor that has seen no value like its own."
        )
        return [Section(f"{name}: routing", text, bands)]

    def _bands(self, y_n: np.ndarray) -> np.ndarray:
        check_cuts(self.cuts)
        return np.digitize(y_n, self.cuts, right=True)

    def _band_names(self) -> np.ndarray:
        middle = [f"over {low:g} to {high:g}" for low, high in pairwise(self.cuts)]
        return np.array([f"up to {self.cuts[0]:g}", *middle, f"over {self.cuts[-1]:g}"], dtype=object)


def check_cuts(cuts: Sequence[float]) -> None:
    numbers = np.ndim(cuts) == 1 and len(cuts) and np.asarray(cuts).dtype.kind in "fiu"
    if not (numbers and np.isfinite(cuts).all() and (np.diff(cuts) > 0).all()):
        raise InputError(f"The cut points {cuts!r} are not rising numbers: write them as in --cuts 35,70.")
