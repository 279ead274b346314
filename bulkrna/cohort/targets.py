"""Reading the column to predict, and telling regression from classification."""

import logging
from dataclasses import dataclass, replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from bulkrna.cohort.conditions import find_label
from bulkrna.cohort.metadata import as_labels, resolve_column
from bulkrna.errors import InputError, some

logger = logging.getLogger(__name__)

Task = Literal["regression", "classification"]

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?"
_YEARS = r"\s*(?:y|yo|yrs?|years?)?\.?(?: old)?"
_EXACT = rf"(?i)^({_NUMBER}){_YEARS}$"
_CAPPED = rf"(?i)^[<>≤≥]?=?\s*({_NUMBER})\s*(?:\+|or older)?{_YEARS}$"
_MOST_CLASS_CODES = 10


@dataclass(frozen=True)
class Target:
    """The phenotype to predict.

    Attributes:
        column: Its column in `obs`.
        task: Regression or classification.
        labelled: For each sample of the cohort, whether it has a value.
        y: The values of the labelled samples: floats, or class names as text.
        positive: The class that is set against the rest, if one is.
    """

    column: str
    task: Task
    labelled: np.ndarray
    y: np.ndarray
    positive: str | None = None


def read_target(obs: pd.DataFrame, column: str, task: str | None = None, fewest_values: int = 2) -> Target:
    """Read a target column. Unlabelled samples are left out and counted.

    Raises:
        InputError: If the column is missing or constant, or could be read in two ways.
    """
    if task not in (None, *get_args(Task)):
        raise InputError(f"Unknown task {task!r}: pass --task regression or --task classification.")
    column = resolve_column(obs, column, "--target")
    labels = as_labels(obs[column])
    labelled = labels.notna().to_numpy()
    labels = labels[labelled]
    if labels.nunique() < fewest_values:
        held = f"only the value {labels.iloc[0]!r}" if len(labels) else "no values"
        raise InputError(f"Target {column!r} holds {held}: choose a --target that varies between samples.")
    if not labelled.all():
        logger.info("Left out %d of %d samples that have no %r.", (~labelled).sum(), len(labelled), column)
    if (task or _infer_task(labels, column)) == "classification":
        return Target(column, "classification", labelled, labels.to_numpy(dtype=str))
    return Target(column, "regression", labelled, _read_numbers(labels, column))


def one_against_rest(target: Target, positive: str) -> Target:
    """Keep one class, and call every other sample "not <class>"."""
    if target.task != "classification":
        raise InputError("--positive names a class, so it cannot go with --task regression: drop one.")
    positive = find_label(pd.Series(target.y, name=target.column), str(positive), "--positive")
    return against_rest(target, target.y == positive, positive)


def against_rest(target: Target, positive_n: np.ndarray, positive: str) -> Target:
    return replace(target, y=np.where(positive_n, positive, f"not {positive}"), positive=positive)


def _parse(labels: pd.Series, pattern: str) -> pd.Series:
    return labels.str.extract(pattern, expand=False).astype(float)


def _infer_task(labels: pd.Series, column: str) -> Task:
    numbers = _parse(labels, _EXACT)
    starts_with_number = labels.str.match(rf"[<>≤≥=\s]*{_NUMBER}")
    # Ages typed as "45 months" are still numbers, whereas bands such as "60-69" are few.
    many_numbers = starts_with_number.mean() > 0.5 and labels.nunique() > _MOST_CLASS_CODES
    if labels.nunique() == 2 or (numbers.notna().mean() <= 0.5 and not many_numbers):
        return "classification"
    if numbers.isna().any():
        raise InputError(
            f"Target {column!r} mixes numbers with {some(labels[numbers.isna()].unique())}: correct those "
            "entries, or pass --task regression (which reads 90+ as 90) or --task classification."
        )
    levels = np.unique(numbers)
    if len(levels) > min(_MOST_CLASS_CODES, len(numbers) // 2) or np.any(levels != np.round(levels)):
        return "regression"
    if levels[0] in (0, 1) and np.all(np.diff(levels) == 1):
        logger.info("Reading %r as %d class codes; pass --task regression if not.", column, len(levels))
        return "classification"
    raise InputError(
        f"Target {column!r} holds only {some(f'{level:g}' for level in levels)}, which could be amounts or "
        "class codes: pass --task regression or --task classification."
    )


def _read_numbers(labels: pd.Series, column: str) -> np.ndarray:
    numbers = _parse(labels, _CAPPED)
    if not (readable := np.isfinite(numbers)).all():
        raise InputError(
            f"Target {column!r} holds {some(labels[~readable].unique())}, which cannot be read as numbers: "
            "correct or blank those entries, or pass --task classification."
        )
    if (capped := _parse(labels, _EXACT).isna()).any():
        logger.info("Read %s in %r as the bound itself.", some(labels[capped].unique()), column)
    return numbers.to_numpy()
