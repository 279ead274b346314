"""The report of a config's experiments: the paper's tables and figures, under both protocols."""

from dataclasses import replace

import numpy as np
import pandas as pd
import yaml
from matplotlib.figure import Figure

from bulkrna.evaluation.runner import OK
from bulkrna.paper.result import AUTHORS, PROTOCOL_NAMES, ExperimentResults
from bulkrna.paper.spec import Experiment
from bulkrna.report import figures
from bulkrna.report.evaluation import SIMULATED, section_block
from bulkrna.report.page import Block, render_page
from bulkrna.report.style import COLOURS, house_style, legend_beside, new_axes
from bulkrna.report.umap import umap_figures
from bulkrna.sections import Curve, Section
from bulkrna.tasks import Metric

NAIVE = "tabpfn"
_PROTOCOLS = {
    "paper": "The paper's protocol ignores donors.",
    "grouped": "The grouped protocol is the one to trust.",
    "both": "No samples are known to share a donor, so the paper's protocol is also the grouped one.",
}


def experiment_blocks(results: ExperimentResults) -> list[Block]:
    """Return the report's parts, with their figures drawn."""
    blocks, shown = [], set()
    for experiment in results.experiments:
        blocks.append(_scores(results, experiment))
        for row in experiment.rows:
            if row.spec.name not in shown and not row.left_out:
                shown.add(row.spec.name)
                blocks += _sections_of(results, row.spec.name)
    owned = tuple(f"{name}: " for name in shown)
    of_the_run = [section for section in results.main.sections if not section.title.startswith(owned)]
    listing = yaml.safe_dump(results.config, sort_keys=False, allow_unicode=True)
    settings = Block("Settings", "The options, versions, and hashes of the weights.", listing=listing)
    return [*blocks, *_naive(results), *_embedding(results), *map(section_block, of_the_run), settings]


def render_experiments(results: ExperimentResults, blocks: list[Block]) -> str:
    cohort, main = results.cohort, results.main
    warnings = [SIMULATED] if cohort.adata.uns.get("simulated") else []
    if results.scores[AUTHORS].any():
        warnings.append(
            f"The authors' scores are quoted from their text, and come from other samples "
            f"({results.authors_data}), folds and weights. They are not scores on these data: compare the "
            "order of the methods with theirs, and not the numbers."
        )
    if results.failed:
        warnings.append(f"No scores for {', '.join(results.failed)}: the tables give the reason.")
    # The first two notes of a cohort describe its data and its grouping.
    notes = [main.notes[0]]
    notes += [f"{_PROTOCOLS[name]} {result.notes[1]}" for name, result in results.evaluations.items()]
    if cohort.held_out:
        notes.append(f"The experiments' scores are means over the values of {cohort.held_out!r}.")
    if (draw_size := main.config["draw_size"]) < cohort.adata.n_obs:
        notes.append(f"One TabPFN, or one draw of the training rows, holds at most {draw_size:,} samples.")
    notes += [*main.notes[2:], *main.verdict]
    title = f"The paper's experiments: predicting {cohort.target.name}"
    return render_page(title, notes, blocks, [*warnings, *main.warnings])


def _scores(results: ExperimentResults, experiment: Experiment) -> Block:
    scores = {PROTOCOL_NAMES[name]: results.scores_in(experiment, name) for name in results.evaluations}
    rows = pd.concat(scores, names=["Protocol"]).reset_index("Protocol")
    rows, drawn = rows[rows["status"] == OK], {}
    for metric in results.cohort.task.metrics if len(rows) else ():
        label = metric.label
        if rows["genes"].notna().all():
            points = pd.DataFrame({"Genes": rows["genes"].astype(int), label: rows[metric.key]})
            points["Line"] = rows["method"] + ", " + rows["Protocol"]
            drawn[label] = figures.lines(points, Curve("Genes", label, "Line", log_x=True))
        else:
            naive = "; the dashed line is naive TabPFN" if NAIVE in set(rows["method"]) else ""
            drawn[f"{label} on these data, with 95% intervals{naive}"] = _bars(rows, metric)
    return Block(experiment.title, experiment.text, results.table(experiment), drawn)


@house_style
def _bars(scores: pd.DataFrame, metric: Metric) -> Figure:
    methods, protocols = pd.Index(scores["method"].unique()), scores["Protocol"].unique()
    figure, axes = new_axes(3.0, 0.7 + 0.17 * len(methods) * (len(protocols) + 0.5))
    height, bars = 0.8 / len(protocols), []
    for index, protocol in enumerate(protocols):
        rows = scores[scores["Protocol"] == protocol]
        places = methods.get_indexer(rows["method"]) + (index + 0.5) * height - 0.4
        bars.append(axes.barh(places, rows[metric.key], height, color=COLOURS[index], alpha=0.7))
        axes.hlines(
            places, rows[f"{metric.key}_low"], rows[f"{metric.key}_high"], color="black", linewidth=0.8
        )
        for naive in rows.loc[rows["method"] == NAIVE, metric.key]:
            axes.axvline(naive, color=COLOURS[index], linestyle="--", linewidth=1)
    axes.set_yticks(np.arange(len(methods)), methods)
    axes.set(xlabel=metric.label, ylim=(len(methods) - 0.4, -0.6))
    if scores[f"{metric.key}_low"].min() < -1:  # or one wild method would flatten the rest
        axes.set_xlim(-1, 1)
    legend_beside(axes, bars, list(protocols))
    return figure


def _sections_of(results: ExperimentResults, method: str) -> list[Block]:
    """Join the tables that a method adds under each protocol."""
    by_title: dict[str, dict[str, Section]] = {}
    for protocol, result in results.evaluations.items():
        for section in result.sections:
            if section.title.startswith(f"{method}: "):
                by_title.setdefault(section.title, {})[PROTOCOL_NAMES[protocol]] = section
    return [_side_by_side(sections) for sections in by_title.values()]


def _side_by_side(sections: dict[str, Section]) -> Block:
    first = next(iter(sections.values()))
    text = first.text
    if any(section.text != text for section in sections.values()):
        text = " ".join(f"{protocol.capitalize()}: {section.text}" for protocol, section in sections.items())
    if first.table is None:
        return Block(first.title, text)
    key = first.table.columns[0]
    tables = {name: each.table.set_index(key) for name, each in sections.items() if each.table is not None}
    long = pd.concat(tables, names=["Protocol"]).swaplevel().reset_index()
    if first.curve is None:
        # Rows about the same thing go together, even if only one protocol has some of them.
        place = long.groupby("Protocol").cumcount() / (long.groupby("Protocol")[key].transform("size") - 1)
        order = np.lexsort([long[key].astype(str), place.groupby(long[key]).transform("mean")])
        return Block(first.title, text, long.iloc[order])
    wide = pd.concat([table.add_suffix(f", {protocol}") for protocol, table in tables.items()], axis=1)
    drawn = {first.title: figures.lines(long, replace(first.curve, series="Protocol"))}
    return Block(first.title, text, wide.reset_index(), drawn)


def _naive(results: ExperimentResults) -> list[Block]:
    target, drawn = results.cohort.target, {}
    for protocol, result in results.evaluations.items():
        for run in (run for run in result.runs if run.name == NAIVE and run.finished):
            drawings = target.task.figures(target.name, target.y[run.scored.index], run.scored)
            for caption, drawing in drawings.items():
                drawn[f"{NAIVE} ({run.weights}), {PROTOCOL_NAMES[protocol]}: {caption}"] = figures.drawn(
                    drawing
                )
    return [Block("Naive TabPFN: predicted against actual", figures=drawn)] if drawn else []


def _embedding(results: ExperimentResults) -> list[Block]:
    if results.embedding is None:
        return []
    target = pd.Series(
        results.cohort.task.colouring(results.cohort.target.y), name=results.cohort.target.name
    )
    drawn = umap_figures(results.embedding, target, results.main.config["seed"])
    return [
        Block(
            "The encoder's embeddings", "Does the target separate in them, or something else?", figures=drawn
        )
    ]
