"""Which items of the TRIPOD+AI checklist a run answers, and which it leaves to its authors."""

from typing import Any

import pandas as pd

from bulkrna.findings import HeldOutScores, NearDuplicates, NewCohort
from bulkrna.report.wording.base import Evaluation

ANSWERED, PARTLY, OPEN = "answered", "in part", "open"
_Row = tuple[str, str, str, str]

_ALWAYS: list[_Row] = [
    ("1 to 4", "Title, abstract, background, objectives", OPEN, "Write them."),
    ("5a, 5b", "Sources and dates of the data", OPEN, "Say where and when the samples were collected."),
    ("6a to 6c", "Setting, eligibility, treatments", OPEN, "Describe them."),
    ("8a", "The outcome", PARTLY, "It is named above. Add how and when it was assessed."),
    ("8b, 8c", "Assessors, and their blinding", OPEN, "Describe them."),
    ("9b, 9c", "Measuring the predictors", OPEN, "Describe sampling, sequencing and quantification."),
    ("10", "Sample size", OPEN, "Justify it. A learning curve (--labelled) helps."),
    (
        "11",
        "Missing data",
        PARTLY,
        "The cohort table counts blanks. Add how many had no recorded outcome.",
    ),
    ("12e", "Measures of performance", ANSWERED, "The paragraph above."),
    ("14", "Fairness", OPEN, "Nothing was done to address it."),
    ("17 to 19", "Ethics, open science, patients' involvement", OPEN, "State them."),
    ("20a", "Flow of participants", PARTLY, "The cohort table counts those analysed. Add those excluded."),
    ("20b", "Their characteristics", PARTLY, "The cohort table. Add dates, and what the sheet lacks."),
    ("21", "Participants and events in each analysis", PARTLY, "The cohort table has the totals."),
    ("23a", "Performance, with intervals", PARTLY, "The scores. Add intervals for your key subgroups."),
    ("25 to 27", "Interpretation, limitations, use", OPEN, "Start from the report's reasons to doubt it."),
]


def checklist(result: Evaluation, saved: bool) -> pd.DataFrame:
    """Return the items that apply to a model's development, or to its evaluation in a new cohort."""
    cohort = result.cohort
    checked = "The audit's checks are in the report. " * bool(result.finding(NearDuplicates))
    rows = [*_ALWAYS, ("7", "Preparing the data", PARTLY, f"{checked}Add what was done before this run.")]
    clusters = (OPEN, "No score for a held-out centre or study was computed.")
    if cohort.held_out or result.finding(HeldOutScores):
        clusters = (ANSWERED, "The report's scores for each held-out group.")
    rows.append(("12d, 23b", "Differences between centres", *clusters))
    rows += _development(result, saved) if cohort.cross_validated else _evaluation(result)
    rows.sort(key=lambda row: (int(row[0].split()[0].rstrip("abcdefg,")), row[0]))
    return pd.DataFrame(rows, columns=["Item", "Topic", "Status", "Where it is, or what to add"])


def _development(result: Evaluation, saved: bool) -> list[_Row]:
    model = (ANSWERED, "The model's file and genes.") if saved else (OPEN, "`bulkrna fit` saves one.")
    rows = [
        ("9a", "Choice of predictors", PARTLY, "The paragraph above. Add any earlier filtering of genes."),
        ("12a", "Partitioning the data", ANSWERED, "The paragraph above."),
        ("12b, 12c", "Transformations, model and tuning", PARTLY, "Add each method's own from the manual."),
        ("15", "Output and threshold", PARTLY, "The paragraph above. Add why they suit the intended use."),
        ("16", "Training against evaluation data", PARTLY, "Both are this cohort: none is external."),
        ("22", "The full model", *model),
    ]
    if result.cohort.target.y.dtype.kind == "U":
        rows.append(("13", "Class imbalance", ANSWERED, "The paragraph above."))
    return rows


def _evaluation(result: Evaluation) -> list[_Row]:
    updating = (ANSWERED, "The model was not updated.")
    found: Any = result.finding(NewCohort)
    if found.card.adapted_on:
        updating = (PARTLY, "These scores follow adapting. Add those from before it.")
    return [
        ("12f, 24", "Updating the model", *updating),
        ("12g", "How predictions were made", ANSWERED, "From the model's file, by `bulkrna predict`."),
        ("13", "Class imbalance", PARTLY, "See the methods that were written with the model."),
        ("16, 20c", "Training against evaluation data", OPEN, "Compare this cohort table with the model's."),
    ]
