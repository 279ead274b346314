"""The sample-sheet columns that the user has named as features."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.metadata import as_labels, resolve_column

# Fewer distinct numbers than this are codes, such as a batch or a stage.
_FEWEST_NUMBERS = 11


class Covariates(BaseEstimator):
    """Standardise numeric columns and give the others an indicator for each level.

    A missing number gets the mean, a missing label is a level of its own, and an unseen one has none.

    Attributes:
        numeric_: Whether each column is numeric.
        codings_: The mean and standard deviation of each numeric column, and the levels of each other.
    """

    def __init__(self, columns: Sequence[str] = (), bound: float = 5) -> None:
        self.columns = columns
        self.bound = bound

    def fit(self, X: Any, y: Any = None) -> Self:
        self.codings_, numeric = [], []
        for labels in self._labels(X):
            numbers = _numbers(labels)
            numeric.append(numbers.count() == labels.count() and numbers.nunique() >= _FEWEST_NUMBERS)
            coding = [numbers.mean(), numbers.std()] if numeric[-1] else sorted(set(labels.fillna("")))
            self.codings_.append(np.array(coding))
        self.numeric_ = np.array(numeric, dtype=bool)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 samples by coded columns."""
        coded = [np.empty((X.shape[0], 0))]
        for labels, coding, numeric in zip(self._labels(X), self.codings_, self.numeric_, strict=True):
            if numeric:
                z_n = (_numbers(labels) - coding[0]) / coding[1]
                coded.append(z_n.fillna(0).clip(-self.bound, self.bound).to_numpy()[:, None])
            else:
                coded.append(labels.fillna("").to_numpy(dtype=str)[:, None] == coding)
        return np.hstack(coded).astype(np.float32)

    def _labels(self, X: Any) -> list[pd.Series]:
        if not len(self.columns):
            return []
        obs = as_anndata(X).obs
        return [as_labels(obs[resolve_column(obs, name, "--covariates")]) for name in self.columns]


def _numbers(labels: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))
