"""What tissue, sex, study or batch would score alone, and what a method scores within each."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_columns
from bulkrna.cohort.scores import METRIC_NAMES, METRICS, score
from bulkrna.errors import InputError
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.entries import Choice, build_entry
from bulkrna.evaluation.folds import stratified_folds
from bulkrna.evaluation.runner import OK, Outcome, run
from bulkrna.methods.setup import Setup
from bulkrna.sections import Section

FEWEST_SAMPLES = 10
_MOST_GROUPS_SHOWN = 20


@dataclass(frozen=True)
class Confounder:
    """One column's bearing on a score.

    Attributes:
        alone: The cross-validated score of the column without any gene; NaN if it cannot be had.
        within: The method's mean score inside the column's groups, weighted by their sizes.
        groups: The method's scores in each group.
    """

    column: str
    alone: float
    within: float
    groups: pd.DataFrame


def examine_confounders(design: Design, outcome: Outcome, seed: int) -> list[Confounder]:
    """Examine each tissue, sex, study and batch column that varies, by R² or AUROC."""
    obs, metric = design.adata.obs, METRICS[design.target.task][0]
    columns = [column for role in CONFOUNDER_ROLES for column in find_columns(obs, role)]
    confounders = []
    for column in (column for column in columns if as_labels(obs[column]).nunique() > 1):
        groups = scores_within(design, outcome, as_labels(obs[column]))
        defined = groups.dropna(subset=metric)
        within = np.average(defined[metric], weights=defined["Samples"]) if len(defined) else np.nan
        confounders.append(Confounder(column, _score_alone(design, column, seed), within, groups))
    return confounders


def scores_within(design: Design, outcome: Outcome, labels: pd.Series) -> pd.DataFrame:
    """Score a method's predictions inside each group that is large enough, largest first."""
    table, task = outcome.table(), design.target.task
    rows = [
        {"Group": label, "Samples": len(part)} | score(task, design.target.y[part.index], part)
        for label, part in table.groupby(labels.to_numpy()[table.index])
        if len(part) >= FEWEST_SAMPLES
    ]
    scores = pd.DataFrame(rows, columns=["Group", "Samples", *METRICS[task]])
    return scores.sort_values("Samples", ascending=False, kind="stable")


def confounder_sections(confounders: list[Confounder], method: str, task: str) -> list[Section]:
    if not confounders:
        return []
    metric = METRIC_NAMES[METRICS[task][0]]
    overview = pd.DataFrame(
        [(each.column, each.alone, each.within) for each in confounders],
        columns=["Column", f"{metric} of the column alone", f"Mean {metric} of {method} within its groups"],
    )
    text = "Genes that merely track a column borrow its score. Within its groups they cannot."
    sections = [Section("Audit: confounding", text, overview)]
    for each in (each for each in confounders if len(each.groups)):
        text = f"{method}, in groups of {FEWEST_SAMPLES} samples or more."
        if len(each.groups) > _MOST_GROUPS_SHOWN:
            text += f" The largest {_MOST_GROUPS_SHOWN} of {len(each.groups)} are shown."
        shown = each.groups.head(_MOST_GROUPS_SHOWN).rename(columns=METRIC_NAMES)
        sections.append(Section(f"Audit: scores within each {each.column}", text, shown))
    return sections


def _score_alone(design: Design, column: str, seed: int) -> float:
    # The sample sheet is all that is read, so the genes need not be copied into each fold.
    design = replace(design, adata=design.adata[:, :1].copy(), others=None)
    if design.external or design.held_out:
        try:
            folds = stratified_folds(design.adata.obs, design.target, design.donors, 5, seed)
        except InputError:
            return np.nan
        design = replace(design, folds=folds)
    choice = Choice(f"{column} alone", "metadata_only", {"metadata__columns": [column]})
    (outcome,) = run(design, [build_entry(choice, Setup(design.target.task, seed))], progress=False)
    if outcome.status != OK:
        return np.nan
    table, task = outcome.table(), design.target.task
    return score(task, design.target.y[table.index], table)[METRICS[task][0]]
