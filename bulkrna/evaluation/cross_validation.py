"""The steps that `evaluate` and `fit` share: plan the folds, run the methods, score and audit."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
from anndata import AnnData

from bulkrna.devices import on_device
from bulkrna.errors import InputError
from bulkrna.evaluation.acceleration import column_to_compare, expected_line
from bulkrna.evaluation.analyses import analyse, ranked_runs
from bulkrna.evaluation.audit.run import audit_run
from bulkrna.evaluation.calls import failed_threshold
from bulkrna.evaluation.clinical import clinical_gain, single_sources
from bulkrna.evaluation.cluster import dask_cluster
from bulkrna.evaluation.comparisons import compared_specs, comparisons
from bulkrna.evaluation.encoder_controls import (
    continued_weights_overlap,
    encoder_overlap,
    noting_overlap,
    with_controls,
)
from bulkrna.evaluation.plan import CVPlan, plan_folds
from bulkrna.evaluation.random_sets import among_random_sets
from bulkrna.evaluation.record import config_of
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import MethodRun, Trial, run_folds
from bulkrna.evaluation.store import RunStore
from bulkrna.evaluation.summary import scores_table
from bulkrna.evaluation.thinning import thinning_in
from bulkrna.files import locked
from bulkrna.findings import BASELINE, UnreadOptions
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec, along_labelled_samples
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
) -> Iterator[Evaluation]:
    """Cross-validate methods. No other run can write to `folder` until the block ends.

    Args:
        labelled: Smaller numbers of training samples to score each method with too.
        compared: The panels and the baseline to score beside them.
        for_model: Score the methods as they would be saved: calibrated, without controls, and keeping
            each fold's fitted estimator.
    """
    plan = plan_folds(adata, options.target, options)
    _check(plan, options, labelled)
    plan = replace(plan, also_adapted=audit and plan.held_out is not None and plan.studies is not None)
    for note in plan_notes(plan):
        logger.info(note)
    context = MethodContext(plan.task, options, folder)
    context.check(plan.adata, plan.target.columns)
    if for_model:
        context.read.add("gene_sets")  # a model's effects are summed by them
    if options.encoder is not None:
        context.loaded_encoder.check(plan.adata)
        logger.info(seen := context.loaded_encoder.seen(plan.adata, options.group, plan.donors))
        specs = specs if for_model else with_controls(specs, context)
    added = [*(single_sources(specs) if options.covariates else []), *along_labelled_samples(specs, labelled)]
    baseline = BASELINE
    if compared is not None:
        further, baseline = compared_specs(plan, [*specs, *added], compared, options.signature)
        added += further
    runs = [MethodRun.of(spec, context, for_model) for spec in [*specs, *added]]
    config = config_of(options, context, plan, specs, runs)

    with ExitStack() as held:
        store, jobs = None, options.jobs or (-1 if options.dask else 1)
        held.enter_context(on_device(options.device))
        if options.dask:
            held.enter_context(dask_cluster(options.dask))
        if folder is not None:
            held.enter_context(locked(folder))
            store = RunStore(folder, config, options.overwrite, options.input_paths())
        runs = run_folds([Trial(plan, run, store) for run in runs], jobs, keep_fitted=for_model)
        if options.encoder is not None:
            runs = noting_overlap(runs, context.loaded_encoder, seen)
        runs, overlaps = continued_weights_overlap(plan, runs, options.group)

        scores = scores_table(plan, runs, options.seed, _scoring(plan), baseline)
        ranked = ranked_runs(runs, scores)
        lines = {run.name: expected_line(plan, run) for run in ranked if plan.task.has_residuals}
        findings, acceleration = analyse(plan, ranked, scores, options, lines, options.seed)
        if options.covariates and ranked:
            # It qualifies the headline, so it comes next.
            findings[1:1] = clinical_gain(plan, ranked[0], runs, options.covariates, options.seed)
        if compared is not None:
            findings += comparisons(plan, ranked, compared, baseline, options.seed)
        if options.signature is not None:
            findings.append(among_random_sets(plan, context.signature_weights, options.seed))
        findings += overlaps
        if options.encoder is not None:
            findings.append(encoder_overlap(plan, runs, seen))
        if unread := context.unread_options():
            findings.append(UnreadOptions(unread))
        if any(run.spec.reads_genes for run in ranked):
            findings += thinning_in(plan)
        refit = None
        if ranked and ranked[0].spec.reads_genes:
            if plan.held_out:
                findings += failed_threshold(plan, ranked[0], plan.fold_names(), usual=None)
            audited, refit = audit_run(
                plan, ranked[0], audit, options.permutations, options.seed, store, jobs
            )
            findings += audited
        yield Evaluation(plan, runs, scores, config, findings, acceleration, refit, baseline)


def _check(plan: CVPlan, options: CrossValidationOptions, labelled: Sequence[int]) -> None:
    column_to_compare(plan, options)
    if options.jobs == 0:
        raise InputError("--jobs cannot be 0: give 1 or more, or -1 for every core.")
    if max(labelled, default=0) > (most := min(len(fold.train) for fold in plan.folds)):
        raise InputError(f"A fold has only {most} training samples: keep --labelled at or below that.")


def _scoring(plan: CVPlan) -> str:
    if plan.held_out:
        revealed = max(len(np.unique(plan.donors.codes[fold.revealed])) for fold in plan.folds)
        how = f" with {revealed} labels" if revealed else ""
        return f"mean over {plan.held_out}" + f" after adapting{how}" * plan.adapts
    return "mean over folds" if plan.task.scored_within_folds else "pooled"
