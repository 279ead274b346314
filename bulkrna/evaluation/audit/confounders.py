"""What each column, and the matrix's own depth, would score alone, and what a method scores within each."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import CONFOUNDER_ROLES, as_labels, find_columns
from bulkrna.cohort.sharing import once
from bulkrna.cohort.splits import Split, dealt_splits
from bulkrna.evaluation.audit.matrix_measures import matrix_measures
from bulkrna.evaluation.plan import NAMES_FOLDS, CVPlan, LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.signal import agreement
from bulkrna.evaluation.summary import FEWEST_SAMPLES_TO_SCORE, plain_scores, scores_within
from bulkrna.findings import Confounder, Confounding

_FOLDS = 5
# More distinct numbers than this are amounts, such as RNA quality, and are cut into bands.
_MOST_NUMBERS_AS_CODES = 12
_SAMPLES_A_BAND = 15
_MOST_BANDS = 10
# Something matters once it alone earns this share of the method's lead over chance, and this much at least.
_NOTABLE_SHARE, _LEAST_LEAD = 1 / 3, 0.05
# Dozens of columns are screened, so each must stand well clear of luck.
_LEAST_Z = 3.0
_MOST_EXAMINED = 6


def screen_confounders(cohort: LabelledCohort, run: MethodRun, seed: int) -> Confounding:
    """Score everything that could stand in for the target, by the task's first metric."""
    if cohort.donors.count < 2 * _FOLDS:
        return Confounding(run.name, None)
    metric = cohort.task.metrics[0]
    chance = metric.chance or 0.0
    # With studies held out, the pooled score is what a column's is compared with.
    pooled = LabelledCohort(cohort.adata, cohort.target, cohort.donors, cohort.options)
    judged = cohort if cohort.task.scored_within_folds else pooled
    needed = chance + max(
        _LEAST_LEAD, _NOTABLE_SHARE * (plain_scores(judged, run.scored)[metric.key] - chance)
    )
    splits = dealt_splits(
        pd.factorize(cohort.task.strata(cohort.target.y))[0], cohort.donors.codes, _FOLDS, seed
    )

    screened = []
    for name, source, groupings in _candidates(cohort):
        tried = [(_predicted_from(cohort, labels, splits), labels) for labels in groupings]
        scores = np.array([plain_scores(pooled, table)[metric.key] for table, _ in tried])
        if not np.isnan(scores).all():
            (table, labels), alone = tried[np.nanargmax(scores)], np.nanmax(scores)
            notable = bool(alone >= needed and agreement(pooled, table).sum() > _LEAST_Z)
            screened.append(
                (
                    Confounder(
                        name,
                        source,
                        len(table),
                        alone,
                        notable,
                        np.nan,
                        pd.DataFrame(),
                        bool(alone >= needed and not notable),
                    ),
                    labels,
                )
            )
    screened.sort(key=lambda pair: (not pair[0].notable, -pair[0].alone))

    usual = {column for role in CONFOUNDER_ROLES for column in find_columns(cohort.sheet, role)}
    confounders = []
    for rank, (found, labels) in enumerate(screened):
        if (found.notable and rank < _MOST_EXAMINED) or (found.source == "column" and found.name in usual):
            groups = scores_within(judged, run.scored, labels.to_numpy())
            defined = groups.dropna(subset=metric.key)
            within = np.average(defined[metric.key], weights=defined["samples"]) if len(defined) else np.nan
            found = replace(
                found, within=within, groups=groups.sort_values("samples", ascending=False, kind="stable")
            )
        confounders.append(found)
    return Confounding(run.name, confounders)


def _candidates(cohort: LabelledCohort) -> Iterator[tuple[str, Any, list[pd.Series]]]:
    """Yield each thing that varies, with its source and the ways in which it could group the samples."""
    obs = cohort.sheet
    given_folds = cohort.fold_column if isinstance(cohort, CVPlan) and not cohort.held_out else None
    inferred = [source.column for source in cohort.donors.sources if source.pattern is None]
    for column in obs.columns.difference([*cohort.donors.columns, *inferred, given_folds], sort=False):
        labels = as_labels(obs[column])
        if re.fullmatch(NAMES_FOLDS, str(column)):
            continue
        if min(labels.isna().sum(), labels.count()) >= FEWEST_SAMPLES_TO_SCORE / 2:
            yield column, "blanks", [labels.isna().map({True: "blank", False: "filled in"})]
        if labels.count() >= FEWEST_SAMPLES_TO_SCORE and (groupings := _groupings(labels)):
            yield column, "column", groupings
    for name, values in once([cohort.adata], "measures", lambda: matrix_measures(cohort.adata)).items():
        if values.std() > 1e-4 * abs(values.mean()):
            yield str(name), "matrix", [_bands(values)]


def _groupings(labels: pd.Series) -> list[pd.Series]:
    """Return a column's values as they are if they repeat, and in bands if they are amounts or dates."""
    groupings = [labels] if 1 < labels.nunique() <= labels.count() / 2 else []
    amounts = pd.to_numeric(labels, errors="coerce")
    if amounts.isna().all():
        amounts = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)
    if amounts.count() > 0.9 * labels.count() and amounts.nunique() > _MOST_NUMBERS_AS_CODES:
        groupings.append(_bands(amounts))
    return groupings


def _bands(amounts: pd.Series) -> pd.Series:
    # An even number, so that a cut lies between two equal halves.
    n_bands = 2 * int(np.clip(amounts.count() // (2 * _SAMPLES_A_BAND), 2, _MOST_BANDS // 2))
    band = np.ceil(amounts.rank(pct=True) * n_bands)
    return band.map(lambda number: f"band {number:02.0f} of {n_bands}, from the lowest", na_action="ignore")


def _predicted_from(cohort: LabelledCohort, labels: pd.Series, splits: list[Split]) -> pd.DataFrame:
    """Predict each sample that has a label by the mean of the training samples that share it."""
    y, (level_n, levels) = cohort.target.y, pd.factorize(labels)
    number_nk = cohort.task.as_numbers(y)
    overall_k = number_nk[level_n >= 0].mean(axis=0)
    guess_nk = np.zeros_like(number_nk)
    for train, test in splits:
        train = train[level_n[train] >= 0]
        total_lk = np.zeros((len(levels), number_nk.shape[1]))
        np.add.at(total_lk, level_n[train], number_nk[train])
        # Half an imagined average sample keeps a rare level modest, and gives an unseen one the mean.
        mean_lk = (total_lk + overall_k / 2) / (
            np.bincount(level_n[train], minlength=len(levels))[:, None] + 0.5
        )
        guess_nk[test] = mean_lk[level_n[test]]
    return cohort.task.predictions_from(y, guess_nk)[level_n >= 0]
