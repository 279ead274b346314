"""What twice the samples would give, from scores with fewer.

Axes: b resamples of the donors (row 0 is the cohort as it is), s sizes of the training set.
"""

from collections.abc import Sequence

import numpy as np

from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.runner import MethodRun
from bulkrna.evaluation.summary import resampled_lead
from bulkrna.findings import DoubledSamples
from bulkrna.tasks import Metric

# A score nears its limit as the size to the minus some power. A few points cannot tell which, so the
# estimate takes the middle of the usual ones, and the interval allows for all of them.
_POWERS = (0.2, 1.0)
# Of the full size. Nearer sizes differ by little but noise.
_LARGEST_FIRST_POINT = 0.8


def doubled_samples(
    plan: CVPlan, runs: Sequence[MethodRun], ranked: Sequence[MethodRun], seed: int
) -> list[DoubledSamples]:
    """Extend the learning curve of the best method that has one to twice its training samples."""
    curves: dict[str, dict[int, MethodRun]] = {}
    for run in runs:
        if run.finished and run.spec.curve and run.spec.max_rows:
            curves.setdefault(run.spec.curve["series"], {})[run.spec.max_rows] = run
    best = next((run for run in ranked if run.name in curves and not run.spec.max_rows), None)
    full = round(np.mean([len(fold.train) for fold in plan.folds]))
    if best is None or min(points := curves[best.name]) > _LARGEST_FIRST_POINT * full:
        return []
    size_s = np.array([*points, full])
    score_bs = np.column_stack([resampled_lead(plan, run.scored, seed) for run in (*points.values(), best)])
    if np.isnan(score_bs[0]).any():
        return []
    score_bs = score_bs[np.isfinite(score_bs).all(axis=1)]
    lead = plan.lead_metric
    score_b = extended(size_s, score_bs, lead, seed)
    gain_b = lead.direction * (score_b - score_bs[:, -1])
    score, gain = ((each[0], *np.quantile(each, [0.025, 0.975])) for each in (score_b, gain_b))
    return [DoubledSamples(best.name, full, score, gain)]


def extended(size_s: np.ndarray, score_bs: np.ndarray, metric: Metric, seed: int) -> np.ndarray:
    """Fit `limit + slope * size ** -power` to each row, and read it at twice the last size."""
    lowest, highest = np.log(_POWERS)
    drawn_b = np.random.default_rng(seed).uniform(lowest, highest, len(score_bs) - 1)
    power_b1 = np.exp(np.r_[(lowest + highest) / 2, drawn_b])[:, None]
    x_bs, x_twice_b = (size_s / size_s[-1]) ** -power_b1, 2.0 ** -power_b1[:, 0]
    # A small training set is one noisy draw, and says least about large ones.
    weight_s = size_s / size_s.sum()
    mean_x_b = x_bs @ weight_s
    centred_bs = x_bs - mean_x_b[:, None]
    slope_b = (centred_bs * score_bs) @ weight_s / (centred_bs**2 @ weight_s)
    score_b = score_bs @ weight_s + slope_b * (x_twice_b - mean_x_b)
    # The limit is at best a perfect score, so even the highest power only halves the distance to that.
    halfway_b = (score_bs[:, -1] + metric.bounds[metric.direction > 0]) / 2
    capped_b = (np.minimum if metric.direction > 0 else np.maximum)(score_b, halfway_b)
    return capped_b.clip(*metric.bounds)
