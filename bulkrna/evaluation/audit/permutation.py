"""A permutation test whose null keeps each study's labels within that study."""

from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels, find_columns
from bulkrna.evaluation.folds import stratified_folds
from bulkrna.evaluation.plan import CVPlan, LabelledCohort
from bulkrna.evaluation.runner import MethodRun, Trial, run_folds
from bulkrna.evaluation.store import RunStore
from bulkrna.evaluation.summary import plain_scores
from bulkrna.findings import PermutationTest


def shuffle_among_donors(
    y: np.ndarray, donors: np.ndarray, studies: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Give each donor the labels of another donor in the same study.

    Donors whose labels vary between samples swap with those who have as many samples, in a random order.
    """
    blocks: dict[tuple, list[np.ndarray]] = {}
    for rows in pd.Series(donors).groupby(donors).indices.values():
        size = len(rows) if len(np.unique(y[rows])) > 1 else 0
        blocks.setdefault((studies[rows[0]], size), []).append(rows)
    shuffled = y.copy()
    for members in blocks.values():
        for rows, other in zip(members, rng.permutation(len(members)), strict=True):
            shuffled[rows] = np.resize(rng.permutation(y[members[other]]), len(rows))
    return shuffled


def permutation_test(
    cohort: LabelledCohort,
    run: MethodRun,
    n_permutations: int,
    seed: int,
    store: RunStore | None,
    jobs: int | None,
) -> PermutationTest:
    """Score the method on shuffled labels. It is fitted again each time, unless it is a saved model."""
    obs, lead, column = cohort.sheet, cohort.lead_metric, _finest_study_column(cohort)
    studies = as_labels(obs[column]).fillna("").to_numpy() if column else np.zeros(len(obs))
    rng, shuffles = np.random.default_rng(seed), []
    for _ in range(n_permutations):
        y = shuffle_among_donors(cohort.target.y, cohort.donors.codes, studies, rng)
        shuffles.append(replace(cohort, target=replace(cohort.target, y=y)))
    runs = [run] * n_permutations
    if isinstance(cohort, CVPlan):
        plans = [_with_own_folds(cast(CVPlan, shuffled), seed) for shuffled in shuffles]
        shuffles = list(plans)
        trials = [Trial(plan, run.again(f"shuffle {index}"), store) for index, plan in enumerate(plans)]
        runs = run_folds(trials, jobs, progress=f"Permuting {run.name}")
    scores = [
        plain_scores(shuffled, each.scored)[lead.key]
        for shuffled, each in zip(shuffles, runs, strict=True)
        if each.finished
    ]
    failure = next((each.note for each in runs if not each.finished), "")
    observed, null = plain_scores(cohort, run.scored)[lead.key], pd.Series(scores, dtype=float).dropna()
    as_good = (lead.direction * null >= lead.direction * observed).sum()
    p = np.nan if np.isnan(observed) else (1 + as_good) / (1 + len(null))
    return PermutationTest(run.name, observed, null, p, column, failure)


def _with_own_folds(plan: CVPlan, seed: int) -> CVPlan:
    folds = plan.folds
    if plan.stratified:  # folds balanced for the real labels alone would handicap the shuffles
        folds = stratified_folds(plan.adata.obs, plan.target, plan.donors, len(folds), seed)
    return replace(plan, folds=folds, unscored=None, also_adapted=False)


def _finest_study_column(cohort: LabelledCohort) -> str | None:
    """A lab's studies may differ in their labels too. A column with a value for each person is no study."""
    obs = cohort.sheet
    named = [cohort.adata.uns["study"]] if cohort.options.study else find_columns(obs, "study")
    sizes = {column: as_labels(obs[column]).nunique() for column in filter(None, named)}
    usable = [column for column, size in sizes.items() if 1 < size <= cohort.donors.count / 3]
    return max(usable, key=sizes.__getitem__, default=None)
