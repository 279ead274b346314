"""A survival target: each sample's time, and whether the event or the end of follow-up came then."""

from typing import Any

import numpy as np

from bulkrna.cohort.splits import Split, enough_splits, stratified_splits
from bulkrna.errors import InputError

# In this order, scikit-survival's estimators take it too.
OUTCOME = np.dtype([("event", bool), ("time", float)])


def outcomes(time: Any, event: Any) -> np.ndarray:
    """Join times and events (1 or True where the event was seen) into the `y` that estimators take.

    Example:
        >>> outcomes([12.5, 30], [1, 0])["event"].tolist()
        [True, False]
    """
    time, event = np.asarray(time, dtype=float), np.asarray(event)
    if not np.isin(event, (0, 1)).all():
        raise InputError(
            "Events must be 1 or True where the event was seen, and 0 or False where it was not."
        )
    if not (np.isfinite(time) & (time >= 0)).all():
        raise InputError("Times must be numbers from zero: correct or leave out the other samples.")
    y = np.empty(len(time), OUTCOME)
    y["time"], y["event"] = time, event
    return y


def checked_outcomes(y: Any, n_samples: int) -> np.ndarray:
    """Return the `y` given to an estimator's `fit`, if something can be learned from it."""
    if set(getattr(getattr(y, "dtype", None), "names", None) or ()) != set(OUTCOME.names or ()):
        raise InputError("A survival target needs times and events: give y as outcomes(time, event).")
    if len(y) != n_samples:
        raise InputError(f"There are {n_samples} samples and {len(y)} outcomes: give one outcome per sample.")
    if not y["event"].any():
        raise InputError("No training sample had the event, so no risk can be learned: add some that did.")
    return outcomes(y["time"], y["event"])


def inner_splits(y: np.ndarray, groups: Any, n_folds: int, seed: int) -> list[Split]:
    """Return donor-grouped folds whose training parts each have an event."""
    splits = stratified_splits(y, groups, n_folds, seed)
    return enough_splits([(train, test) for train, test in splits if y["event"][train].any()])
