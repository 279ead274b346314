"""How alike the samples of a group are, beyond what known causes explain."""

from dataclasses import dataclass

import numpy as np

_MOST_ROWS = 400
# Few enough that one donor's samples cannot form an axis of their own, which whitening would remove.
_MOST_IN_GROUP = 4
_RIDGE = 1.0


@dataclass(frozen=True)
class Likeness:
    """The evidence that groups are alike.

    Attributes:
        z: By how many standard errors two samples of one group are more alike than two strangers.
        closer: The share of pairs of strangers that two samples of one group are more alike than.
        recognised: The share of samples whose closest match is of their group, above chance.
    """

    z: float
    closer: float
    recognised: float


def draw_rows(code_n: np.ndarray) -> np.ndarray:
    """Choose a few samples from each of some groups, then as many lone samples as there is room for."""
    rng = np.random.default_rng(0)
    size_n = np.bincount(code_n)[code_n]
    order = np.lexsort((rng.random(len(code_n)), rng.permutation(code_n.max() + 1)[code_n], size_n == 1))
    starts_n = np.r_[True, np.diff(code_n[order]) != 0]
    place_n = np.arange(len(order)) - np.flatnonzero(starts_n)[np.cumsum(starts_n) - 1]
    # With few groups, four of each would be too few to judge by.
    most = max(_MOST_IN_GROUP, 80 // (code_n.max() + 1))
    return order[place_n < most][:_MOST_ROWS]


def likeness(z_ng: np.ndarray, code_n: np.ndarray, cause_nk: np.ndarray) -> Likeness:
    """Compare samples by their partial correlation.

    Partial correlation discounts what many samples share, such as a batch or a tissue that no column
    names, and leaves what only a few do.

    Args:
        z_ng: The samples' profiles.
        code_n: Their groups.
        cause_nk: Known causes of expression, which are regressed out.
    """
    explained_nn = cause_nk @ np.linalg.pinv(cause_nk, rcond=1e-8)
    left_nn = np.eye(len(z_ng)) - explained_nn
    z_ng = left_nn.astype(np.float32) @ z_ng
    z_ng /= z_ng.std(axis=0).clip(min=1e-3)
    z_ng /= np.linalg.norm(z_ng, axis=1, keepdims=True).clip(min=1e-6)
    precision_nn = left_nn @ np.linalg.inv(left_nn @ (z_ng @ z_ng.T) @ left_nn + _RIDGE * np.eye(len(z_ng)))
    # Regression makes samples with the same causes look unlike. An average weight on those axes undoes that.
    precision_nn += explained_nn * np.trace(precision_nn) / np.trace(left_nn)
    scale_n = np.sqrt(np.diag(precision_nn))
    alike_nn = -precision_nn / scale_n / scale_n[:, None]

    same_nn = code_n[:, None] == code_n
    mates_nn = same_nn & ~np.eye(len(code_n), dtype=bool)
    has_mate_n = mates_nn.any(axis=1)
    strangers = np.sort(alike_nn[~same_nn])
    if not has_mate_n.any() or not len(strangers):
        return Likeness(0.0, 0.5, 0.0)
    # Ranks, so that one pair of twins cannot carry a whole grouping.
    rank_m = np.searchsorted(strangers, alike_nn[np.triu(mates_nn)]) / len(strangers)
    np.fill_diagonal(alike_nn, -np.inf)
    found = np.mean(code_n[alike_nn.argmax(axis=1)][has_mate_n] == code_n[has_mate_n])
    chance = mates_nn[has_mate_n].mean()
    z = (rank_m.mean() - 0.5) * np.sqrt(12 * len(rank_m))
    return Likeness(float(z), float(rank_m.mean()), float((found - chance) / (1 - chance)))
