"""From a cross-validation to a model's intervals, and to its limits on how unusual a sample may be."""

from typing import cast

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import role_labels
from bulkrna.evaluation.acceleration import is_clock
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.result import Evaluation
from bulkrna.evaluation.runner import MethodRun
from bulkrna.predictor.coverage import cross_validated_coverage
from bulkrna.predictor.expression_model import novelty_limits, novelty_out_of_fold
from bulkrna.predictor.intervals import Intervals


def fit_uncertainty(result: Evaluation, seed: int) -> tuple[Intervals | None, np.ndarray, list[object]]:
    """Return the intervals, the limits of novelty, and findings on how often the intervals cover."""
    plan, refit = cast(CVPlan, result.cohort), result.study_refit
    novelty_n3 = novelty_out_of_fold(plan.adata, plan.folds, seed)
    across_n3 = None if refit is None else novelty_out_of_fold(plan.adata, refit.plan.folds, seed)
    limits = novelty_limits(novelty_n3, across_n3)
    if not plan.task.has_intervals:
        return None, limits, []
    new_donors, new_studies = _errors(plan, result.runs[0], novelty_n3), None
    if refit is not None and across_n3 is not None:
        new_studies = _errors(refit.plan, refit.run, across_n3)
    coverage = cross_validated_coverage(new_donors, new_studies, plan.target.name, is_clock(plan))
    return Intervals().fit(new_donors, new_studies), limits, list(coverage)


def _errors(plan: CVPlan, run: MethodRun, novelty_n3: np.ndarray) -> pd.DataFrame:
    off_axes_n, _, _ = novelty_n3.T
    facts = {
        "truth": plan.target.y,
        "novelty": off_axes_n,
        "donor": plan.donors.codes,
        "study": role_labels(plan.adata.obs, "study").to_numpy(),
        "fold": plan.fold_names(),
    }
    return run.scored[["prediction"]].join(pd.DataFrame(facts))
