"""Splitting samples so that no donor is on both sides."""

import warnings

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from bulkrna.errors import InputError

Split = tuple[np.ndarray, np.ndarray]

_TARGET_BANDS = 5
_TIME_BANDS = 3
_FEWEST_IN_TIME_BAND = 10


def target_strata(y: np.ndarray) -> np.ndarray:
    """Number each sample's class or, for a numeric target with many values, its fifth of the range."""
    y = np.asarray(y)
    if y.dtype.names:
        return _outcome_strata(y["time"], y["event"])
    levels, codes = np.unique(y, return_inverse=True)
    if y.dtype.kind not in "fiu" or len(levels) <= 2 * _TARGET_BANDS:
        return codes
    return np.digitize(y, np.quantile(y, np.linspace(0, 1, _TARGET_BANDS + 1)[1:-1]))


def _outcome_strata(time_n: np.ndarray, event_n: np.ndarray) -> np.ndarray:
    """Part events from censored times, and each into early and late ones if there are enough."""
    times = pd.Series(time_n).groupby(event_n)
    n_bands = np.clip(times.transform("size") // _FEWEST_IN_TIME_BAND, 1, _TIME_BANDS)
    band_n = (times.rank(method="min") - 1) * n_bands // times.transform("size")
    return event_n * _TIME_BANDS + band_n.to_numpy(int)


def stratified_splits(
    y: np.ndarray,
    groups: np.ndarray | None = None,
    n_folds: int = 5,
    seed: int = 0,
    tissue: pd.Series | None = None,
) -> list[Split]:
    """Return (train, test) positions for folds balanced by target and tissue, with whole donors.

    There are fewer than `n_folds` folds if there are fewer donors.
    """
    strata = target_strata(y)
    n_donors = len(strata) if groups is None else len(np.unique(groups))
    if n_donors < 2:
        raise InputError("All training samples come from one donor (n_samples=1): add samples to split them.")
    n_folds = min(n_folds, n_donors)
    if tissue is not None:
        tissues = pd.factorize(tissue)[0] + 1
        base = strata * (tissues.max() + 1)
        # A tissue too rare to spread over the folds is balanced by the target alone.
        strata = np.where(np.bincount(base + tissues)[base + tissues] >= n_folds, base + tissues, base)
    if np.bincount(strata).max() < n_folds:
        strata = np.zeros_like(strata)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # about small strata
        if n_donors == len(strata):
            return list(StratifiedKFold(n_folds, shuffle=True, random_state=seed).split(strata, strata))
        splits = StratifiedGroupKFold(n_folds, shuffle=True, random_state=seed).split(strata, strata, groups)
        return [(train, test) for train, test in splits if len(train) and len(test)]


def dealt_splits(
    class_n: np.ndarray, groups: np.ndarray | None, n_folds: int = 5, seed: int = 0
) -> list[Split]:
    """Deal whole donors to folds class by class: rougher than `stratified_splits`, and far quicker."""
    donors = np.arange(len(class_n)) if groups is None else groups
    _, first_d, donor_n = np.unique(donors, return_index=True, return_inverse=True)
    if len(first_d) < 2:
        raise InputError("All training samples come from one donor (n_samples=1): add samples to split them.")
    order_d = np.lexsort((np.random.default_rng(seed).random(len(first_d)), class_n[first_d]))
    fold_n = (np.argsort(order_d) % n_folds)[donor_n]
    return [(np.flatnonzero(fold_n != fold), np.flatnonzero(fold_n == fold)) for fold in np.unique(fold_n)]


def with_every_class_trained(splits: list[Split], y: np.ndarray, groups: np.ndarray | None) -> list[Split]:
    """Train in every fold on the donors without whom a class could not be learned."""
    donors, mended = np.arange(len(y)) if groups is None else np.asarray(groups), []
    for train, test in splits:
        needed = np.isin(donors[test], donors[test][~np.isin(y[test], y[train])])
        mended.append((np.r_[train, test[needed]], test[~needed]))
    return [split for split in mended if len(split[1])] or [(np.arange(len(y)), np.arange(len(y)))]


def enough_splits(splits: list[Split], enough: int = 1000) -> list[Split]:
    """Keep the first splits that hold out `enough` samples to fit a few numbers on."""
    n_held_out = np.cumsum([len(test) for _, test in splits])
    return splits[: np.searchsorted(n_held_out, enough) + 1]


def holdout(
    n_samples: int,
    groups: np.ndarray | None = None,
    share: float = 0.1,
    seed: int = 0,
    y: np.ndarray | None = None,
) -> Split:
    """Return (kept, held-out) positions, holding out about `share` of the donors.

    Given `y`, the held-out part is one stratified fold, so `share` is rounded to one over a whole number.
    """
    if y is not None:
        return stratified_splits(y, groups, max(2, round(1 / share)), seed)[0]
    _, donors = np.unique(np.arange(n_samples) if groups is None else groups, return_inverse=True)
    n_donors = donors.max() + 1
    if n_donors < 2:
        raise InputError("All samples come from one donor (n_samples=1): add samples to hold some out.")
    held = np.random.default_rng(seed).permutation(n_donors)[donors] < np.clip(
        round(share * n_donors), 1, n_donors - 1
    )
    return np.flatnonzero(~held), np.flatnonzero(held)
