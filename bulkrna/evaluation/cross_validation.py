"""The steps that `evaluate` and `fit` share: plan the folds, run the methods, score and audit."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

from anndata import AnnData

from bulkrna.cohort.sharing import Memo
from bulkrna.devices import on_device
from bulkrna.errors import InputError
from bulkrna.evaluation.acceleration import column_to_compare
from bulkrna.evaluation.analyses import ranked_runs
from bulkrna.evaluation.audit.run import audit_run
from bulkrna.evaluation.audit.studies import refit_on_studies
from bulkrna.evaluation.cluster import dask_cluster
from bulkrna.evaluation.lineup import scored, set_up
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.record import joint_config
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import Trial, run_folds
from bulkrna.evaluation.store import RunStore
from bulkrna.evaluation.targets import plan_targets
from bulkrna.files import locked
from bulkrna.methods.spec import MethodSpec
from bulkrna.options import ComparisonOptions, CrossValidationOptions
from bulkrna.report.wording import plan_notes

logger = logging.getLogger(__name__)


@contextmanager
def cross_validation(
    adata: AnnData,
    specs: Sequence[MethodSpec],
    options: CrossValidationOptions,
    *,
    labelled: Sequence[int] = (),
    compared: ComparisonOptions | None = None,
    folder: Path | None = None,
    audit: bool = True,
    for_model: bool = False,
) -> Iterator[list[Evaluation]]:
    """Cross-validate methods on each target. No other run can write to `folder` until the block ends.

    Args:
        labelled: Smaller numbers of training samples to score each method with too.
        compared: The panels and the baseline to score beside them.
        for_model: Score the methods as they would be saved: calibrated, without controls, and keeping
            each fold's fitted estimator.
    """
    with ExitStack() as held:
        held.enter_context(on_device(options.device))
        plans = [_checked(plan, labelled, audit) for plan in plan_targets(adata, options)]
        for note in dict.fromkeys(note for plan in plans for note in plan_notes(plan)):
            logger.info(note)
        measures = Memo(*(plan.adata for plan in plans))
        with measures.in_use():
            lineups = [set_up(plan, specs, options, labelled, compared, folder, for_model) for plan in plans]
        config = joint_config({lineup.plan.target.name: lineup.config for lineup in lineups})

        store, jobs = None, options.jobs or (-1 if options.dask else None)
        if options.dask:
            held.enter_context(dask_cluster(options.dask))
        if folder is not None:
            held.enter_context(locked(folder))
            store = RunStore(folder, config, options.overwrite, options.input_paths())
        trials = [Trial(lineup.plan, run, store) for lineup in lineups for run in lineup.runs]
        finished = iter(run_folds(trials, jobs, keep_fitted=for_model))
        with measures.in_use():
            results = [scored(lineup, [next(finished) for _ in lineup.runs], config) for lineup in lineups]
            results = _audited(results, audit, options, store, jobs)
        yield results


def _checked(plan: CVPlan, labelled: Sequence[int], audit: bool) -> CVPlan:
    options = cast(CrossValidationOptions, plan.options)
    column_to_compare(plan, options)
    if options.jobs == 0:
        raise InputError("--jobs cannot be 0: give 1 or more, or -1 for every core.")
    if max(labelled, default=0) > (most := min(len(fold.train) for fold in plan.folds)):
        raise InputError(f"A fold has only {most} training samples: keep --labelled at or below that.")
    return replace(plan, also_adapted=audit and plan.held_out is not None and plan.studies is not None)


def _audited(
    results: list[Evaluation],
    checks: bool,
    options: CrossValidationOptions,
    store: RunStore | None,
    jobs: int | None,
) -> list[Evaluation]:
    """Audit each target's best method, if that reads genes. Their refits run together, and share work."""
    best = {
        index: Trial(cast(CVPlan, result.cohort), ranked[0], store)
        for index, result in enumerate(results)
        if (ranked := ranked_runs(result.runs, result.scores)) and ranked[0].spec.reads_genes
    }
    refits = refit_on_studies(list(best.values()), jobs) if checks else [None] * len(best)
    results = list(results)
    for (index, trial), refit in zip(best.items(), refits, strict=True):
        found, refit = audit_run(
            trial.plan, trial.run, checks, options.permutations, options.seed, store, jobs, refit
        )
        results[index] = replace(
            results[index], findings=[*results[index].findings, *found], study_refit=refit
        )
    return results
