"""The report of a config's experiments: the paper's tables and figures, under both protocols."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bulkrna.evaluation.runner import OK
from bulkrna.paper.result import AUTHORS, PROTOCOL_NAMES, ExperimentResults
from bulkrna.paper.spec import Experiment
from bulkrna.report import figures
from bulkrna.report.evaluation import figures_of, report_of, settings_block
from bulkrna.report.maps import umaps
from bulkrna.report.page import Block, Report
from bulkrna.report.style import COLOURS, Chart, house_style, legend_beside, new_axes
from bulkrna.report.wording.overview import donors_note
from bulkrna.sections import Curve, Section
from bulkrna.tasks import Metric

NAIVE = "tabpfn"
_PROTOCOLS = {
    "paper": "The paper's protocol ignores donors.",
    "grouped": "The grouped protocol is the one to trust.",
    "both": "No samples are known to share a donor, so the paper's protocol is also the grouped one.",
}


def experiments_report(results: ExperimentResults) -> Report:
    """Return the report of the protocol to trust, with the experiments in place of its leaderboard."""
    blocks, shown = [], set()
    for experiment in results.experiments:
        blocks.append(_scores(results, experiment))
        for row in experiment.rows:
            if row.spec.name not in shown and not row.left_out:
                shown.add(row.spec.name)
                blocks += _sections_of(results, row.spec.name)
    twice = ["Every method was also scored on folds that ignore donors."] * (len(results.evaluations) > 1)
    main, owned = report_of(results.main, also_done=twice), tuple(f"{name}: " for name in shown)
    chapters = {"Experiments": [*blocks, *_naive(results), *_embedding(results)]} | {
        name: [block for block in blocks if not block.title.startswith(owned)]
        for name, blocks in main.chapters.items()
        if name != "Scores"
    }
    protocols = Block("The protocols", points=_protocols(results))
    chapters["Methods"] = [protocols, *chapters["Methods"][:-1], settings_block(results.config)]
    doubts = list(main.doubts)
    if results.scores[AUTHORS].any():
        quoted = (
            f"The authors' scores are quoted from their text, and come from other samples "
            f"({results.authors_data}), folds and weights. They are not scores on these data: compare the "
            "order of the methods with theirs, and not the numbers."
        )
        doubts.insert(0, quoted)
    title = f"The paper's experiments: predicting {results.cohort.target.name}"
    return replace(main, title=title, doubts=doubts, chapters=chapters)


def _protocols(results: ExperimentResults) -> list[str]:
    cohort = results.cohort
    notes = [f"{_PROTOCOLS[name]} {donors_note(each.cohort)}" for name, each in results.evaluations.items()]
    if cohort.held_out:
        notes.append(f"The experiments' scores are means over the values of {cohort.held_out!r}.")
    if (draw_size := results.main.config["draw_size"]) < cohort.adata.n_obs:
        notes.append(f"One TabPFN, or one draw of the training rows, holds at most {draw_size:,} samples.")
    return notes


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
def _bars(scores: pd.DataFrame, metric: Metric) -> Chart:
    methods, protocols = pd.Index(scores["method"].unique()), scores["Protocol"].unique()
    numbers = scores[["method", "Protocol", metric.key, f"{metric.key}_low", f"{metric.key}_high"]]
    figure, axes = new_axes(3.0, 0.7 + 0.17 * len(methods) * (len(protocols) + 0.5), numbers)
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
        return Block(first.title, text, long.iloc[order], folded=True)
    wide = pd.concat([table.add_suffix(f", {protocol}") for protocol, table in tables.items()], axis=1)
    drawn = {first.title: figures.lines(long, replace(first.curve, series="Protocol"))}
    return Block(first.title, text, wide.reset_index(), drawn, folded=True)


def _naive(results: ExperimentResults) -> list[Block]:
    drawn: dict[str, Chart] = {}
    for protocol, result in results.evaluations.items():
        if any(run.name == NAIVE and run.finished for run in result.runs):
            drawn |= figures_of(result, NAIVE, f" ({PROTOCOL_NAMES[protocol]})")
    return [Block("Naive TabPFN: predicted against actual", figures=drawn, folded=True)] if drawn else []


def _embedding(results: ExperimentResults) -> list[Block]:
    if results.embedding is None:
        return []
    target = pd.Series(
        results.cohort.task.colouring(results.cohort.target.y), name=results.cohort.target.name
    )
    drawn = umaps(results.embedding, target, results.main.config["seed"])
    return [
        Block(
            "The encoder's embeddings", "Does the target separate in them, or something else?", figures=drawn
        )
    ]
