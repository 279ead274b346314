"""Fitting a method on a draw of the training rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import target_strata
from bulkrna.heads.in_context import choose_rows
from bulkrna.heads.wrapper import Wrapper
from bulkrna.methods.pipeline import fit_with_groups


class Subsampled(Wrapper):
    """Fit `estimator` on at most `max_rows` rows, drawn in proportion from each class or age group.

    With one seed, a smaller draw is part of every larger one.
    """

    def __init__(self, estimator: Any, max_rows: int = 10_000, seed: int = 0) -> None:
        self.estimator = estimator
        self.max_rows = max_rows
        self.seed = seed

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        y = np.asarray(y)
        if len(y) > self.max_rows:
            rows = choose_rows(target_strata(y), self.max_rows, self.seed)
            X, y, groups = take_rows(X, rows), y[rows], None if groups is None else np.asarray(groups)[rows]
        self.estimator_ = fit_with_groups(clone(self.estimator), X, y, groups)
        return self

    @available_if(lambda self: hasattr(self.estimator, "predict_table"))
    def predict_table(self, X: Any) -> pd.DataFrame:
        return self.estimator_.predict_table(X)
