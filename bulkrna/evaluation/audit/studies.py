"""The same method with whole studies held out, which is what a new lab would see."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels
from bulkrna.evaluation.adapting import ADAPTED, UNADAPTED, prefixed
from bulkrna.evaluation.calls import failed_threshold, recalls
from bulkrna.evaluation.folds import given_folds
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.runner import MethodRun, Trial, run_folds
from bulkrna.evaluation.summary import FEWEST_SAMPLES_TO_SCORE, scores_within
from bulkrna.findings import AdaptedScores, HeldOutScores, StudiesNotRefitted
from bulkrna.options import PlanOptions

logger = logging.getLogger(__name__)

_MOST_FITS = 6
_NO_STUDY = -1


@dataclass(frozen=True)
class StudyRefit:
    """A method's run under a plan that holds out studies."""

    plan: CVPlan
    run: MethodRun


def refit_on_studies(trials: Sequence[Trial], jobs: int | None) -> list[StudyRefit | None]:
    """Run each method again with studies held out, unless its plan does that already, or none can."""
    again = {}
    for index, trial in enumerate(trials):
        plan, studies = trial.plan, trial.plan.studies
        if (
            studies is None
            or _keeps_whole(plan, studies)
            or not (by_study := plan_by_study(plan, studies)).folds
        ):
            continue
        logger.info("Audit: fitting %s with each %s held out.", trial.name, studies.name)
        again[index] = Trial(by_study, trial.run.again("held-out studies"), trial.store)
    runs = dict(zip(again, run_folds(list(again.values()), jobs, progress=""), strict=True))
    return [
        StudyRefit(again[index].plan, runs[index]) if index in again else None for index in range(len(trials))
    ]


def held_out_studies(
    plan: CVPlan, run: MethodRun, refit: StudyRefit | None
) -> tuple[list[object], StudyRefit | None]:
    """Say what came of `refit_on_studies`, and return the refit if it could be scored."""
    studies = plan.studies
    adapted = _with_and_without_adapting(plan, run.name, run.scored)
    if studies is None or _keeps_whole(plan, studies):
        return adapted if plan.held_out else [StudiesNotRefitted(kept_whole=studies is not None)], None
    if refit is None:
        return [StudiesNotRefitted()], None
    by_study, refitted = refit.plan, refit.run
    if not refitted.finished:
        return [StudiesNotRefitted(failure=refitted.note)], None
    scores = scores_within(by_study, refitted.scored, studies.to_numpy())
    if scores.empty:
        return [StudiesNotRefitted()], None
    usual = scores_within(plan, run.scored, studies.to_numpy())
    found = HeldOutScores(run.name, str(studies.name), scores, usual[usual["group"].isin(scores["group"])])
    missed = failed_threshold(
        plan, replace(refitted, spec=run.spec), studies.to_numpy(), recalls(plan, run.scored)
    )
    adapted = _with_and_without_adapting(by_study, run.name, refitted.scored)
    return [found, *missed, *adapted], refit


def plan_by_study(plan: CVPlan, studies: pd.Series) -> CVPlan:
    """Hold out studies one at a time or, if there are many, a few together."""
    sizes = studies.value_counts()
    part = studies.map(dict(zip(sizes.index, np.arange(len(sizes)) % _MOST_FITS, strict=True)))
    folds = [
        fold
        for fold in given_folds(part.fillna(_NO_STUDY), plan.donors)
        if fold.name != str(_NO_STUDY)
        and len(fold.train) >= FEWEST_SAMPLES_TO_SCORE
        and plan.task.can_learn_from(plan.target.y[fold.train])
    ]
    unadapted = PlanOptions(**plan.options.values_of(PlanOptions))
    return replace(
        plan, options=unadapted, folds=folds, fold_column=str(studies.name), unscored=None, also_adapted=True
    )


def _with_and_without_adapting(plan: CVPlan, method: str, scored: pd.DataFrame) -> list[object]:
    tables = (prefixed(scored, UNADAPTED), scored) if plan.adapts else (scored, prefixed(scored, ADAPTED))
    if any(table is None for table in tables):
        return []
    group_n = as_labels(plan.adata.obs[plan.fold_column]).to_numpy()
    before, after = (scores_within(plan, table, group_n) for table in tables)
    return [AdaptedScores(method, str(plan.fold_column), before, after)] * bool(len(after))


def _keeps_whole(plan: CVPlan, studies: pd.Series) -> bool:
    return all(
        set(studies.iloc[fold.train].dropna()).isdisjoint(studies.iloc[fold.test]) for fold in plan.folds
    )
