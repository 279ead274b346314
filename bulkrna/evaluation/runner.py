"""Fitting every method in every fold."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from joblib import Parallel, delayed
from sklearn.base import clone, is_classifier

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.scores import predict_table
from bulkrna.errors import InputError, UnavailableError
from bulkrna.evaluation.design import Design, Fold
from bulkrna.evaluation.entries import Entry
from bulkrna.evaluation.store import RunStore
from bulkrna.methods.pipeline import fit_with_groups

logger = logging.getLogger(__name__)

OK, FAILED, NOT_RUN = "ok", "failed", "not run"


@dataclass
class Outcome:
    """What came of one method: a `predict_table` per finished fold, or the reason that it stopped."""

    entry: Entry
    status: str = OK
    note: str = ""
    folds: dict[int, pd.DataFrame] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return sum(table.attrs["seconds"] for table in self.folds.values())

    def table(self) -> pd.DataFrame:
        """Return all folds' predictions, indexed and ordered by position in the cohort."""
        return pd.concat(self.folds.values()).sort_index()


def run(
    design: Design, entries: Sequence[Entry], store: RunStore | None = None, jobs: int = 1
) -> list[Outcome]:
    """Predict each fold with each method, skipping what `store` holds. A failure stops only its method."""
    outcomes = {entry.name: Outcome(entry) for entry in entries}
    for entry in entries:
        if entry.unavailable:
            _stop(outcomes[entry.name], NOT_RUN, entry.unavailable)
        elif store is not None:
            outcomes[entry.name].folds = store.finished_folds(entry.name)
    if n_finished := sum(len(outcome.folds) for outcome in outcomes.values()):
        logger.info("Resuming: %d finished folds are kept.", n_finished)

    # A generator, so that the remaining folds of a method that has failed are never started.
    tasks = (
        delayed(_run_fold)(entry, design.adata, design.target.y, design.donors.codes, index, fold)
        for entry in entries
        for index, fold in enumerate(design.folds)
        if outcomes[entry.name].status == OK and index not in outcomes[entry.name].folds
    )
    for name, index, result in Parallel(jobs, return_as="generator_unordered", batch_size=1)(tasks):
        outcome = outcomes[name]
        if isinstance(result, tuple):
            _stop(outcome, *result)
            continue
        outcome.folds[index] = result
        if store is not None:
            store.save_fold(name, index, result)
        logger.info("%s: fold %d of %d, %.1f s", name, index + 1, len(design.folds), result.attrs["seconds"])
    return list(outcomes.values())


def _run_fold(
    entry: Entry, adata: AnnData, y: np.ndarray, donors: np.ndarray, index: int, fold: Fold
) -> tuple[str, int, pd.DataFrame | tuple[str, str]]:
    started = time.perf_counter()
    try:
        table = _fit_and_predict(entry.estimator, adata, y, donors, fold)
    except UnavailableError as error:
        return entry.name, index, (NOT_RUN, str(error))
    except Exception as error:
        logger.debug("%s failed", entry.name, exc_info=True)
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return entry.name, index, (FAILED, kind + " ".join(str(error).split()))
    table.attrs["seconds"] = time.perf_counter() - started
    return entry.name, index, table


def _fit_and_predict(
    estimator: Any, adata: AnnData, y: np.ndarray, donors: np.ndarray, fold: Fold
) -> pd.DataFrame:
    if is_classifier(estimator) != (y.dtype.kind == "U"):
        raise InputError(
            "The estimator does not suit the target: give a classifier for classes, else a regressor."
        )
    fitted = fit_with_groups(
        clone(estimator), take_rows(adata, fold.train), y[fold.train], donors[fold.train]
    )
    table = predict_table(fitted, take_rows(adata, fold.test))
    if not np.isfinite(table.filter(regex="^p_" if is_classifier(fitted) else "^prediction$")).all(axis=None):
        raise ArithmeticError("some predictions are not finite")
    return table.set_axis(fold.test)


def _stop(outcome: Outcome, status: str, reason: str) -> None:
    if outcome.status == OK:
        logger.warning("%s %s: %s", outcome.entry.name, status, reason)
        outcome.status, outcome.note = status, reason
