"""What the report of an evaluation says, in order."""

from collections.abc import Sequence

import pandas as pd
import yaml

from bulkrna.cohort.scores import METRIC_NAMES, METRICS
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import OK
from bulkrna.evaluation.summary import REFERENCE, RESAMPLES, lead_metric
from bulkrna.report import figures
from bulkrna.report.page import Block, render_page
from bulkrna.report.umap import MOST_SAMPLES, umap_figures
from bulkrna.sections import Section

SIMULATED = "These data are simulated. The scores say nothing about any real cohort."


def report_blocks(result: Evaluation, further: Sequence[Block] = ()) -> list[Block]:
    """Return the report's parts, with their figures drawn."""
    scored = result.ranked[result.ranked["status"] == OK]
    blocks = [_held_out_groups(result)] if result.by_group is not None and len(scored) else []
    blocks.append(_leaderboard(result, scored))
    if REFERENCE in set(scored["method"]) and len(scored) > 1:
        blocks.append(_differences(result, scored))
    if len(scored):
        blocks.append(_predictions(result, scored))
    blocks += [*further, *map(section_block, result.sections)]
    return [*blocks, *_cohort(result), _settings(result)]


def render_report(result: Evaluation, blocks: list[Block]) -> str:
    warnings = [SIMULATED] if result.design.adata.uns.get("simulated") else []
    warnings += result.warnings
    if result.failed:
        warnings.append(f"No scores for {', '.join(result.failed)}: the leaderboard gives the reason.")
    return render_page(
        f"Predicting {result.design.target.column}", result.notes, blocks, warnings, result.verdict
    )


def section_block(section: Section) -> Block:
    drawn = (
        {section.title: figures.lines(section.table, section.curve)}
        if section.curve and section.table is not None
        else {}
    )
    return Block(section.title, section.text, section.table, drawn)


def _held_out_groups(result: Evaluation) -> Block:
    column, lead = result.design.held_out, METRIC_NAMES[lead_metric(result.design)]
    text = (
        f"Each {column} is predicted by a model that never saw it, and scored alone. Pooling them would "
        "mostly measure how the groups differ."
    )
    if result.design.target.task == "classification":
        text += " Scores cover the classes that a group has; one with a single class has none."
    return Block(f"{lead} with each {column} held out", text, result.group_table())


def _leaderboard(result: Evaluation, scored: pd.DataFrame) -> Block:
    design = result.design
    how = (
        f"Means over {design.held_out}" if design.held_out else "Scores of the pooled out-of-fold predictions"
    )
    if design.external:
        how = "Scores of the saved model on this cohort"
    text = f"{how}, with 95% intervals from {RESAMPLES:,} resamples of the donors."
    if "metadata_only" in set(scored["method"]):
        text += " metadata_only reads tissue, sex, study and batch and no gene: genes must beat it to matter."
    drawn = {
        METRIC_NAMES[metric]: figures.intervals(scored, metric, METRIC_NAMES[metric])
        for metric in METRICS[design.target.task][:2]
        if scored[metric].count() > 1
    }
    return Block("Leaderboard", text, result.leaderboard(), drawn)


def _differences(result: Evaluation, scored: pd.DataFrame) -> Block:
    lead = lead_metric(result.design)
    label = f"{'Fall' if lead == 'mae' else 'Gain'} in {METRIC_NAMES[lead]}"
    others = scored[scored["method"] != REFERENCE]
    verdict = pd.Series("no clear difference", others.index)
    verdict = verdict.mask(others["gain_low"] > 0, "better").mask(others["gain_high"] < 0, "worse")
    table = others[["method", "gain", "gain_low", "gain_high"]].assign(verdict=verdict)
    return Block(
        f"Paired differences from {REFERENCE}",
        "Both methods are scored on the same resampled donors, which is sharper than comparing intervals.",
        table.set_axis(["Method", label, "95% from", "to", f"Against {REFERENCE}"], axis=1),
        {label: figures.intervals(others, "gain", label, line_at=0)},
    )


def _predictions(result: Evaluation, scored: pd.DataFrame) -> Block:
    target, drawn = result.design.target, {}
    for name, weights in zip(scored["method"], scored["weights"], strict=True):
        rows = result.predictions[result.predictions["method"] == name]
        label = name if weights == "none" else f"{name} ({weights})"
        if target.task == "regression":
            drawn[label] = figures.predicted_against_actual(rows, target.column)
        else:
            drawn[f"{label}: confusion"] = figures.confusion(rows)
            if rows["truth"].nunique() > 1:
                drawn[f"{label}: ROC"] = figures.roc(rows)
            if len(scored) == 1:
                drawn[f"{label}: calibration"] = figures.calibration(rows)
    title = "Predicted against actual" if target.task == "regression" else "Predicted classes"
    text = "" if result.design.external else "Out-of-fold predictions, pooled over the folds."
    return Block(title, text, figures=drawn)


def _cohort(result: Evaluation) -> list[Block]:
    design = result.design
    drawn = umap_figures(
        design.adata, pd.Series(design.target.y, name=design.target.column), result.config["seed"]
    )
    which = f"{MOST_SAMPLES:,} random samples" if design.adata.n_obs > MOST_SAMPLES else "all samples"
    text = f"A UMAP of {which}, from at most 2,000 of their most variable genes. No method reads it."
    return [Block("The cohort", text, figures=drawn)] if drawn else []


def _settings(result: Evaluation) -> Block:
    listing = yaml.safe_dump(result.config, sort_keys=False, allow_unicode=True)
    return Block("Settings", "The resolved options, versions, and hashes of the weights.", listing=listing)
