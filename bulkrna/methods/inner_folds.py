"""Predictions for training samples from fits that had not seen their donors."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import enough_splits, stratified_splits
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.tasks import Task, predict_table


def held_out_table(
    estimator: Any, X: Any, y: np.ndarray, groups: Any, task: Task, seed: int, n_folds: int = 5
) -> pd.DataFrame:
    """Return a `predict_table` indexed by training row. In a large cohort, only some rows are needed."""
    groups = np.arange(len(y)) if groups is None else np.asarray(groups)
    splits = enough_splits(stratified_splits(task.strata(y).astype(str), groups, n_folds, seed))
    tables = [
        predict_table(
            fit_with_groups(clone(estimator), take_rows(X, train), y[train], groups[train]),
            take_rows(X, test),
        ).set_axis(test)
        for train, test in splits
        if task.can_learn_from(y[train])
    ]
    return pd.concat(tables)
