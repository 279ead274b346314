"""Fitting every method in every fold."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from bulkrna.errors import UnavailableError
from bulkrna.evaluation.fold_fits import Fit
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.schedule import outcomes_of
from bulkrna.evaluation.store import FoldPredictions, RunStore
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec, build_estimator, weights_in
from bulkrna.methods.table import QUICK_FAMILIES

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
    def is_ours(self) -> bool:
        return isinstance(self.spec.estimator_or_name, str)

    @property
    def family(self) -> str | None:
        """Its row of `QUICK_FAMILIES`, if any. Large weights keep every core busy with one fit."""
        is_quick = self.is_ours and self.weights in ("none", "bundled")
        return QUICK_FAMILIES.get(self.spec.estimator_or_name) if is_quick else None

    @property
    def weights(self) -> str:
        return " + ".join(weights.name for weights in weights_in(self.estimator)) or "none"

    def again(self, purpose: str) -> "MethodRun":
        """Return the same method, yet to run, under a name of its own in the store."""
        spec = replace(self.spec, name=f"{self.name} ({purpose})", method=self.spec.estimator_or_name)
        return MethodRun(spec, self.estimator)


@dataclass(frozen=True)
class Trial:
    """A method to run under a plan, and where its finished folds are kept."""

    plan: CVPlan
    run: MethodRun
    store: RunStore | None = None

    @property
    def name(self) -> str:
        return self.plan.full_name(self.run.name)

    def fit(self, number: int, index: int, keep: bool) -> Fit:
        run = self.run
        return Fit((number, index), run.name, run.estimator, run.is_ours, run.family, self.plan, keep)


def run_folds(
    trials: Sequence[Trial], jobs: int | None = None, keep_fitted: bool = False, progress: str | None = None
) -> list[MethodRun]:
    """Predict each fold of each trial, skipping what its store holds. A failure stops only its trial.

    Args:
        jobs: How many processes to fit in. By default this one alone, with quick methods side by side.
        progress: Labels a bar, in place of a message for each fold. If empty there is neither.
    """
    runs, level = [trial.run for trial in trials], logging.INFO if progress is None else logging.DEBUG
    done = [t.store.finished_folds(t.name) if t.store and t.run.finished else {} for t in trials]
    fitted: list[dict[int, Any]] = [{} for _ in trials]
    if n_finished := sum(map(len, done)):
        logger.log(level, "Resuming: %d finished folds are kept.", n_finished)
    fits = [
        trial.fit(number, index, keep_fitted)
        for number, trial in enumerate(trials)
        for index in range(len(trial.plan.folds))
        if trial.run.finished and index not in done[number]
    ]
    outcomes = outcomes_of(fits, jobs, lambda fit: runs[fit.place[0]].finished)
    hidden = None if progress else True  # None shows it on a terminal only
    for (number, index), outcome in tqdm(outcomes, progress, len(fits), False, disable=hidden, delay=2):
        trial = trials[number]
        if outcome.predictions is None:
            status = NOT_RUN if outcome.unavailable else FAILED
            runs[number] = replace(runs[number], status=status, note=outcome.note)
            continue
        done[number][index], fitted[number][index] = outcome.predictions, outcome.fitted
        if trial.store is not None:
            trial.store.save_fold(trial.name, index, outcome.predictions)
        n_folds, seconds = len(trial.plan.folds), outcome.predictions.seconds
        logger.log(level, "%s: fold %d of %d, %.1f s", trial.name, index + 1, n_folds, seconds)
    for trial, run in zip(trials, runs, strict=True):
        if not run.finished:
            logger.warning("%s %s: %s", trial.name, run.status, run.note)
    return [_joined(*each) if each[0].finished else each[0] for each in zip(runs, done, fitted, strict=True)]


def _joined(run: MethodRun, folds: dict[int, FoldPredictions], fitted: dict[int, Any]) -> MethodRun:
    unscored = [fold.unscored for fold in folds.values() if len(fold.unscored)]
    return replace(
        run,
        scored=pd.concat(fold.scored for fold in folds.values()).sort_index(),
        unscored=pd.concat(unscored).sort_index() if unscored else pd.DataFrame(),
        seconds=sum(fold.seconds for fold in folds.values()),
        fitted=[each for _, each in sorted(fitted.items()) if each is not None],
    )
