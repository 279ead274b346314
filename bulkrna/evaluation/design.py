"""Deciding who is predicted from whom: the labelled samples, their donors and the folds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from anndata import AnnData

from bulkrna.cohort.conditions import meets
from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import Donors, as_labels, find_donors, resolve_column
from bulkrna.cohort.splits import holdout
from bulkrna.cohort.targets import Target, one_against_rest, read_target
from bulkrna.errors import InputError
from bulkrna.evaluation.folds import Fold, given_folds, stratified_folds

_NAMES_FOLDS = r"(?i)cv|(.*[\W_]|cv|k)?(fold|split|partition)s?([\W_]?(id|no|number|index))?"


@dataclass(frozen=True)
class Others:
    """Samples that `--where` keeps out of training and scoring, but that are still predicted.

    Attributes:
        fold: For each, the position of a fold whose model has not seen its donor, or -1.
    """

    adata: AnnData
    y: np.ndarray
    donors: np.ndarray
    fold: np.ndarray


@dataclass(frozen=True)
class Design:
    """The plan of an evaluation.

    Attributes:
        adata: The labelled samples. The target is not in their `obs`, so no method can read it.
        held_out: The column whose groups (such as studies) are held out whole, if there is one.
        notes: What the user must know about the data and its grouping, in plain sentences.
        external: A saved model predicts the samples, so no fold has training rows.
        drawn: The folds were stratified by the target, rather than given.
        split_donors: How many donors `--group` lets be both trained on and tested.
    """

    adata: AnnData
    target: Target
    donors: Donors
    folds: list[Fold]
    held_out: str | None
    notes: list[str]
    others: Others | None = None
    external: bool = False
    drawn: bool = False
    split_donors: int = 0


def plan(
    adata: AnnData,
    target: str,
    task: str | None = None,
    group: str | None = None,
    folds: int | str = 5,
    test_size: int | None = None,
    seed: int = 0,
    where: Sequence[str] = (),
    positive: str | None = None,
) -> Design:
    """Split a cohort into folds in which no donor is both trained on and tested.

    Raises:
        InputError: If a column is missing, or the cohort or one of its classes is too small to split.
    """
    chosen = meets(adata.obs, where)
    labels = read_target(adata.obs[chosen], target, task or ("classification" if positive else None))
    if positive is not None:
        labels = one_against_rest(labels, positive)
    # Donors are linked before any sample goes, since that one may be the link.
    everyone = find_donors(adata, group)
    if labels.column in everyone.columns:
        raise InputError(
            f"Target {labels.column!r} also groups the folds: pass --group COLUMN or --group none."
        )
    rows = np.flatnonzero(chosen)[labels.labelled]
    donors, cohort = replace(everyone, codes=everyone.codes[rows]), without_target(adata, rows, labels.column)
    notes = [describe(cohort, labels), _describe_donors(donors, group, len(rows))]
    if where:
        notes.append(f"Only samples with {' and '.join(where)} are trained on and scored.")

    design = _with_folds(Design(cohort, labels, donors, [], None, notes), folds, test_size, seed)
    for fold in design.folds:
        if len(np.unique(labels.y[fold.train])) < 2:
            raise InputError(
                f"Without fold {fold.name!r}, fewer than two values of {labels.column!r} are left to learn "
                "from: choose other --folds."
            )
    if group is not None:
        found_n = find_donors(adata).codes[rows]
        split = set().union(
            *(np.intersect1d(found_n[fold.train], found_n[fold.test]) for fold in design.folds)
        )
        design = replace(design, split_donors=len(split))
    if labels.task == "regression" and as_labels(adata.obs[labels.column])[~chosen].notna().any():
        return replace(design, others=_others(adata, ~chosen, everyone, design))
    return design


def without_target(adata: AnnData, rows: np.ndarray, column: str) -> AnnData:
    """Return the given rows, in order, with the target taken out of their sample sheet."""
    adata = adata if len(rows) == adata.n_obs else take_rows(adata, rows)
    return AnnData(adata.X, adata.obs.drop(columns=column), adata.var, dict(adata.uns))


def describe(adata: AnnData, target: Target) -> str:
    kind = "simulated samples" if adata.uns.get("simulated") else "samples"
    return (
        f"Predicting {target.column!r} ({target.task}) for {adata.n_obs} {kind} from {adata.n_vars} genes, "
        f"read as {adata.uns['unit']}."
    )


def _with_folds(design: Design, folds: int | str, test_size: int | None, seed: int) -> Design:
    obs, donors = design.adata.obs, design.donors
    if test_size is not None:
        if str(folds) != "5":
            raise InputError("--test-size replaces the folds, so it cannot go with --folds: drop one.")
        if not 0 < test_size < len(obs):
            raise InputError(f"A test set of {test_size} from {len(obs)} samples cannot be drawn: lower it.")
        fold = Fold("test", *holdout(len(obs), donors.codes, test_size / len(obs), seed))
        note = f"One fixed test set of {len(fold.test)} samples is scored."
        return replace(design, folds=[fold], notes=[*design.notes, note])
    if isinstance(folds, int) or folds.lstrip("-").isdigit():
        return replace(
            design, folds=stratified_folds(obs, design.target, donors, int(folds), seed), drawn=True
        )
    if folds == design.target.column:
        raise InputError(f"Target {folds!r} cannot give the folds too: choose other --folds.")
    column = resolve_column(obs, folds, "--folds")
    given = given_folds(obs[column], donors)
    notes = [*design.notes, f"Each of the {len(given)} values of {column!r} is held out in turn."]
    if purged := sum(len(obs) - len(fold.train) - len(fold.test) for fold in given):
        notes.append(
            f"Some donors span values of {column!r}, so {purged} samples (summed over the folds) were "
            "left out of training while their donor was being tested."
        )
    # One donor cannot be scored alone, so leaving each out in turn is pooled.
    held_out = None if re.fullmatch(_NAMES_FOLDS, column) or len(given) >= donors.count else column
    return replace(design, folds=given, held_out=held_out, notes=notes)


def _others(adata: AnnData, left_out: np.ndarray, everyone: Donors, design: Design) -> Others:
    labels = read_target(adata.obs, design.target.column, "regression")
    rows = np.flatnonzero(left_out & labels.labelled)
    donors = everyone.codes[rows]
    fold_n = np.where(np.isin(donors, design.donors.codes), -1, donors % len(design.folds))
    for index, fold in enumerate(design.folds):
        fold_n[np.isin(donors, design.donors.codes[fold.test])] = index
    # A model that knew their study would set them apart from that study's held-out samples.
    for index, fold in enumerate(design.folds if design.held_out else []):
        inside_n = as_labels(adata.obs[design.held_out]).to_numpy()[rows] == fold.name
        fold_n[inside_n] = np.where(np.isin(donors[inside_n], design.donors.codes[fold.train]), -1, index)
    return Others(
        without_target(adata, rows, labels.column), labels.y[left_out[labels.labelled]], donors, fold_n
    )


def _describe_donors(donors: Donors, group: str | None, n_samples: int) -> str:
    if donors.columns:
        return (
            f"Folds are grouped by {' and '.join(map(repr, donors.columns))}: {donors.count} donors for "
            f"{n_samples} samples."
        )
    reason = "Grouping is off (--group none)" if group else "No donor, patient or subject column was found"
    return f"{reason}, so each of the {n_samples} samples counts as a donor. Repeated donors inflate scores."
