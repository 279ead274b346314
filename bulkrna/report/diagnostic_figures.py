"""The calibration plot and the decision curve."""

import pandas as pd

from bulkrna.findings import Diagnostic
from bulkrna.report.style import GREY, Chart, house_style, legend_beside, new_axes


def diagnostic_figures(found: Diagnostic) -> dict[str, Chart]:
    where = "" if found.prevalence is None else f", at a prevalence of {100 * found.prevalence:g}%"
    rivals = "Dashed: acting on everyone. Zero: acting on nobody"
    return {
        f"Calibration: {found.method}, with 95% intervals": _calibration(found.bins),
        f"Decision curve: {found.method}{where}. {rivals}": _decisions(found.decisions, found),
    }


@house_style
def _calibration(bins: pd.DataFrame) -> Chart:
    chart, axes = new_axes(3.3, 3.3, bins)
    events, lines = bins.groupby("event", sort=False), []
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    for _, rows in events:
        lines += axes.plot(rows["predicted"], rows["observed"], "o-", markersize=4, linewidth=1)
        axes.vlines(rows["predicted"], rows["low"], rows["high"], color=lines[-1].get_color(), alpha=0.4)
    legend_beside(axes, lines, list(bins["event"].unique()))
    axes.set(xlabel="Predicted probability", ylabel="Share observed", aspect="equal")
    return chart


@house_style
def _decisions(curves: pd.DataFrame, found: Diagnostic) -> Chart:
    chart, axes = new_axes(3.3, 3.3, curves)
    lines = []
    axes.axhline(0, color=GREY, linewidth=1)
    for _, rows in curves.groupby("event", sort=False):
        lines += axes.plot(rows["threshold"], rows["net_benefit"])
        colour = lines[-1].get_color()
        axes.plot(rows["threshold"], rows["acting_on_all"], "--", color=colour, linewidth=0.8)
        if len(found.shares) == 1:
            axes.fill_between(
                rows["threshold"], rows["low"], rows["high"], color=colour, alpha=0.15, linewidth=0
            )
    legend_beside(axes, lines, list(found.shares))
    most = found.prevalence or max(found.shares.values())
    axes.set(xlabel="Probability from which to act", ylabel="Net benefit", ylim=(-0.15 * most, 1.1 * most))
    return chart
