"""The few numbers that a report opens with."""

import pandas as pd

from bulkrna.findings import HeldOutScores, Signal
from bulkrna.report.page import KeyNumber
from bulkrna.report.wording.base import Evaluation

_MOST_NUMBERS = 4


def key_numbers(result: Evaluation, method: str) -> list[KeyNumber]:
    """Return the lead score, sensitivity and specificity or a second score, and the score in a new study."""
    cohort, row = result.cohort, result.scores.set_index("method").loc[method]
    lead, labels = cohort.lead_metric, cohort.task.metric_labels
    others = {key: key.capitalize() for key in ("sensitivity", "specificity") if key in row}
    others = others or {key: labels[key] for key in [key for key in labels if key != lead.key][:1]}
    shown = {lead.key: labels[lead.key] + f", mean over {cohort.held_out}" * bool(cohort.held_out), **others}
    numbers = [_with_interval(label, row, key) for key, label in shown.items() if pd.notna(row[key])]
    for finding in result.findings:
        if isinstance(finding, Signal) and not finding.clear and pd.notna(row[lead.key]):
            numbers[0] = KeyNumber(numbers[0].label, numbers[0].value, "not clearly better than chance")
        if isinstance(finding, HeldOutScores):
            metric = cohort.task.metrics_between_studies[0]
            if len(each := finding.scores[metric.key].dropna()):
                spread = f"range: {each.min():.2f} to {each.max():.2f}"
                label = f"{labels[metric.key]} in a new {finding.column}"
                numbers.append(
                    KeyNumber(label, f"{each.mean():.2f}", spread if len(each) > 1 else "from only one")
                )
    return numbers[:_MOST_NUMBERS]


def _with_interval(label: str, row: pd.Series, key: str) -> KeyNumber:
    return KeyNumber(label, f"{row[key]:.2f}", f"95%: {row[f'{key}_low']:.2f} to {row[f'{key}_high']:.2f}")
