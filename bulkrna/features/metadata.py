"""Features from the sample sheet alone."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_columns, resolve_column
from bulkrna.cohort.tags import CohortReader

_MOST_LEVELS = 500


class MetadataFeatures(TransformerMixin, CohortReader):
    """One-hot codes of sample-sheet columns. A missing value is a level, and an unseen one is all zeros.

    Args:
        columns: By default every column that spells tissue, sex, study or batch.

    Attributes:
        columns_: The columns used, and `levels_` the values of each.
        rare_: For each column, the levels that share its last code, because it has too many.
    """

    def __init__(self, columns: Sequence[str] | None = None) -> None:
        self.columns = columns

    def fit(self, X: Any, y: Any = None) -> Self:
        obs = as_anndata(X).obs
        if self.columns is None:
            self.columns_ = [column for role in CONFOUNDER_ROLES for column in find_columns(obs, role)]
        else:
            self.columns_ = [resolve_column(obs, column, "the metadata") for column in self.columns]
        self.levels_, self.rare_ = [], []
        for label_n in self._labels(obs).T:
            levels, counts = np.unique(label_n, return_counts=True)
            rarest = np.argsort(counts, kind="stable")[: 1 - _MOST_LEVELS]
            self.levels_.append(levels)
            self.rare_.append(np.isin(np.arange(len(levels)), rarest))
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        codes = []
        for label_n, levels, rare in zip(
            self._labels(as_anndata(X).obs).T, self.levels_, self.rare_, strict=True
        ):
            codes.append(pd.Index(levels[~rare]).get_indexer(label_n)[:, None] == np.arange((~rare).sum()))
            if rare.any():
                codes.append(pd.Index(label_n).isin(levels[rare]))
        return np.column_stack(codes).astype(np.float32)

    def _labels(self, obs: pd.DataFrame) -> np.ndarray:
        labels = [
            as_labels(obs[resolve_column(obs, name, "the metadata")]).fillna("") for name in self.columns_
        ]
        # With no such column, one constant leaves the head to predict the training average.
        return np.column_stack(labels or [np.full(len(obs), "")])
