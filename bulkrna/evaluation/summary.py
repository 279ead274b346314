"""From predictions to scores, intervals and paired differences.

Axes: b weightings of the samples, p parts of the cohort that are scored apart.
"""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy import stats

from bulkrna.cohort.shares import independent_samples, wilson_interval
from bulkrna.evaluation.calls import sensitivity_and_specificity
from bulkrna.evaluation.diagnostic import diagnostic_scores
from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.findings import BASELINE
from bulkrna.tasks import Metric

RESAMPLES = 1000
FEWEST_SAMPLES_TO_SCORE = 10
_RESAMPLES_AT_ONCE = 100
# With fewer held-out groups, their spread is too poorly known for an interval, and their range is given.
FEWEST_GROUPS_FOR_SPREAD = 5


def scores_table(
    cohort: LabelledCohort, runs: Sequence[MethodRun], seed: int, scoring: str, baseline: str = BASELINE
) -> pd.DataFrame:
    """Return a row per method, best first.

    Each metric has a 95% interval (`_low`, `_high`) over resampled donors and, if groups are held out, over
    groups. `gain` is the paired difference from `baseline` in the lead metric; more is better.
    """
    task, lead, y = cohort.task, cohort.lead_metric, cohort.target.y
    draws = {run.name: _resampled_scores(cohort, run.scored, seed) for run in runs if run.finished}
    rows = []
    for run in runs:
        row: dict[str, object] = {"method": run.name}
        if run.finished:
            for metric in task.metrics:
                row |= _estimate(cohort, metric, draws[run.name][metric.key])
            if baseline in draws:
                row |= _gain(cohort, draws[run.name], draws[baseline])
            if cohort.held_out and not task.scored_within_folds:
                pooled = task.score(y[run.scored.index], run.scored)
                row |= {f"pooled_{key}": value for key, value in pooled.items()}
            row |= task.further_scores(y[run.scored.index], cohort.with_donors_and_folds(run.scored))
            if task.class_of_interest is not None:
                row |= sensitivity_and_specificity(cohort, run.scored) | diagnostic_scores(cohort, run)
        rows.append(row)
    always = ["method", *(metric.key + end for metric in task.metrics for end in ("", "_low", "_high"))]
    table = pd.concat([pd.DataFrame(columns=always[1:], dtype=float), pd.DataFrame(rows)])
    table = table[list(dict.fromkeys([*always, *table]))].assign(
        scoring=scoring,
        seconds=[round(run.seconds, 2) for run in runs],
        weights=[run.weights for run in runs],
        status=[run.status for run in runs],
        note=[run.note for run in runs],
    )
    return table.sort_values(lead.key, ascending=lead.direction < 0, kind="stable", ignore_index=True)


def paired_gain(
    cohort: LabelledCohort, scored: pd.DataFrame, baseline: pd.DataFrame, seed: int
) -> dict[str, float]:
    """Return `gain`, `gain_low` and `gain_high` of one method's predictions over another's."""
    return _gain(cohort, _resampled_scores(cohort, scored, seed), _resampled_scores(cohort, baseline, seed))


def resampled_lead(cohort: LabelledCohort, scored: pd.DataFrame, seed: int) -> np.ndarray:
    """Return the lead score as it is, then for the resamples that every method shares."""
    return _mean_over_parts(_resampled_scores(cohort, scored, seed)[cohort.lead_metric.key])


def plain_scores(cohort: LabelledCohort, scored: pd.DataFrame) -> dict[str, float]:
    """Score a method's predictions as the leaderboard does, without intervals."""
    scores = _scores_by_part(cohort, scored, np.ones((1, cohort.adata.n_obs)))
    return {key: float(_mean_over_parts(score_bp)[0]) for key, score_bp in scores.items()}


def scores_within(
    cohort: LabelledCohort, scored: pd.DataFrame, labels: np.ndarray, fewest: int = FEWEST_SAMPLES_TO_SCORE
) -> pd.DataFrame:
    """Score predictions inside each group of `labels` that is large enough: `group`, `samples`, metrics."""
    rows = [
        {"group": label, "samples": len(part)} | plain_scores(cohort, part)
        for label, part in scored.groupby(np.asarray(labels)[scored.index])
        if len(part) >= fewest
    ]
    return pd.DataFrame(rows, columns=["group", "samples", *cohort.task.metric_labels])


def donor_weights(codes: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yield sample weights in blocks of rows: first all ones, then the resamples of the donors."""
    rng = np.random.default_rng(seed)
    donors, donor_n = np.unique(codes, return_inverse=True)
    yield np.ones((1, len(codes)))
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn_bd = rng.multinomial(len(donors), np.full(len(donors), 1 / len(donors)), _RESAMPLES_AT_ONCE)
        yield drawn_bd[:, donor_n].astype(float)


def _resampled_scores(cohort: LabelledCohort, scored: pd.DataFrame, seed: int) -> dict[str, np.ndarray]:
    """Return each metric (b, p): as it is in row 0, then for resamples that every method shares."""
    blocks = []
    for weight_bm in donor_weights(cohort.donors.codes[scored.index], seed):
        weight_bn = np.zeros((len(weight_bm), cohort.adata.n_obs))
        weight_bn[:, scored.index] = weight_bm
        blocks.append(_scores_by_part(cohort, scored, weight_bn))
    return {key: np.concatenate([block[key] for block in blocks]) for key in blocks[0]}


def _scores_by_part(
    cohort: LabelledCohort, scored: pd.DataFrame, weight_bn: np.ndarray
) -> dict[str, np.ndarray]:
    parts = [np.intersect1d(rows, scored.index) for rows in cohort.scored_apart()]
    by_part = [
        cohort.task.weighted_scores(cohort.target.y[rows], scored.loc[rows], weight_bn[:, rows])
        for rows in parts
        if len(rows)
    ]
    return {key: np.column_stack([scores[key] for scores in by_part]) for key in by_part[0]}


def _mean_over_parts(score_bp: np.ndarray) -> np.ndarray:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an undefined score stays NaN
        return np.nanmean(score_bp, axis=1)


def _gain(
    cohort: LabelledCohort, draws: dict[str, np.ndarray], baseline: dict[str, np.ndarray]
) -> dict[str, float]:
    lead = cohort.lead_metric
    return _estimate(cohort, Metric("gain", "Gain"), lead.direction * (draws[lead.key] - baseline[lead.key]))


def _estimate(cohort: LabelledCohort, metric: Metric, score_bp: np.ndarray) -> dict[str, float]:
    score_b = _mean_over_parts(score_bp)
    score, (low, high) = score_b[0], pd.Series(score_b[1:]).quantile([0.025, 0.975])
    score_p = score_bp[0][~np.isnan(score_bp[0])]
    if cohort.held_out and len(score_p) >= FEWEST_GROUPS_FOR_SPREAD:
        reach = stats.t.ppf(0.975, len(score_p) - 1) * stats.sem(score_p)
        low, high = min(low, score - reach), max(high, score + reach)
    elif cohort.held_out and len(score_p):
        low, high = min(low, score_p.min()), max(high, score_p.max())
    if metric.bounds == (0, 1):
        # Resampling a record without a mistake never makes one.
        low = min(low, wilson_interval(1.0, _balanced_size(cohort))[0])
    low, high = np.clip([low, high], *metric.bounds)
    return {metric.key: score, f"{metric.key}_low": low, f"{metric.key}_high": high}


def _balanced_size(cohort: LabelledCohort) -> float:
    """Return how many independent samples a mean over the target's strata is worth."""
    rows = np.concatenate(cohort.scored_apart())
    donors = pd.Series(cohort.donors.codes[rows]).groupby(cohort.task.strata(cohort.target.y)[rows])
    sizes = donors.apply(independent_samples)
    return len(sizes) ** 2 / (1 / sizes).sum()
