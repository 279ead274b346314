"""What the report of an evaluation says, in order."""

from collections.abc import Sequence

import pandas as pd
import yaml
from matplotlib.figure import Figure

from bulkrna.report import figures
from bulkrna.report.page import Block, render_page
from bulkrna.report.terminal import group_table
from bulkrna.report.umap import MOST_SAMPLES, umap_figures
from bulkrna.report.wording.base import Evaluation
from bulkrna.sections import Section

SIMULATED = "These data are simulated. The scores say nothing about any real cohort."


def report_blocks(result: Evaluation, further: Sequence[Block] = ()) -> list[Block]:
    """Return the report's parts, with their figures drawn."""
    scored = result.ranked[result.ranked["status"] == "ok"]
    blocks = [] if result.by_group is None else [_held_out_groups(result, result.by_group)]
    blocks.append(_leaderboard(result, scored))
    if "gain" in scored and len(scored) > 1:
        blocks.append(_differences(result, scored))
    if len(scored):
        blocks.append(_predictions(result, scored))
    blocks += [*further, *map(section_block, result.sections)]
    return [*blocks, *_cohort(result), _settings(result)]


def render_report(result: Evaluation, blocks: list[Block], notes: Sequence[str] = ()) -> str:
    warnings = [SIMULATED] if result.cohort.adata.uns.get("simulated") else []
    warnings += result.warnings
    if result.failed:
        warnings.append(f"No scores for {', '.join(result.failed)}: the leaderboard gives the reason.")
    return render_page(
        f"Predicting {result.cohort.target.name}", [*result.notes, *notes], blocks, warnings, result.verdict
    )


def section_block(section: Section) -> Block:
    drawn = (
        {section.title: figures.lines(section.table, section.curve)}
        if section.curve and section.table is not None
        else {}
    )
    return Block(section.title, section.text, section.table, drawn)


def _held_out_groups(result: Evaluation, by_group: pd.DataFrame) -> Block:
    column, lead = result.cohort.held_out, result.cohort.lead_metric.label
    text = (
        f"Each {column} is predicted by a model that never saw it, and scored alone. Pooling them would "
        "mostly measure how the groups differ. One whose samples share one label has no score."
    )
    return Block(f"{lead} with each {column} held out", text, group_table(result, by_group))


def _leaderboard(result: Evaluation, scored: pd.DataFrame) -> Block:
    cohort = result.cohort
    how = (
        "Scores of the out-of-fold predictions"
        if cohort.cross_validated
        else "Scores of the saved model here"
    )
    text = f"{how}, with 95% intervals from resampling the donors."
    if cohort.cross_validated and cohort.task.scored_within_folds:
        text += " Each is a mean over the folds, since predictions of different folds are not comparable."
    if cohort.held_out:
        text = (
            f"Means over {cohort.held_out}. Intervals allow for who was "
            f"sampled and for how the groups differ; "
            "with fewer than five groups, they span all of their scores."
        )
    if "metadata_only" in set(scored["method"]):
        text += " metadata_only reads tissue, sex, study and batch and no gene: genes must beat it to matter."
    drawn = {
        metric.label: figures.intervals(scored, metric.key, metric.label)
        for metric in cohort.task.metrics[:2]
        if scored[metric.key].count() > 1
    }
    return Block("Leaderboard", text, result.leaderboard(), drawn)


def _differences(result: Evaluation, scored: pd.DataFrame) -> Block:
    lead = result.cohort.lead_metric
    label = f"{'Gain' if lead.direction > 0 else 'Fall'} in {lead.label}"
    others = scored[scored["method"] != result.baseline]
    verdict = pd.Series("no clear difference", others.index)
    verdict = verdict.mask(others["gain_low"] > 0, "better").mask(others["gain_high"] < 0, "worse")
    table = others[["method", "gain", "gain_low", "gain_high"]].assign(verdict=verdict)
    return Block(
        f"Paired differences from {result.baseline}",
        "Both methods are scored on the same resampled donors, which is sharper than comparing intervals.",
        table.set_axis(["Method", label, "95% from", "to", f"Against {result.baseline}"], axis=1),
        {label: figures.intervals(others, "gain", label, line_at=0)},
    )


def _predictions(result: Evaluation, scored: pd.DataFrame) -> Block:
    target = result.cohort.target
    drawn: dict[str, Figure] = {}
    for run in map(result.run_of, scored["method"]):
        label = run.name if run.weights == "none" else f"{run.name} ({run.weights})"
        drawings = target.task.figures(
            target.name, target.y[run.scored.index], result.cohort.with_donors(run.scored)
        )
        drawn |= {f"{label}: {caption}": figures.drawn(drawing) for caption, drawing in drawings.items()}
    text = "Out-of-fold predictions, pooled over the folds." if result.cohort.cross_validated else ""
    return Block("Predictions", text, figures=drawn)


def _cohort(result: Evaluation) -> list[Block]:
    cohort = result.cohort
    drawn = umap_figures(
        cohort.adata,
        pd.Series(cohort.task.colouring(cohort.target.y), name=cohort.target.name),
        result.config["seed"],
    )
    which = f"{MOST_SAMPLES:,} random samples" if cohort.adata.n_obs > MOST_SAMPLES else "all samples"
    text = f"A UMAP of {which}, from at most 2,000 of their most variable genes. No method reads it."
    return [Block("The cohort", text, figures=drawn)] if drawn else []


def _settings(result: Evaluation) -> Block:
    listing = yaml.safe_dump(result.config, sort_keys=False, allow_unicode=True)
    return Block("Settings", "The resolved options, versions, and hashes of the weights.", listing=listing)
