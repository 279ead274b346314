"""Fitting a method on a draw of the training rows."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import target_strata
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
            shuffled = np.random.default_rng(self.seed).permutation(len(y))
            strata = pd.Series(target_strata(y)[shuffled])
            # Each stratum's first row comes before any second row, so no class is lost.
            place = strata.groupby(strata).cumcount() / strata.map(strata.value_counts())
            rows = np.sort(shuffled[np.argsort(place.to_numpy(), kind="stable")[: self.max_rows]])
            X, y, groups = take_rows(X, rows), y[rows], None if groups is None else np.asarray(groups)[rows]
        self.estimator_ = fit_with_groups(clone(self.estimator), X, y, groups)
        return self
