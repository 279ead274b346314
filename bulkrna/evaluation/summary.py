"""From out-of-fold predictions to scores, intervals and paired differences."""

import warnings
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bulkrna.cohort.scores import METRICS, score, weighted_scores
from bulkrna.evaluation.design import Design
from bulkrna.evaluation.runner import OK, Outcome

REFERENCE = "ridge"
RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 100


def lead_metric(design: Design) -> str:
    """Return the metric that ranks methods. Within one study R² mostly reflects its age range."""
    return "mae" if design.held_out and design.target.task == "regression" else METRICS[design.target.task][0]


def scores_table(design: Design, outcomes: Sequence[Outcome], seed: int) -> pd.DataFrame:
    """Return a row per method, best first.

    Each metric has a 95% interval over resampled donors (`_low`, `_high`). `gain` is the paired
    difference from ridge in the lead metric, signed so that more is better.
    """
    metrics, lead = METRICS[design.target.task], lead_metric(design)
    sign = -1 if lead == "mae" else 1
    tables = {outcome.entry.name: outcome.table() for outcome in outcomes if outcome.status == OK}
    draws = {name: _resampled_scores(design, table, seed) for name, table in tables.items()}
    rows = []
    for outcome in outcomes:
        name = outcome.entry.name
        row: dict[str, object] = {"method": name}
        if name in draws:
            for metric in metrics:
                row |= with_interval(metric, draws[name][metric])
            if REFERENCE in draws:
                row |= with_interval("gain", sign * (draws[name][lead] - draws[REFERENCE][lead]))
            if design.held_out:
                pooled = score(design.target.task, design.target.y[tables[name].index], tables[name])
                row |= {f"pooled_{metric}": value for metric, value in pooled.items()}
            row["seconds"] = round(outcome.seconds, 2)
        weights = " + ".join(weights.name for weights in outcome.entry.weights) or "none"
        rows.append(row | {"weights": weights, "status": outcome.status, "note": outcome.note})

    intervals = [*metrics, *["gain"] * (REFERENCE in draws)]
    columns = ["method", *(metric + end for metric in intervals for end in ("", "_low", "_high"))]
    columns += [f"pooled_{metric}" for metric in metrics if design.held_out]
    table = pd.DataFrame(rows, columns=[*columns, "seconds", "weights", "status", "note"])
    table.insert(len(columns), "scoring", f"mean over {design.held_out}" if design.held_out else "pooled")
    return table.sort_values(lead, ascending=sign < 0, kind="stable", ignore_index=True)


def scores_by_group(design: Design, outcomes: Sequence[Outcome]) -> pd.DataFrame:
    """Return a row per method and held-out group. AUROC is NaN where a group has one class."""
    task, y = design.target.task, design.target.y
    rows = [
        {"method": outcome.entry.name, "group": fold.name, "samples": len(fold.test)}
        | score(task, y[fold.test], outcome.folds[index].loc[fold.test])
        for outcome in outcomes
        if outcome.status == OK
        for index, fold in enumerate(design.folds)
    ]
    return pd.DataFrame(rows, columns=["method", "group", "samples", *METRICS[task]])


def plain_scores(design: Design, table: pd.DataFrame) -> dict[str, float]:
    """Score a method's predictions as the leaderboard does, without intervals."""
    return _weighted(design, table, np.ones((1, len(table)))).iloc[0].to_dict()


def _resampled_scores(design: Design, table: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Return the scores as they are in row 0, then one row per resample. Every method gets the same ones."""
    blocks = donor_weights(design.donors.codes[table.index], seed)
    return pd.concat([_weighted(design, table, weight_bn) for weight_bn in blocks], ignore_index=True)


def _weighted(design: Design, table: pd.DataFrame, weight_bn: np.ndarray) -> pd.DataFrame:
    task, y = design.target.task, design.target.y[table.index]
    parts = [np.arange(len(table))]
    if design.held_out:
        parts = [table.index.get_indexer(fold.test) for fold in design.folds]
    by_part = [weighted_scores(task, y[rows], table.iloc[rows], weight_bn[:, rows]) for rows in parts]
    return pd.concat(map(pd.DataFrame, by_part)).groupby(level=0).mean()


def donor_weights(codes: np.ndarray, seed: int) -> Iterator[np.ndarray]:
    """Yield sample weights in blocks of rows: first all ones, then the resamples of the donors."""
    rng = np.random.default_rng(seed)
    donors, donor_n = np.unique(codes, return_inverse=True)
    yield np.ones((1, len(codes)))
    for _ in range(RESAMPLES // _RESAMPLES_AT_ONCE):
        drawn_bd = rng.multinomial(len(donors), np.full(len(donors), 1 / len(donors)), _RESAMPLES_AT_ONCE)
        yield drawn_bd[:, donor_n].astype(float)


def with_interval(name: str, draws: pd.Series) -> dict[str, float]:
    """Return the first draw, and the middle 95% of the others."""
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an undefined score stays NaN
        low, high = np.nanpercentile(draws.iloc[1:], [2.5, 97.5])
    return {name: draws.iloc[0], f"{name}_low": low, f"{name}_high": high}
