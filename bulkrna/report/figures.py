"""Figures of predictions and scores."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import confusion_matrix, roc_curve

from bulkrna.report.style import COLOURS, GREY, house_style, legend_beside, new_axes
from bulkrna.sections import Curve

_MOST_CLASSES_ANNOTATED = 12
_MOST_TICKS = 16


@house_style
def intervals(scores: pd.DataFrame, metric: str, label: str, line_at: float | None = None) -> Figure:
    """Draw each method's `metric` with its interval, from the columns `<metric>_low` and `<metric>_high`."""
    scores = scores.dropna(subset=metric)
    figure, axes = new_axes(3.8, 0.6 + 0.27 * len(scores))
    rows = np.arange(len(scores))
    axes.hlines(rows, scores[f"{metric}_low"], scores[f"{metric}_high"], linewidth=2, alpha=0.5)
    axes.plot(scores[metric], rows, "o")
    if line_at is not None:
        axes.axvline(line_at, color=GREY, linestyle="--", linewidth=1)
    axes.set_yticks(rows, scores["method"])
    axes.set(xlabel=label, ylim=(len(scores) - 0.4, -0.6))
    return figure


@house_style
def predicted_against_actual(predictions: pd.DataFrame, target: str) -> Figure:
    figure, axes = new_axes(2.9, 2.9)
    truth, guess = predictions["truth"].to_numpy(float), predictions["prediction"].to_numpy(float)
    axes.scatter(truth, guess, s=9, linewidths=0, alpha=np.clip(300 / len(truth), 0.08, 0.7), rasterized=True)
    ends = [min(truth.min(), guess.min()), max(truth.max(), guess.max())]
    axes.plot(ends, ends, color=GREY, linewidth=1)
    axes.set(xlabel=f"Actual {target}", ylabel=f"Predicted {target}", aspect="equal")
    return figure


@house_style
def confusion(predictions: pd.DataFrame) -> Figure:
    """Draw counts of actual against predicted classes, shaded by each row's share."""
    classes = np.unique(predictions[["truth", "prediction"]].to_numpy(str))
    count_cc = confusion_matrix(predictions["truth"], predictions["prediction"], labels=classes)
    share_cc = count_cc / count_cc.sum(axis=1, keepdims=True).clip(min=1)
    figure, axes = new_axes(2.8, 2.8)
    axes.imshow(share_cc, cmap="Blues", vmin=0, vmax=1)
    if len(classes) <= _MOST_CLASSES_ANNOTATED:
        for (row, column), count in np.ndenumerate(count_cc):
            colour = "white" if share_cc[row, column] > 0.55 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(classes)), classes, rotation=40, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted", ylabel="Actual")
    return figure


@house_style
def roc(predictions: pd.DataFrame) -> Figure:
    """Draw each class against the rest."""
    figure, axes = new_axes(2.8, 2.8)
    classes = np.unique(predictions["truth"].to_numpy(str))
    curves = [roc_curve(predictions["truth"] == name, predictions[f"p_{name}"])[:2] for name in classes]
    legend_beside(axes, [axes.plot(*curve, linewidth=1.4)[0] for curve in curves], list(classes))
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    axes.set(xlabel="False positive rate", ylabel="True positive rate", aspect="equal")
    return figure


@house_style
def calibration(predictions: pd.DataFrame) -> Figure:
    """Draw how often a class is true against the probability it was given, over all classes."""
    figure, axes = new_axes(2.8, 2.8)
    p_nc = predictions.filter(regex="^p_")
    true_nc = ("p_" + predictions["truth"]).to_numpy(str)[:, None] == p_nc.columns.to_numpy(str)
    pairs = pd.DataFrame({"p": p_nc.to_numpy().ravel(), "true": true_nc.ravel()})
    bins = pairs.groupby((pairs["p"] * 8).clip(upper=7).astype(int))
    mean = bins.mean()
    error = np.sqrt(mean["p"] * (1 - mean["p"]) / bins.size())
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    axes.errorbar(mean["p"], mean["true"], 1.96 * error, fmt="o-", markersize=4, elinewidth=0.8)
    axes.set(xlabel="Predicted probability", ylabel="Share that is true", aspect="equal", ylim=(-0.05, 1.05))
    return figure


@house_style
def gene_effects(genes: pd.DataFrame, label: str) -> Figure:
    """Draw each gene's effect, with its spread over the folds."""
    figure, axes = new_axes(4, 0.6 + 0.2 * len(genes))
    names = genes["symbol"].where(genes["symbol"] != "", genes["gene"])
    colours = np.where(genes["effect"] > 0, COLOURS[1], COLOURS[0])
    axes.barh(range(len(genes)), genes["effect"], xerr=genes["effect_sd"], color=colours, ecolor=GREY)
    axes.set_yticks(range(len(genes)), names + " (" + genes["class"] + ")" if "class" in genes else names)
    axes.set(xlabel=label, ylim=(len(genes) - 0.4, -0.6))
    return figure


@house_style
def lines(table: pd.DataFrame, curve: Curve) -> Figure:
    figure, axes = new_axes(4.6, 3)
    table = table.sort_values(curve.x, kind="stable")
    series = dict(list(table.groupby(curve.series, sort=False))) if curve.series else {"": table}
    drawn = [axes.plot(rows[curve.x], rows[curve.y], "o-", markersize=4)[0] for rows in series.values()]
    if curve.series:
        legend_beside(axes, drawn, list(series))
    if curve.log_x:
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(ticks := table[curve.x].unique()) <= _MOST_TICKS:
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.set(xlabel=curve.x, ylabel=curve.y)
    return figure
