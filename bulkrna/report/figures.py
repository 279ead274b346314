"""Figures of predictions and scores."""

import numpy as np
import pandas as pd

from bulkrna.report.style import COLOURS, GREY, Chart, house_style, legend_beside, new_axes
from bulkrna.sections import INTERVAL, Curve
from bulkrna.tasks import Drawing

_MOST_TICKS = 16


@house_style
def intervals(scores: pd.DataFrame, metric: str, label: str) -> Chart:
    """Draw each method's `metric` with its interval, from the columns `<metric>_low` and `<metric>_high`."""
    scores = scores.dropna(subset=metric)[["method", metric, f"{metric}_low", f"{metric}_high"]]
    figure, axes = new_axes(3.8, 0.4 + 0.27 * len(scores), scores)
    rows = np.arange(len(scores))
    axes.hlines(rows, scores[f"{metric}_low"], scores[f"{metric}_high"], linewidth=2, alpha=0.5)
    axes.plot(scores[metric], rows, "o")
    axes.set_yticks(rows, scores["method"])
    axes.set(xlabel=label, ylim=(len(scores) - 0.4, -0.6))
    return figure


@house_style
def drawn(drawing: Drawing) -> Chart:
    """Make one of a task's figures, with a legend beside it if its lines have labels."""
    figure, axes = new_axes(3.3, 3.3)
    if isinstance(numbers := drawing(axes), pd.DataFrame):
        figure.numbers = numbers
    handles, labels = axes.get_legend_handles_labels()
    if handles:
        legend_beside(axes, handles, labels)
    return figure


@house_style
def gene_effects(genes: pd.DataFrame, label: str) -> Chart:
    """Draw each gene's effect, with its spread over the folds."""
    figure, axes = new_axes(4, 0.6 + 0.2 * len(genes), genes)
    names = genes["symbol"].where(genes["symbol"] != "", genes["gene"])
    colours = np.where(genes["effect"] > 0, COLOURS[1], COLOURS[0])
    axes.barh(range(len(genes)), genes["effect"], xerr=genes["effect_sd"], color=colours, ecolor=GREY)
    axes.set_yticks(range(len(genes)), names + ", " + genes["direction"] if "class" in genes else names)
    axes.set(xlabel=label, ylim=(len(genes) - 0.4, -0.6))
    return figure


@house_style
def lines(table: pd.DataFrame, curve: Curve) -> Chart:
    figure, axes = new_axes(4.6, 3, table)
    series = dict(list(table.groupby(curve.series, sort=False))) if curve.series else {"": table}
    curves = []
    for rows in (rows.sort_values(curve.x) for rows in series.values()):
        curves += axes.plot(rows[curve.x], rows[curve.y], "o-", markersize=4)
        if set(INTERVAL) <= set(table):
            low, high = rows[list(INTERVAL)].to_numpy(float).T
            axes.vlines(rows[curve.x], low, high, color=curves[-1].get_color(), linewidth=3, alpha=0.3)
    if curve.series:
        legend_beside(axes, curves, list(series))
    if curve.log_x:
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(ticks := table[curve.x].unique()) <= _MOST_TICKS:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlabel=curve.x, ylabel=curve.y)
    return figure
