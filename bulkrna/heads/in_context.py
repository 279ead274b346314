"""What the in-context heads share: fitting a table within a model's limits, and saving without the model."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from bulkrna.errors import InputError


class InContextHead(BaseEstimator):
    """An estimator whose fitted state is its context, as plain arrays.

    Subclasses keep whatever holds a network in a `cached_property` named `_engine`. It is left out of
    saved state and built again from the weights, whose hash is checked, when it is next needed.
    """

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_engine"}


def check_class_count(classes: np.ndarray, most: int, model: str) -> None:
    """Refuse more classes than a model knows."""
    if len(classes) > most:
        raise InputError(
            f"The target has {len(classes)} classes and {model} takes {most}: merge the rare ones, or "
            "choose another method."
        )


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
