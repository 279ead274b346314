"""Choosing samples by conditions such as `condition=healthy`."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import as_labels, resolve_column
from bulkrna.errors import InputError, some

_CONDITION = re.compile(r"\s*(.+?)\s*(!=|<=|>=|==?|<|>)\s*(.+?)\s*\Z")
_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def meets(obs: pd.DataFrame, conditions: Sequence[str]) -> np.ndarray:
    """Mark the samples that meet every condition. A blank cell meets none.

    A condition is `column=a,b`, `column!=a,b`, or a comparison with a number such as `age>=18`.
    """
    met = np.ones(len(obs), dtype=bool)
    for condition in conditions:
        met &= _meets_one(obs, condition)
    if not met.any():
        raise InputError(f"No sample meets --where {' and '.join(conditions)}: loosen it.")
    return met


def column_of(obs: pd.DataFrame, condition: str) -> str:
    if not (parts := _CONDITION.fullmatch(condition)):
        raise InputError(f"Cannot read --where {condition!r}: write it as column=value.")
    return resolve_column(obs, parts[1], "--where")


def find_label(labels: pd.Series, wanted: str, option: str) -> str:
    """Return the label that the user means, whatever its case."""
    levels = sorted(labels.dropna().unique())
    alike = [level for level in levels if level.casefold() == wanted.strip().casefold()]
    if wanted in levels or len(alike) == 1:
        return wanted if wanted in levels else alike[0]
    raise InputError(
        f"Column {labels.name!r} has no value {wanted!r} for {option}: choose from {some(levels, 12)}."
    )


def _meets_one(obs: pd.DataFrame, condition: str) -> np.ndarray:
    labels = as_labels(obs[column_of(obs, condition)])
    _, _, relation, text, _ = _CONDITION.split(condition)
    if relation in _COMPARISONS:
        try:
            return _COMPARISONS[relation](labels.to_numpy(float), float(text))
        except ValueError as error:
            raise InputError(f"--where {condition!r} compares numbers, but {error}: correct it.") from error
    parts = [text] if (labels == text).any() else text.split(",")
    among = labels.isin([find_label(labels, part, "--where") for part in parts])
    return (~among & labels.notna() if relation == "!=" else among).to_numpy()
