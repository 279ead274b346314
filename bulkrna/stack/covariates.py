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
_BOUND = 5


class Covariates(BaseEstimator):
    """Standardise numeric columns and number the levels of the others.

    A missing number gets the mean, a missing label is a level of its own, and an unseen one is NaN.

    Attributes:
        numeric_: Whether each column is numeric.
        codings_: The mean and standard deviation of each numeric column, and the levels of each other.
    """

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self.columns = columns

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
        """Return float32 samples by columns."""
        coded_nk = np.empty((np.shape(X)[0], len(self.numeric_)), dtype=np.float32)
        for index, (labels, coding) in enumerate(zip(self._labels(X), self.codings_, strict=True)):
            if self.numeric_[index]:
                z_n = (_numbers(labels) - coding[0]) / coding[1]
                coded_nk[:, index] = z_n.fillna(0).clip(-_BOUND, _BOUND)
            else:
                code_n = pd.Index(coding).get_indexer(labels.fillna(""))
                coded_nk[:, index] = np.where(code_n < 0, np.nan, code_n)
        return coded_nk

    def _labels(self, X: Any) -> list[pd.Series]:
        if not len(self.columns):
            return []
        obs = as_anndata(X).obs
        return [as_labels(obs[resolve_column(obs, name, "--covariates")]) for name in self.columns]


def likeness(a_mk: np.ndarray, b_nk: np.ndarray, numeric_k: np.ndarray) -> np.ndarray:
    """Return how alike each pair of samples is, from 0 to 1, as a mean over the covariates."""
    total_mn = np.zeros((len(a_mk), len(b_nk)), dtype=np.float32)
    for a_m, b_n, numeric in zip(a_mk.T, b_nk.T, numeric_k, strict=True):
        total_mn += np.exp(-((a_m[:, None] - b_n) ** 2) / 4) if numeric else a_m[:, None] == b_n
    return total_mn / len(numeric_k)


def _numbers(labels: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(labels, errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))
