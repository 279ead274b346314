"""Deciding who is predicted from whom: the labelled samples, their donors and the folds."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from natsort import natsorted

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import Donors, as_labels, find_column, find_donors, resolve_column
from bulkrna.cohort.splits import holdout, stratified_splits
from bulkrna.cohort.targets import Target, read_target
from bulkrna.errors import InputError, some

_NAMES_FOLDS = r"(?i)(cv|kfold|(.*[\W_]|cv|k)?(fold|split|partition)s?([\W_]?(id|no|number|index))?)"


@dataclass(frozen=True)
class Fold:
    name: str
    train: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Design:
    """The plan of an evaluation.

    Attributes:
        adata: The labelled samples. The target is not in their `obs`, so no method can read it.
        held_out: The column whose groups (such as studies) are held out whole, if there is one.
        notes: What the user must know about the grouping, in plain sentences.
    """

    adata: AnnData
    target: Target
    donors: Donors
    folds: list[Fold]
    held_out: str | None
    notes: list[str]


def plan(
    adata: AnnData,
    target: str,
    task: str | None = None,
    group: str | None = None,
    folds: int | str = 5,
    test_size: int | None = None,
    seed: int = 0,
) -> Design:
    """Split a cohort into folds in which no donor is both trained on and tested.

    Raises:
        InputError: If a column is missing, or the cohort or one of its classes is too small to split.
    """
    labels = read_target(adata.obs, target, task)
    # Donors are linked before unlabelled samples go, since one of those may be the link.
    donors = find_donors(adata, group)
    donors = Donors(donors.columns, donors.codes[labels.labelled])
    if labels.column in donors.columns:
        raise InputError(
            f"Target {labels.column!r} also groups the folds: pass --group COLUMN or --group none."
        )
    if not labels.labelled.all():
        adata = take_rows(adata, np.flatnonzero(labels.labelled))
    notes, held_out = [_describe_donors(donors, group, adata.n_obs)], None

    if test_size is not None:
        if not 0 < test_size < adata.n_obs:
            raise InputError(
                f"A test set of {test_size} from {adata.n_obs} samples cannot be drawn: lower it."
            )
        planned = [Fold("test", *holdout(adata.n_obs, donors.codes, test_size / adata.n_obs, seed))]
        notes.append(f"One fixed test set of {len(planned[0].test)} samples is scored.")
    elif isinstance(folds, int) or folds.isdigit():
        planned = _stratified_folds(adata.obs, labels, donors, int(folds), seed)
    else:
        column = resolve_column(adata.obs, folds, "--folds")
        planned = _given_folds(adata.obs[column], donors)
        held_out = None if re.fullmatch(_NAMES_FOLDS, column) else column
        notes.append(f"Each of the {len(planned)} values of {column!r} is held out in turn.")
        if purged := sum(adata.n_obs - len(fold.train) - len(fold.test) for fold in planned):
            notes.append(
                f"Some donors span values of {column!r}, so {purged} samples (summed over the folds) were "
                "left out of training while their donor was being tested."
            )
    for fold in planned:
        if len(np.unique(labels.y[fold.train])) < 2:
            raise InputError(
                f"Without fold {fold.name!r}, fewer than two values of {labels.column!r} are left to learn "
                "from: choose other --folds."
            )
    blind = AnnData(adata.X, adata.obs.drop(columns=labels.column), adata.var, dict(adata.uns))
    return Design(blind, labels, donors, planned, held_out, notes)


def _describe_donors(donors: Donors, group: str | None, n_samples: int) -> str:
    if donors.columns:
        return (
            f"Folds are grouped by {' and '.join(map(repr, donors.columns))}: {donors.count} donors for "
            f"{n_samples} samples."
        )
    reason = "Grouping is off (--group none)" if group else "No donor, patient or subject column was found"
    return f"{reason}, so each of the {n_samples} samples counts as a donor. Repeated donors inflate scores."


def _stratified_folds(
    obs: pd.DataFrame, target: Target, donors: Donors, n_folds: int, seed: int
) -> list[Fold]:
    if n_folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {n_folds}: raise --folds.")
    if donors.count < n_folds:
        raise InputError(
            f"{donors.count} donors cannot fill {n_folds} folds: lower --folds or change --group."
        )
    if target.task == "classification":
        per_class = pd.Series(donors.codes).groupby(target.y).nunique()
        if len(small := per_class[per_class < n_folds]):
            fewer = f"pass --folds {small.min()}, or " if small.min() > 1 else ""
            raise InputError(
                f"Too few donors for {n_folds} folds in class {some(small.index)} of {target.column!r} (as few "
                f"as {small.min()}): {fewer}merge or blank those labels in the sample sheet."
            )
    tissue = find_column(obs, "tissue")
    splits = stratified_splits(
        target.y, donors.codes, n_folds, seed, as_labels(obs[tissue]) if tissue else None
    )
    return [Fold(str(index), *split) for index, split in enumerate(splits)]


def _given_folds(column: pd.Series, donors: Donors) -> list[Fold]:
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
