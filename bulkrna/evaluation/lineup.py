"""One target's methods: building them before the folds run, and scoring them afterwards."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from bulkrna.evaluation.acceleration import expected_line
from bulkrna.evaluation.analyses import analyse, ranked_runs
from bulkrna.evaluation.calls import failed_threshold
from bulkrna.evaluation.clinical import clinical_gain, single_sources
from bulkrna.evaluation.comparisons import compared_specs, comparisons
from bulkrna.evaluation.encoder_controls import (
    continued_weights_overlap,
    encoder_overlap,
    noting_overlap,
    with_controls,
)
from bulkrna.evaluation.learning_curve import doubled_samples
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.random_sets import among_random_sets
from bulkrna.evaluation.record import config_of
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.summary import scores_table
from bulkrna.evaluation.thinning import thinning_in
from bulkrna.findings import BASELINE, UnreadOptions
from bulkrna.methods.context import MethodContext
from bulkrna.methods.spec import MethodSpec, along_labelled_samples
from bulkrna.options import ComparisonOptions, CrossValidationOptions
from bulkrna.report.wording import plan_notes

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lineup:
    """One target's methods, ready to run. `seen` is what any encoder knows of the samples."""

    plan: CVPlan
    context: MethodContext
    runs: list[MethodRun]
    config: dict[str, Any]
    compared: ComparisonOptions | None
    baseline: str
    seen: Any


def set_up(
    plan: CVPlan,
    specs: Sequence[MethodSpec],
    options: CrossValidationOptions,
    labelled: Sequence[int],
    compared: ComparisonOptions | None,
    folder: Path | None,
    for_model: bool,
) -> Lineup:
    context, seen = MethodContext(plan.task, options, folder), None
    context.check(plan.adata, plan.hidden)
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
    return Lineup(
        plan, context, runs, config_of(options, context, plan, specs, runs), compared, baseline, seen
    )


def scored(lineup: Lineup, runs: list[MethodRun], config: dict[str, Any]) -> Evaluation:
    plan, context, options = lineup.plan, lineup.context, cast(CrossValidationOptions, lineup.plan.options)
    if options.encoder is not None:
        runs = noting_overlap(runs, context.loaded_encoder, lineup.seen)
    runs, overlaps = continued_weights_overlap(plan, runs, options.group)

    scores = scores_table(plan, runs, options.seed, _scoring(plan), lineup.baseline)
    ranked = ranked_runs(runs, scores)
    lines = {run.name: expected_line(plan, run) for run in ranked if plan.task.has_residuals}
    findings, acceleration = analyse(plan, ranked, scores, options, lines, options.seed)
    if options.covariates and ranked:
        # It qualifies the headline, so it comes next.
        findings[1:1] = clinical_gain(plan, ranked[0], runs, options.covariates, options.seed)
    if lineup.compared is not None:
        findings += comparisons(plan, ranked, lineup.compared, lineup.baseline, options.seed)
    if options.signature is not None:
        findings.append(among_random_sets(plan, context.signature_weights, options.seed))
    findings += [*doubled_samples(plan, runs, ranked, options.seed), *overlaps]
    if options.encoder is not None:
        findings.append(encoder_overlap(plan, runs, lineup.seen))
    if unread := context.unread_options():
        findings.append(UnreadOptions(unread))
    if any(run.spec.reads_genes for run in ranked):
        findings += thinning_in(plan)
    if ranked and ranked[0].spec.reads_genes and plan.held_out:
        findings += failed_threshold(plan, ranked[0], plan.fold_names(), usual=None)
    result = Evaluation(plan, runs, scores, config, findings, acceleration, None, lineup.baseline)
    for note in result.notes[len(plan_notes(plan)) :]:  # the plan's own were shown before the work
        logger.info(note)
    return result


def _scoring(plan: CVPlan) -> str:
    if plan.held_out:
        revealed = max(len(np.unique(plan.donors.codes[fold.revealed])) for fold in plan.folds)
        how = f" with {revealed} labels" if revealed else ""
        return f"mean over {plan.held_out}" + f" after adapting{how}" * plan.adapts
    return "mean over folds" if plan.task.scored_within_folds else "pooled"
