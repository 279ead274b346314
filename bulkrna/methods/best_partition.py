"""The paper's future work: choosing the subgroups by validation inside the training rows."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import holdout
from bulkrna.errors import UnavailableError, some
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.methods.strategy import Strategy
from bulkrna.methods.subgroups import BySubgroup, metadata_column
from bulkrna.sections import Section

_VALIDATION_SHARE = 0.25


class BestPartition(Strategy):
    """`BySubgroup` with the columns that score best on a quarter of the training donors.

    The candidates are no partition, each column, and each pair of columns. R² or AUROC decides, and a
    tie goes to the simpler one.

    Args:
        estimator: The method, of which each subgroup gets a copy.
        columns: The columns to try. Those that the cohort lacks are passed over.
        min_samples: A subgroup needs more training samples than this.
        seed: Seeds the validation donors.

    Attributes:
        partitions_: The candidates that had any subgroup large enough; `scores_` has their scores.
        estimator_: The best one, fitted on all rows.
    """

    def __init__(
        self,
        estimator: Any,
        columns: Sequence[str] = ("tissue", "sex"),
        min_samples: int = 300,
        seed: int = 0,
    ) -> None:
        self.estimator = estimator
        self.columns = columns
        self.min_samples = min_samples
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        present = [name for name in self.columns if metadata_column(X, name) is not None]
        if not present:
            raise UnavailableError(
                f"The sample sheet has none of {some(self.columns)} to split by: pass --subgroups a,b."
            )
        y = np.asarray(y)
        kept, held = holdout(len(y), groups, _VALIDATION_SHARE, self.seed, y)
        training = take_rows(X, kept), y[kept], None if groups is None else np.asarray(groups)[kept]
        global_model = fit_with_groups(clone(self.estimator), *training)
        # The threshold shrinks with the rows, so that the subgroups tried are those that would be fitted.
        min_samples = self.min_samples * len(kept) // len(y)
        self.partitions_, self.scores_ = [], []
        for columns in (c for size in range(3) for c in combinations(present, size)):
            self.estimator_ = self._partition(columns, min_samples).fit(*training, global_model)
            if len(columns) == max(map(len, self.estimator_.subgroups_), default=0):
                scores = self._scores(y[held], self._table(self._output(take_rows(X, held))))
                self.partitions_.append(columns)
                self.scores_.append(next(iter(scores.values())))
        best = self.partitions_[np.argmax(np.nan_to_num(self.scores_, nan=-np.inf))]
        self.estimator_ = self._partition(best, self.min_samples).fit(X, y, groups)
        return self

    def predict_table(self, X: Any) -> pd.DataFrame:
        """Return `BySubgroup`'s table, with the `partition` that was chosen."""
        check_is_fitted(self)
        return self.estimator_.predict_table(X).assign(
            partition=" and ".join(self.estimator_.columns) or "none"
        )

    def sections(self, name: str, truth: np.ndarray, table: pd.DataFrame) -> list[Section]:
        chosen = (
            table["partition"].value_counts().rename_axis("Partition").reset_index(name="Samples predicted")
        )
        text = "Each fold chooses for itself, on a quarter of its training donors."
        return [
            Section(f"{name}: the partitions chosen", text, chosen),
            *self._partition((), self.min_samples).sections(name, truth, table),
        ]

    def _output(self, X: Any) -> np.ndarray:
        return self._output_of(self.estimator_, X)

    def _partition(self, columns: Sequence[str], min_samples: int) -> BySubgroup:
        return BySubgroup(self.estimator, columns, min_samples, split_above=0)
