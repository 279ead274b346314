"""What the report of an evaluation says, in order."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import yaml

from bulkrna.findings import Diagnostic
from bulkrna.report import figures
from bulkrna.report.cohort_table import cohort_table
from bulkrna.report.diagnostic_figures import diagnostic_figures
from bulkrna.report.first_screen import key_numbers
from bulkrna.report.maps import MOST_SAMPLES, N_GENES, component_maps
from bulkrna.report.methods import as_markdown, methods_paragraph
from bulkrna.report.page import Block, Report
from bulkrna.report.style import Chart
from bulkrna.report.terminal import group_table
from bulkrna.report.tripod import checklist
from bulkrna.report.wording.base import Evaluation
from bulkrna.report.wording.overview import cohort_note
from bulkrna.sections import INTERVAL, Section

SIMULATED = "These data are simulated. The scores say nothing about any real cohort."
_AUDIT, _FURTHER = "Audit", "Further results"
_CHAPTERS = ("Scores", "Predictions", "Model", _AUDIT, _FURTHER, "Cohort", "Methods")
_MOST_ROWS_UNFOLDED = 11


def report_of(result: Evaluation, of_model: Sequence[Block] = (), also_done: Sequence[str] = ()) -> Report:
    """Lay out an evaluation, with its figures drawn.

    Args:
        of_model: The chapter on a model that was fitted and saved.
        also_done: Further sentences for the methods.
    """
    cohort, words, best = result.cohort, result.wording, result.best
    drawn = [] if best is None else list(figures_of(result, best).items())
    chapters: dict[str, list[Block]] = {name: [] for name in _CHAPTERS}
    chapters["Scores"] += _scores(result)
    chapters["Model"] += of_model
    if diagnostic := result.finding(Diagnostic):
        drawn += diagnostic_figures(diagnostic).items()
    if drawn[1:]:
        chapters["Predictions"].append(Block(f"The predictions of {best}", figures=dict(drawn[1:])))
    if words.passed:
        chapters[_AUDIT].append(Block("What else was checked", points=words.passed))
    for section in words.sections:
        chapter, _, title = section.title.partition(": ")
        if chapter not in chapters or not title:
            chapter, title = _FURTHER, section.title
        else:
            title = title[0].upper() + title[1:]
        chapters[chapter].append(section_block(section, title, folded=chapter == _AUDIT))

    table, paragraph = cohort_table(result), methods_paragraph(result, bool(of_model), also_done)
    items = checklist(result, bool(of_model))
    chapters["Cohort"] += [*_maps(result), Block("Who is in it", table=table, folded=True)]
    chapters["Methods"] += [
        Block(
            "What this run did",
            paragraph,
            points=[note for note in words.notes if note != cohort_note(cohort)],
        ),
        Block("TRIPOD+AI items", "What is answered here, and what is left to you.", items, folded=True),
        settings_block(result.config),
    ]
    title, doubts = f"Predicting {cohort.target.name}", words.doubts
    if result.failed:
        doubts = [f"No scores for {', '.join(result.failed)}: the leaderboard gives the reason.", *doubts]
    if result.config.get("audit") is False:
        doubts.append("The audit was turned off, so nothing was checked for confounding or in another lab.")
    return Report(
        title if cohort.cross_validated else f"{title} in a new cohort",
        _subtitle(cohort),
        SIMULATED if cohort.adata.uns.get("simulated") else "",
        [] if best is None else key_numbers(result, best),
        words.answer or ["No method that reads genes was scored."],
        doubts,
        dict(drawn[:1]),
        chapters,
        as_markdown(title, paragraph, items),
        table,
    )


def figures_of(result: Evaluation, method: str, remark: str = "") -> dict[str, Chart]:
    """Draw the task's figures of one method, the main one first."""
    cohort, run = result.cohort, result.run_of(method)
    label = method if run.weights == "none" else f"{method} ({run.weights})"
    whom = f"pooled over the held-out values of {cohort.held_out}" if cohort.held_out else "out of fold"
    whom = whom if cohort.cross_validated else "in this cohort"
    truth, scored = cohort.target.y[run.scored.index], cohort.with_donors_and_folds(run.scored)
    return {
        f"{caption[0].upper()}{caption[1:]}: {label}, {whom}{remark}": figures.drawn(drawing)
        for caption, drawing in cohort.task.figures(cohort.target.name, truth, scored).items()
    }


def section_block(section: Section, title: str = "", folded: bool = False) -> Block:
    """Lay out a section. One that has a long table and no chart is folded away."""
    title, table = title or section.title, section.table
    if section.curve and table is not None:
        return Block(title, section.text, table, {title: figures.lines(table, section.curve)})
    return Block(
        title, section.text, table, folded=folded or (table is not None and len(table) > _MOST_ROWS_UNFOLDED)
    )


def settings_block(config: Mapping[str, Any]) -> Block:
    listing = yaml.safe_dump(config, sort_keys=False, allow_unicode=True)
    return Block(
        "Settings", "The options, versions, and hashes of the weights.", listing=listing, folded=True
    )


def _subtitle(cohort: Any) -> str:
    adata, kind = cohort.adata, cohort.task.summary(cohort.target.y)
    donors = f"of {cohort.donors.count:,} donors" if cohort.donors.known else "whose donors are unknown"
    return (
        f"{kind[0].upper()}{kind[1:]}. {adata.n_obs:,} samples {donors}, and {adata.n_vars:,} genes read as "
        f"{adata.uns['unit']}."
    )


def _scores(result: Evaluation) -> list[Block]:
    scored = result.ranked[result.ranked["status"] == "ok"]
    blocks = [] if result.by_group is None else [_held_out_groups(result, result.by_group)]
    blocks.append(_leaderboard(result, scored))
    return [*blocks, _differences(result, scored)] if "gain" in scored and len(scored) > 1 else blocks


def _held_out_groups(result: Evaluation, by_group: pd.DataFrame) -> Block:
    column, lead = result.cohort.held_out, result.cohort.lead_metric.label
    text = (
        f"Each {column} is predicted by a model that never saw it, and scored alone. Pooling them would "
        "mostly measure how the groups differ. One whose samples share one label has no score."
    )
    return Block(f"{lead} with each {column} held out", text, group_table(result, by_group))


def _leaderboard(result: Evaluation, scored: pd.DataFrame) -> Block:
    cohort, lead = result.cohort, result.cohort.lead_metric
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
            f"Means over {cohort.held_out}. Intervals allow for who was sampled and for how the groups "
            "differ; with fewer than five groups, they span all of their scores."
        )
    if "metadata_only" in set(scored["method"]):
        text += " metadata_only reads tissue, sex, study and batch and no gene: genes must beat it to matter."
    drawn = {}
    if scored[lead.key].count() > 1:
        drawn[f"{lead.label} by method, with 95% intervals"] = figures.intervals(scored, lead.key, lead.label)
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
        table.set_axis(["Method", label, *INTERVAL, f"Against {result.baseline}"], axis=1),
        folded=True,
    )


def _maps(result: Evaluation) -> list[Block]:
    cohort = result.cohort
    target = pd.Series(cohort.task.colouring(cohort.target.y), name=cohort.target.name)
    drawn = component_maps(cohort.adata, target, result.config["seed"])
    which = f"{MOST_SAMPLES:,} random samples" if cohort.adata.n_obs > MOST_SAMPLES else "all samples"
    text = f"Two principal components of {which}, from at most {N_GENES:,} of their most variable genes."
    return [Block("What the samples cluster by", text, figures=drawn)] if drawn else []
