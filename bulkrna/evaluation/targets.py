"""Planning for several targets at once: one set of folds, and every target hidden from every method."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.conditions import meets
from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.metadata import columns_named, squash
from bulkrna.errors import InputError
from bulkrna.evaluation.folds import Fold, check_fold_count
from bulkrna.evaluation.plan import CVPlan, completed, donors_apart_from, first_plan, plan_folds
from bulkrna.options import CrossValidationOptions
from bulkrna.tasks import Target, Task, read_target
from bulkrna.tasks.base import labels_of

AnyOptions = TypeVar("AnyOptions", bound=CrossValidationOptions)
# Smaller strata could not be spread over the folds.
_FEWEST_IN_STRATUM = 10


def plan_targets(adata: AnnData, options: CrossValidationOptions) -> list[CVPlan]:
    """Return a plan for each target. Those that label the same samples have the same `adata`."""
    columns = columns_named(adata.obs, options.target, "--target")
    if len(columns) == 1:
        return [plan_folds(adata, columns[0], options)]
    chosen = meets(adata.obs, options.where)
    own_options = _options_by_target(adata.obs[chosen], columns, options)
    targets = [read_target(adata.obs[chosen], name, own_options[name]) for name in columns]
    hidden = tuple(dict.fromkeys(column for target in targets for column in target.columns))
    everyone = donors_apart_from(adata, columns, hidden, options.group)
    any_n = np.any([target.labelled for target in targets], axis=0)
    joint = Target(hidden, Task(), any_n, _joint_strata(targets)[any_n].astype(str))
    shared = first_plan(adata, chosen, joint, everyone, options)

    plans, by_rows = [], {np.arange(any_n.sum()).tobytes(): shared.adata}
    for target in targets:
        rows, own = np.flatnonzero(target.labelled[any_n]), own_options[target.name]
        if rows.tobytes() not in by_rows:
            by_rows[rows.tobytes()] = take_rows(shared.adata, rows)
        plan = replace(
            shared,
            adata=by_rows[rows.tobytes()],
            target=target,
            donors=replace(shared.donors, codes=shared.donors.codes[rows]),
            options=own if target.task.has_residuals else replace(own, compare=None, reference=None),
            folds=_within(shared.folds, rows),
            other_targets=adata.obs[[column for column in hidden if column not in target.columns]],
        )
        if plan.stratified:
            check_fold_count(target, plan.donors, len(shared.folds))
        if not plan.folds:
            raise InputError(f"No test sample has a {target.name!r}: drop that target, or --test-size.")
        plans.append(completed(plan, adata, chosen, everyone))
    if options.compare is not None and not any(target.task.has_residuals for target in targets):
        raise InputError("--compare needs a numeric target, and none of these is one: drop it.")
    return plans


def _options_by_target(
    obs: pd.DataFrame, columns: Sequence[str], options: AnyOptions
) -> dict[str, AnyOptions]:
    """Give `--event` to the first target, and `--positive` and `--order` to those that have such classes."""
    own: dict[str, AnyOptions] = {}
    for name in columns:
        held = set(map(squash, labels_of(obs, name, options).dropna().unique()))
        changes: dict[str, Any] = {"target": name}
        if name != columns[0]:
            changes |= {"event": None, "event_value": (), "horizons": ()}
        if squash(options.positive) not in held:
            changes["positive"] = None
        if not held <= set(map(squash, options.order)):
            changes["order"] = ()
        own[name] = replace(options, **changes)
    for name, fitting in {"positive": "has that class", "order": "has only those classes"}.items():
        if getattr(options, name) and not any(getattr(each, name) for each in own.values()):
            raise InputError(f"No target {fitting}: correct --{name}, or drop it.")
    return own


def _joint_strata(targets: Sequence[Target]) -> np.ndarray:
    """Put each sample in the rarest of its targets' strata, then split by the others while enough remain."""
    code_tn = np.full((len(targets), len(targets[0].labelled)), -1)
    for code_n, target in zip(code_tn, targets, strict=True):
        code_n[target.labelled] = pd.factorize(target.task.strata(target.y))[0]
    size_tn = np.array([np.bincount(code_n + 1)[code_n + 1] for code_n in code_tn])
    rarest_n = np.where(code_tn < 0, np.inf, size_tn).argmin(axis=0)
    stratum_n = _crossed(rarest_n, np.take_along_axis(code_tn, rarest_n[None], axis=0)[0])
    for code_n in code_tn:
        cell_n = _crossed(stratum_n, code_n)
        stratum_n = _crossed(
            stratum_n, np.where(np.bincount(cell_n)[cell_n] < _FEWEST_IN_STRATUM, -2, code_n)
        )
    return stratum_n


def _crossed(one_n: np.ndarray, other_n: np.ndarray) -> np.ndarray:
    return np.unique(np.c_[one_n, other_n], axis=0, return_inverse=True)[1].ravel()


def _within(folds: Sequence[Fold], rows: np.ndarray) -> list[Fold]:
    """Return the folds as positions among some of their rows, without any that tests none of those."""
    narrowed = [
        Fold(fold.name, np.flatnonzero(np.isin(rows, fold.train)), np.flatnonzero(np.isin(rows, fold.test)))
        for fold in folds
    ]
    return [fold for fold in narrowed if len(fold.test)]
