"""Folds, drawn or given, in which no donor is both trained on and tested."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from natsort import natsorted

from bulkrna.cohort.metadata import Donors, as_labels, find_column
from bulkrna.cohort.splits import stratified_splits
from bulkrna.errors import InputError, some
from bulkrna.tasks import Target


@dataclass(frozen=True)
class Fold:
    """Rows to train on and to score. The labels of `revealed` rows serve only to adapt to their study."""

    name: str
    train: np.ndarray
    test: np.ndarray
    revealed: np.ndarray = field(default_factory=lambda: np.empty(0, dtype=int))


def stratified_folds(
    obs: pd.DataFrame, target: Target, donors: Donors, n_folds: int, seed: int
) -> list[Fold]:
    check_fold_count(target, donors, n_folds)
    tissue = find_column(obs, "tissue")
    # As text, so that many classes are never taken for numbers and banded.
    strata = np.char.zfill(target.task.strata(target.y).astype(str), 9)
    splits = stratified_splits(
        strata, donors.codes, n_folds, seed, as_labels(obs[tissue]) if tissue else None
    )
    return [Fold(str(index), *split) for index, split in enumerate(splits)]


def check_fold_count(target: Target, donors: Donors, n_folds: int) -> None:
    if n_folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {n_folds}: raise --folds.")
    if donors.count < n_folds:
        raise InputError(
            f"{donors.count} donors cannot fill {n_folds} folds: lower --folds or change --group."
        )
    target.task.check_folds(target, donors.codes, n_folds)


def given_folds(column: pd.Series, donors: Donors) -> list[Fold]:
    labels = as_labels(column)
    if labels.isna().any():
        raise InputError(
            f"Column {column.name!r} is blank for {some(labels.index[labels.isna()])}: fill it in, or choose "
            "other --folds."
        )
    if labels.nunique() < 2:
        raise InputError(
            f"Column {column.name!r} has one value, so it cannot give folds: choose other --folds."
        )
    tests = {name: np.flatnonzero(labels == name) for name in natsorted(labels.unique())}
    return [
        Fold(name, np.flatnonzero(~np.isin(donors.codes, donors.codes[test])), test)
        for name, test in tests.items()
    ]
