"""Fitting every method in every fold."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sklearn.base import clone

from bulkrna.cohort.matrix import take_rows
from bulkrna.errors import InputError, UnavailableError
from bulkrna.evaluation.adapting import with_adapting
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.store import FoldPredictions, RunStore
from bulkrna.methods.context import MethodContext
from bulkrna.methods.pipeline import fit_with_groups
from bulkrna.methods.spec import MethodSpec, build_estimator, weights_in
from bulkrna.tasks import predict_table

logger = logging.getLogger(__name__)

OK, FAILED, NOT_RUN = "ok", "failed", "not run"


@dataclass(frozen=True)
class MethodRun:
    """One method in one evaluation: its unfitted estimator, and its predictions once it has run.

    Attributes:
        note: Why it stopped or, if it finished, a caveat that goes wherever its score does.
        scored: A `predict_table`, indexed by position in the cohort; `unscored` is for the plan's others.
        fitted: Each fold's fitted estimator, if they were kept.
    """

    spec: MethodSpec
    estimator: Any = None
    status: str = OK
    note: str = ""
    scored: pd.DataFrame = field(default_factory=pd.DataFrame)
    unscored: pd.DataFrame = field(default_factory=pd.DataFrame)
    seconds: float = np.nan
    fitted: Sequence[Any] = ()

    @classmethod
    def of(cls, spec: MethodSpec, context: MethodContext, for_model: bool = False) -> "MethodRun":
        try:
            return cls(spec, build_estimator(spec, context, for_model))
        except UnavailableError as error:
            return cls(spec, status=NOT_RUN, note=str(error))

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def finished(self) -> bool:
        return self.status == OK

    @property
    def weights(self) -> str:
        return " + ".join(weights.name for weights in weights_in(self.estimator)) or "none"

    def again(self, purpose: str) -> "MethodRun":
        """Return the same method, yet to run, under a name of its own in the store."""
        return MethodRun(replace(self.spec, name=f"{self.name} ({purpose})"), self.estimator)


@dataclass(frozen=True)
class _FoldResult:
    method: str
    index: int
    predictions: FoldPredictions | None = None
    fitted: Any = None
    status: str = OK
    note: str = ""


def run_folds(
    plan: CVPlan,
    runs: Sequence[MethodRun],
    store: RunStore | None = None,
    jobs: int = 1,
    keep_fitted: bool = False,
    progress: bool = True,
) -> list[MethodRun]:
    """Predict each fold with each method, skipping what `store` holds. A failure stops only its method."""
    by_name, level = {run.name: run for run in runs}, logging.INFO if progress else logging.DEBUG
    done = {run.name: store.finished_folds(run.name) if store and run.finished else {} for run in runs}
    fitted: dict[str, dict[int, Any]] = {run.name: {} for run in runs}
    if n_finished := sum(map(len, done.values())):
        logger.log(level, "Resuming: %d finished folds are kept.", n_finished)

    # A generator, so that the remaining folds of a method that has failed are never started.
    tasks = (
        delayed(_run_fold)(run, plan, index, keep_fitted)
        for run in runs
        for index in range(len(plan.folds))
        if by_name[run.name].finished and index not in done[run.name]
    )
    for result in Parallel(jobs, return_as="generator_unordered", batch_size=1)(tasks):
        name, index = result.method, result.index
        if result.predictions is None:
            by_name[name] = replace(by_name[name], status=result.status, note=result.note)
            continue
        done[name][index], fitted[name][index] = result.predictions, result.fitted
        if store is not None:
            store.save_fold(name, index, result.predictions)
        logger.log(
            level, "%s: fold %d of %d, %.1f s", name, index + 1, len(plan.folds), result.predictions.seconds
        )
    for run in by_name.values():
        if not run.finished:
            logger.warning("%s %s: %s", run.name, run.status, run.note)
    return [_joined(run, done[name], fitted[name]) if run.finished else run for name, run in by_name.items()]


def _joined(run: MethodRun, folds: dict[int, FoldPredictions], fitted: dict[int, Any]) -> MethodRun:
    unscored = [fold.unscored for fold in folds.values() if len(fold.unscored)]
    return replace(
        run,
        scored=pd.concat(fold.scored for fold in folds.values()).sort_index(),
        unscored=pd.concat(unscored).sort_index() if unscored else pd.DataFrame(),
        seconds=sum(fold.seconds for fold in folds.values()),
        fitted=[each for _, each in sorted(fitted.items()) if each is not None],
    )


def _run_fold(run: MethodRun, plan: CVPlan, index: int, keep_fitted: bool) -> _FoldResult:
    try:
        fitted, predictions = _fit_and_predict(run.estimator, plan, index)
    except UnavailableError as error:
        return _FoldResult(run.name, index, status=NOT_RUN, note=str(error))
    except Exception as error:
        logger.debug("%s failed", run.name, exc_info=True)
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        return _FoldResult(run.name, index, status=FAILED, note=kind + " ".join(str(error).split()))
    return _FoldResult(run.name, index, predictions, fitted if keep_fitted else None)


def _fit_and_predict(estimator: Any, plan: CVPlan, index: int) -> tuple[Any, FoldPredictions]:
    if not plan.task.suits(estimator):
        raise InputError(f"The estimator is not for {plan.task.name}: give one that is.")
    started, train, test = time.perf_counter(), plan.folds[index].train, plan.folds[index].test
    y, donors = plan.target.y[train], plan.donors.codes[train]
    fitted = fit_with_groups(clone(estimator), take_rows(plan.adata, train), y, donors)
    scored, unscored = predict_table(fitted, take_rows(plan.adata, test)).set_axis(test), pd.DataFrame()
    if plan.unscored is not None and len(rows := plan.unscored.rows_by_fold[index]):
        unscored = predict_table(fitted, take_rows(plan.unscored.adata, rows)).set_axis(rows)
    if plan.adapts or plan.also_adapted:
        scored, unscored = with_adapting(plan, index, fitted, scored, unscored)
    if not plan.task.is_finite(scored):
        raise ArithmeticError("some predictions are not finite")
    return fitted, FoldPredictions(scored, unscored, time.perf_counter() - started)
