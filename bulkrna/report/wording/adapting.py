"""Words for held-out studies with and without adapting to them."""

import pandas as pd

from bulkrna.findings import AdaptedScores
from bulkrna.report.wording.base import Evaluation, Gravity, Wording, describe, in_a_sentence
from bulkrna.report.wording.overview import how_adapted
from bulkrna.sections import Section

_MOST_STUDIES_SHOWN = 20


@describe.register
def _adapted(found: AdaptedScores, result: Evaluation) -> Wording:
    table, changes = found.adapted[["group", "samples"]].rename(columns=str.capitalize), []
    for metric in result.cohort.task.metrics_between_studies:
        before, after = found.unadapted[metric.key], found.adapted[metric.key]
        table[metric.label], table[f"{metric.label}, adapted"] = before, after
        if after.notna().any():
            changes.append(f"{in_a_sentence(metric.label)} from {before.mean():.2f} to {after.mean():.2f}")
    mean = table.drop(columns="Group").mean().to_dict() | {"Group": "Mean", "Samples": table["Samples"].sum()}
    largest = table.sort_values("Samples", ascending=False, kind="stable").head(_MOST_STUDIES_SHOWN)
    how = f"each held-out {found.column} {how_adapted(result.cohort)}"
    text = f"{found.method} as it stands, and adapted to {how}, as `bulkrna adapt` would."
    section = Section("Audit: adapting to held-out studies", text, pd.concat([largest, pd.DataFrame([mean])]))
    return Wording(
        [f"Adapting to {how} takes the mean {' and '.join(changes)}."] * bool(changes), sections=[section]
    ).weighing(Gravity.NONE)
