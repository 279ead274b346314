"""From a cross-validation to a model's intervals, and to its limits on how unusual a sample may be."""

from typing import cast

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.metadata import role_labels
from bulkrna.evaluation.acceleration import is_clock
from bulkrna.evaluation.adapting import ADAPTED, prefixed
from bulkrna.evaluation.audit.studies import StudyRefit
from bulkrna.evaluation.plan import CVPlan
from bulkrna.evaluation.result import Evaluation
from bulkrna.predictor.coverage import cross_validated_coverage
from bulkrna.predictor.intervals import Intervals
from bulkrna.predictor.novelty import novelty_limits, novelty_out_of_fold


def fit_uncertainty(
    result: Evaluation, adata: AnnData, seed: int
) -> tuple[Intervals | None, np.ndarray, list[object]]:
    """Return the intervals, the limits of novelty, and findings on how often the intervals cover.

    Args:
        adata: The cohort on the genes that the model keeps.
    """
    plan, refit = cast(CVPlan, result.cohort), result.study_refit
    novelty_nm = novelty_out_of_fold(adata, plan.folds, seed)
    across_nm = None if refit is None else novelty_out_of_fold(adata, refit.plan.folds, seed)
    limits = novelty_limits(novelty_nm, across_nm)
    if not plan.task.has_intervals:
        return None, limits, []
    new_donors, new_studies, adapted = _errors(plan, result.runs[0].scored, novelty_nm), None, None
    if refit is None and plan.held_out:  # the folds themselves are new labs
        refit, across_nm = StudyRefit(plan, result.runs[0]), novelty_nm
    if refit is not None and across_nm is not None:
        new_studies = _errors(refit.plan, refit.run.scored, across_nm)
        if (scored := prefixed(refit.run.scored, ADAPTED)) is not None:
            adapted = _errors(refit.plan, scored, across_nm)
    coverage = cross_validated_coverage(new_donors, new_studies, plan.target.name, is_clock(plan))
    return Intervals().fit(new_donors, new_studies, adapted), limits, list(coverage)


def _errors(plan: CVPlan, scored: pd.DataFrame, novelty_nm: np.ndarray) -> pd.DataFrame:
    off_axes_n = novelty_nm[:, 0]
    facts = {
        "truth": plan.target.y,
        "novelty": off_axes_n,
        "donor": plan.donors.codes,
        "study": role_labels(plan.adata.obs, "study").to_numpy(),
        "fold": plan.fold_names(),
    }
    return scored[["prediction"]].join(pd.DataFrame(facts))
