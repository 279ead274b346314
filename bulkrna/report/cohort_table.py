"""A manuscript's first table: who is in the cohort, overall and by outcome or study."""

import pandas as pd
from natsort import natsorted

from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_column
from bulkrna.report.files import COHORT_HEADER
from bulkrna.report.wording.base import Evaluation

_MOST_GROUPS = 7
_MOST_LEVELS = 8
_MOST_COLUMNS = 15
_SAMPLES_A_LEVEL = 2


def cohort_table(result: Evaluation) -> pd.DataFrame:
    """Describe the target and the sheet's columns, by quartiles or by counts. No sample is named."""
    cohort = result.cohort
    sheet, name = cohort.adata.obs.reset_index(drop=True), cohort.target.name
    truth = pd.DataFrame(cohort.task.truth_columns(cohort.target.y)).rename(columns={"truth": name})
    groups = {"All samples": sheet.index, **_groups(result)}
    donors = pd.Series(cohort.donors.codes)
    rows = {
        "Samples": [str(len(members)) for members in groups.values()],
        "Donors": [str(donors[members].nunique()) for members in groups.values()],
    }
    described = [_described(values, groups, always=True) for _, values in truth.items()]
    roles = [column for role in CONFOUNDER_ROLES if (column := find_column(sheet, role))]
    hidden = {*cohort.donors.columns, *(["fold"] if cohort.held_out != "fold" else [])}
    for column in dict.fromkeys([*result.config.get("covariates", ()), *roles, *sheet]):
        if column in sheet and column not in hidden and sum(map(bool, described)) < _MOST_COLUMNS:
            described.append(_described(sheet[column], groups, always=column in roles))
    for part in described:
        rows |= part
    return pd.DataFrame.from_dict(rows, "index", columns=list(groups)).reset_index(names=COHORT_HEADER)


def _groups(result: Evaluation) -> dict[str, pd.Index]:
    cohort = result.cohort
    y = cohort.target.y
    outcome = pd.Series(y if y.dtype.kind == "U" else cohort.task.colouring(y))
    for labels in (outcome, cohort.studies):
        if labels is not None and labels.dtype != float and 1 < labels.nunique() <= _MOST_GROUPS:
            members = labels.reset_index(drop=True).groupby(labels.to_numpy()).groups
            in_order = [*cohort.task.settings().get("order", ()), *natsorted(members)]
            return {str(label): members[label] for label in in_order if label in members}
    return {}


def _described(values: pd.Series, groups: dict[str, pd.Index], always: bool) -> dict[str, list[str]]:
    labels = as_labels(values)
    numbers, counts = pd.to_numeric(labels, errors="coerce"), labels.value_counts()
    if numbers.count() == labels.count() and len(counts) > _MOST_LEVELS:
        rows = {f"{values.name}, median (quartiles)": [_quartiles(numbers[each]) for each in groups.values()]}
    elif (always and len(counts)) or (1 < len(counts) <= min(_MOST_LEVELS, len(labels) / _SAMPLES_A_LEVEL)):
        shown = natsorted(counts.index[:_MOST_LEVELS])
        rows = {f"{values.name}: {level}": _counts(labels == level, groups) for level in shown}
        if more := len(counts) - len(shown):
            rows[f"{values.name}: {more} others"] = _counts(labels.notna() & ~labels.isin(shown), groups)
    else:
        return {}
    return rows | ({f"{values.name}, missing": _counts(labels.isna(), groups)} if labels.isna().any() else {})


def _quartiles(numbers: pd.Series) -> str:
    if not numbers.count():
        return "–"
    middle, low, high = (
        f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        for value in numbers.quantile([0.5, 0.25, 0.75])
    )
    return f"{middle} ({low} to {high})"


def _counts(is_n: pd.Series, groups: dict[str, pd.Index]) -> list[str]:
    return [f"{is_n[members].sum()} ({is_n[members].mean():.0%})" for members in groups.values()]
