"""Whether predictions follow the truth by more than luck.

Axes: d donors, m methods.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from bulkrna.evaluation.plan import LabelledCohort
from bulkrna.evaluation.runner import MethodRun
from bulkrna.findings import Signal
from bulkrna.tasks.base import CROSS_VALIDATION_VARIANCE

_FALSE_CLAIMS = 0.03
_SIGN_FLIPS = 2000


def find_signal(
    cohort: LabelledCohort, best: MethodRun, rivals: Sequence[MethodRun], lowest_score: float, seed: int
) -> Signal:
    """Test the best of several methods against the best that noise would give them.

    Args:
        rivals: Every method that could have been picked, `best` included.
        lowest_score: The lower end of its interval, which must lie above chance too.
    """
    share_dm = np.column_stack([agreement(cohort, run.scored) for run in rivals])
    signs = np.random.default_rng(seed).choice(np.array([-1, 1], np.float32), (_SIGN_FLIPS, len(share_dm)))
    needed = np.quantile((signs @ share_dm.astype(np.float32)).max(axis=1), 1 - _FALSE_CLAIMS)
    if cohort.cross_validated:
        needed *= np.sqrt(CROSS_VALIDATION_VARIANCE)
    chance = cohort.lead_metric.chance
    ranks = bool(agreement(cohort, best.scored).sum() > needed)
    return Signal(best.name, ranks and bool(chance is None or lowest_score > chance), len(rivals), ranks)


def agreement(cohort: LabelledCohort, scored: pd.DataFrame) -> np.ndarray:
    """Return each donor's share of a z score for how the ranks of predictions follow those of the truth."""
    task, y = cohort.task, cohort.target.y[scored.index]
    truth_nk, guess_nk = task.as_numbers(y), task.predicted_numbers(y, scored)
    product_n = np.zeros(len(scored))
    for rows in cohort.scored_apart():
        if (inside_n := scored.index.isin(rows)).any():
            product_n[inside_n] = (
                _centred_ranks(truth_nk[inside_n]) * _centred_ranks(guess_nk[inside_n])
            ).sum(1)
    total_d = pd.Series(product_n).groupby(cohort.donors.codes[scored.index]).sum().to_numpy()
    return total_d / (np.linalg.norm(total_d) or 1)


def _centred_ranks(x_nk: np.ndarray) -> np.ndarray:
    return (rankdata(x_nk, axis=0) - 0.5) / len(x_nk) - 0.5
