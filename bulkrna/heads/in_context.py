"""What the in-context heads share: checking a table, and fitting it within a model's limits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from bulkrna.errors import InputError


def encode_classes(y_n: np.ndarray, most: int, model: str) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes and each row's position among them, or refuse more than a model knows."""
    check_classification_targets(y_n)
    classes, codes_n = np.unique(y_n, return_inverse=True)
    if len(classes) > most:
        raise InputError(
            f"The target has {len(classes)} classes and {model} takes {most}: merge the rare ones, or "
            "choose another method."
        )
    return classes, codes_n


def choose_rows(strata_n: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Choose at most `most` rows at random, in order, keeping each stratum's share and at least one row."""
    order = np.random.default_rng(seed).permutation(len(strata_n))
    turn_n = np.empty(len(strata_n))
    for stratum in np.unique(strata_n):
        members = order[strata_n[order] == stratum]
        turn_n[members] = np.arange(len(members)) / len(members)
    return np.sort(np.argsort(turn_n, kind="stable")[:most])


def in_chunks(predict: Callable[[np.ndarray], Any], x_nd: np.ndarray, rows: int) -> np.ndarray:
    """Predict a bounded number of rows at a time."""
    return np.concatenate([predict(x_nd[start : start + rows]) for start in range(0, len(x_nd), rows)])
