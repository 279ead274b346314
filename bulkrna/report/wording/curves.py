"""Words for scores along a curve, such as that of the number of training samples."""

import pandas as pd

from bulkrna.findings import DoubledSamples
from bulkrna.report.wording.base import Evaluation, Wording, describe, in_a_sentence, with_interval
from bulkrna.sections import INTERVAL, Curve, Section

_SAMPLES = "labelled samples"


def curve_sections(result: Evaluation) -> list[Section]:
    lead, doubled = result.cohort.lead_metric, result.finding(DoubledSamples)
    points = [
        {"method": run.name, **run.spec.curve} for run in result.runs if run.finished and run.spec.curve
    ]
    if not points:
        return []
    if doubled:
        names = dict.fromkeys(point["series"] for point in points if point["axis"] == _SAMPLES)
        whole = [
            name
            for name in names
            if name in set(result.ranked["method"]) and not result.run_of(name).spec.max_rows
        ]
        points += [
            {"method": name, "axis": _SAMPLES, "series": name, "at": doubled.samples} for name in whole
        ]
    sections, scores = [], [lead.key, f"{lead.key}_low", f"{lead.key}_high"]
    for axis, rows in pd.DataFrame(points).merge(result.scores, on="method").groupby("axis", sort=False):
        text = "Each point is a whole cross-validation on the same folds, with its 95% interval."
        rows = rows.sort_values(["series", "at"])[["series", "at", *scores, "weights"]]
        table = rows.set_axis(["Method", axis, lead.label, *INTERVAL, "Weights"], axis=1)
        if doubled and axis == _SAMPLES:
            text += " The point at twice the samples is extrapolated, and holds for more samples like these."
            estimate = [f"{doubled.method}, extrapolated", 2 * doubled.samples, *doubled.score, None]
            table = pd.concat([table, pd.DataFrame([estimate], columns=table.columns)])
        title = f"Scores: {lead.label} against the number of {axis}"
        sections.append(Section(title, text, table, Curve(axis, lead.label, "Method", log_x=True)))
    return sections


@describe.register
def _doubled(found: DoubledSamples, result: Evaluation) -> Wording:
    gain, low, _ = found.gain
    meaning = f"a gain of about {gain:.2f}" if low > 0 else "no clear gain"
    return Wording(
        [
            f"Trained on twice the samples ({2 * found.samples:,}), it might reach "
            f"{in_a_sentence(result.cohort.lead_metric.label)} {with_interval(*found.score)}: {meaning}."
        ],
        methods=["A power law fitted to the learning curve was extrapolated to twice the training samples."],
    )
