"""Saying whether a run's methods were trained on thinned counts."""

import numpy as np

from bulkrna.evaluation.plan import CVPlan
from bulkrna.features.depth import even_depths
from bulkrna.findings import Thinned


def thinning_in(plan: CVPlan) -> list[Thinned]:
    """Return the finding, if depth tracks the target among some fold's training samples."""
    by_fold = [even_depths(plan.adata, plan.target.y[fold.train], fold.train) for fold in plan.folds]
    if not (thinned := [depth_n for depth_n in by_fold if depth_n is not None]):
        return []
    return [Thinned(len(thinned), len(by_fold), float(np.nanmedian(np.concatenate(thinned))))]
