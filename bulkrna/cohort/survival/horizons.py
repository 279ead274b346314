"""The times at which chances of survival are given, and the columns that hold them."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

_PREFIX = "survival_"
# A curve's tail rests on so few samples that scores and chances there are mostly noise.
_FEWEST_FOLLOWED = 0.1
_MOST_TIMES = 10
_ROUND_STEPS = np.array([1, 2, 5, 10])


def follow_up_limit(y: np.ndarray) -> float:
    """Return the time until which a tenth of the samples were followed."""
    return float(np.quantile(y["time"], 1 - _FEWEST_FOLLOWED, method="lower"))


def round_times(y: np.ndarray) -> tuple[float, ...]:
    """Return four to ten evenly spaced round times that span the follow-up."""
    limit = follow_up_limit(y) or float(y["time"].max()) or 1.0
    steps = _ROUND_STEPS * 10 ** np.floor(np.log10(limit / _MOST_TIMES))
    step = steps[steps >= limit / _MOST_TIMES * (1 - 1e-9)][0]
    return tuple(float(f"{step * count:.10g}") for count in range(1, int(limit / step + 1e-9) + 1))


def column_at(time: float) -> str:
    return f"{_PREFIX}{time:.10g}"


def times_in(columns: Iterable[str]) -> list[float]:
    """Return the times, in rising order, for which a table has a chance of survival."""
    return sorted(float(name.removeprefix(_PREFIX)) for name in columns if name.startswith(_PREFIX))


def with_horizons(estimator: Any, times: tuple[float, ...]) -> Any:
    """Return a copy in which every part that has `horizons`, fitted or not, gives chances at these times."""
    estimator = deepcopy(estimator)
    for part in _estimators_in(estimator):
        if "horizons" in vars(part):
            part.horizons = times
    return estimator


def _estimators_in(value: Any) -> Iterator[Any]:
    # `set_params` would not reach the fitted copies that a wrapper holds.
    if isinstance(value, BaseEstimator):
        yield value
        yield from _estimators_in(list(vars(value).values()))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _estimators_in(item)
