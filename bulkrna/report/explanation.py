"""The page that shows why a model answered as it did."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bulkrna.report.page import Block, Report
from bulkrna.report.style import COLOURS, GREY, Chart, house_style, new_axes
from bulkrna.report.wording.genes import output_name

if TYPE_CHECKING:
    from bulkrna.predictor.model import Model

_MOST_SAMPLES = 12
_MOST_ROWS = 15


def explanation_report(model: "Model", genes: pd.DataFrame, sets: pd.DataFrame | None) -> Report:
    """Draw what `Model.explain` gave for genes and for sets: all samples at once, then some one by one."""
    label = f"Contribution to {output_name(model.card, 'class' in genes)}"
    totals = genes.groupby("sample", sort=False)["contribution"].sum().sort_values()
    spaced = np.unique(np.linspace(0, len(totals) - 1, _MOST_SAMPLES).round().astype(int))
    each = {
        f"Sample {name}": _waterfall(rows, output_name(model.card, rows.iloc[0].get("class", False)))
        for name in totals.index[spaced]
        for rows in [genes[genes["sample"] == name]]
    }
    text = (
        "A gene's contribution is how much the answer changes when that gene alone is put back to its "
        "typical level. With a typical sample's answer and the rest, the bars add up to the sample's."
    )
    if len(spaced) < len(totals):
        text += f" These are {len(spaced)} of the {len(totals)} samples, from the lowest to the highest."
    dots = "Each dot is a sample: orange where the expression is high, and blue where it is low."
    blocks = [Block("Sample by sample", text, figures=each)]
    if sets is not None:
        text = f"{dots} Sets share genes, so their contributions do not add up."
        blocks.append(Block("Gene sets", text, figures={"Gene sets": _dots(sets, "gene_set", label)}))
    return Report(
        f"Why these predictions of {model.card.target}",
        f"{len(totals)} samples, predicted by {model.card.method}",
        "The model was trained on simulated data." * model.card.simulated,
        answer=["These genes drive the predictions. They need not cause the phenotype.", dots],
        figures={"The strongest genes, across the samples": _dots(genes, "gene", label)},
        chapters={"Explanations": blocks, "The model": [Block("What was used", str(model))]},
    )


@house_style
def _waterfall(rows: pd.DataFrame, label: str) -> Chart:
    figure, axes = new_axes(3.6, 0.7 + 0.2 * len(rows))
    axes.use_sticky_edges = False
    step_m = rows["contribution"].to_numpy(float)
    end_m, place_m = step_m.cumsum(), np.arange(len(rows))
    colours = np.where(rows["level"] == "", GREY, np.where(step_m > 0, COLOURS[1], COLOURS[0]))
    axes.barh(place_m[1:], step_m[1:], left=end_m[:-1], color=colours[1:])
    axes.plot([end_m[0], end_m[-1]], [0, len(rows)], "o", color="black", markersize=4)
    axes.vlines(end_m, place_m, place_m + 1, color=GREY, linewidth=0.6)
    names = (rows["gene"] + " " + rows["level"]).str.strip()
    axes.set_yticks([*place_m, len(rows)], [*names, f"this sample: {end_m[-1]:.3g}"])
    axes.set(xlabel=label[0].upper() + label[1:], ylim=(len(rows) + 0.6, -0.6))
    return figure


@house_style
def _dots(explained: pd.DataFrame, unit: str, label: str) -> Chart:
    rows = explained[explained["level"] != ""]
    strongest = rows["contribution"].abs().groupby(rows[unit]).sum().nlargest(_MOST_ROWS).index
    rows = rows[rows[unit].isin(strongest)]
    figure, axes = new_axes(4.6, 0.7 + 0.25 * len(strongest))
    height_m = strongest.get_indexer(rows[unit]) + np.random.default_rng(0).uniform(-0.25, 0.25, len(rows))
    colours = np.where(rows["level"] == "high", COLOURS[1], COLOURS[0])
    axes.scatter(rows["contribution"], height_m, s=8, c=colours, alpha=0.7, rasterized=len(rows) > 2000)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.set_yticks(range(len(strongest)), strongest)
    axes.set(xlabel=label, ylim=(len(strongest) - 0.4, -0.6))
    return figure
