"""Fitting every method in every fold."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.scores import predict_table
from bulkrna.errors import InputError, UnavailableError
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.entries import Entry
from bulkrna.evaluation.store import RunStore
from bulkrna.methods.pipeline import fit_with_groups

logger = logging.getLogger(__name__)

OK, FAILED, NOT_RUN = "ok", "failed", "not run"


@dataclass
class Outcome:
    """What came of one method: a `predict_table` per finished fold, or in `note` why it stopped.

    A table is indexed by position in the cohort, and by -1, -2, ... for the design's `others`.
    """

    entry: Entry
    status: str = OK
    note: str = ""
    folds: dict[int, pd.DataFrame] = field(default_factory=dict)
    fitted: dict[int, Any] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return sum(table.attrs["seconds"] for table in self.folds.values())

    def table(self) -> pd.DataFrame:
        """Return the predictions that are scored, in the cohort's order."""
        return pd.concat(self.folds.values()).sort_index().loc[0:]

    def others(self) -> pd.DataFrame:
        """Return the predictions for the design's `others`, indexed by position among them."""
        table = pd.concat(self.folds.values()).sort_index().loc[:-1]
        return table.set_axis(-1 - table.index).sort_index()


def run(
    design: Design,
    entries: Sequence[Entry],
    store: RunStore | None = None,
    jobs: int = 1,
    keep_fitted: bool = False,
    progress: bool = True,
) -> list[Outcome]:
    """Predict each fold with each method, skipping what `store` holds. A failure stops only its method."""
    outcomes = {entry.name: Outcome(entry) for entry in entries}
    for entry in entries:
        if entry.unavailable:
            _stop(outcomes[entry.name], NOT_RUN, entry.unavailable)
        elif store is not None:
            outcomes[entry.name].folds = store.finished_folds(entry.name)
    level = logging.INFO if progress else logging.DEBUG
    if n_finished := sum(len(outcome.folds) for outcome in outcomes.values()):
        logger.log(level, "Resuming: %d finished folds are kept.", n_finished)

    # A generator, so that the remaining folds of a method that has failed are never started.
    tasks = (
        delayed(_run_fold)(entry, design, index, keep_fitted)
        for entry in entries
        for index in range(len(design.folds))
        if outcomes[entry.name].status == OK and index not in outcomes[entry.name].folds
    )
    for done in Parallel(jobs, return_as="generator_unordered", batch_size=1)(tasks):
        outcome = outcomes[done.entry.name]
        if done.status != OK:
            _stop(outcome, done.status, done.note)
        outcome.folds |= done.folds
        outcome.fitted |= done.fitted
        for index, table in done.folds.items():
            if store is not None:
                store.save_fold(done.entry.name, index, table)
            place = f"fold {index + 1} of {len(design.folds)}"
            logger.log(level, "%s: %s, %.1f s", done.entry.name, place, done.seconds)
    return list(outcomes.values())


def _run_fold(entry: Entry, design: Design, index: int, keep_fitted: bool) -> Outcome:
    started = time.perf_counter()
    try:
        fitted, table = _fit_and_predict(entry.estimator, design, index)
    except UnavailableError as error:
        return Outcome(entry, NOT_RUN, str(error))
    except Exception as error:
        logger.debug("%s failed", entry.name, exc_info=True)
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return Outcome(entry, FAILED, kind + " ".join(str(error).split()))
    table.attrs["seconds"] = time.perf_counter() - started
    return Outcome(entry, folds={index: table}, fitted={index: fitted} if keep_fitted else {})


def _fit_and_predict(estimator: Any, design: Design, index: int) -> tuple[Any, pd.DataFrame]:
    if is_classifier(estimator) != (design.target.task == "classification"):
        raise InputError(f"The estimator is not for {design.target.task}: give one that is.")
    train, test = design.folds[index].train, design.folds[index].test
    y, donors = design.target.y[train], design.donors.codes[train]
    fitted = fit_with_groups(clone(estimator), take_rows(design.adata, train), y, donors)
    table = predict_table(fitted, take_rows(design.adata, test)).set_axis(test)
    if design.others is not None and len(rows := np.flatnonzero(design.others.fold == index)):
        table = pd.concat(
            [table, predict_table(fitted, take_rows(design.others.adata, rows)).set_axis(-1 - rows)]
        )
    if not np.isfinite(table.filter(regex="^p_" if is_classifier(fitted) else "^prediction$")).all(axis=None):
        raise ArithmeticError("some predictions are not finite")
    return fitted, table


def _stop(outcome: Outcome, status: str, reason: str) -> None:
    if outcome.status == OK:
        logger.warning("%s %s: %s", outcome.entry.name, status, reason)
        outcome.status, outcome.note = status, reason
