"""The stack for times to an event: Cox experts, blended by their likelihood on held-out donors."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from bulkrna.cohort.matrix import as_anndata
from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.survival.cox import fit_cox
from bulkrna.cohort.survival.outcomes import checked_outcomes, inner_splits
from bulkrna.cohort.survival.risk_sets import RiskSets
from bulkrna.cohort.tags import CohortReader
from bulkrna.features.depth import evened
from bulkrna.features.normaliser import Normaliser
from bulkrna.heads.survival import SurvivalHead
from bulkrna.stack.survival_experts import EXPERTS, Experts
from bulkrna.stack.survival_views import SurvivalViews

_MOST_GENES = 20_000
_FOLDS = 5
# The prior standard deviation of a change in one expert's part, as a share of the whole signal.
_LEEWAY = 0.4


class StackSurvival(SurvivalHead, CohortReader):
    """`stack` for `outcomes(time, event)`. It holds a few numbers a gene, and nothing of any sample.

    A sample's prediction does not depend on the samples predicted with it.

    Args:
        seed: Seeds the inner folds.
        horizons: The times at which `predict_table` gives chances of survival.

    Attributes:
        shares_: Each expert's weight in the blend.
        coef_: The blend's coefficients for each view.
    """

    def __init__(self, seed: int = 0, horizons: Sequence[float] = ()) -> None:
        self.seed = seed
        self.horizons = horizons

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Fit to a cohort as read: an AnnData, DataFrame or array. Inner folds keep `groups` whole."""
        self.fit_held_out(X, y, groups)
        return self

    def fit_held_out(self, X: Any, y: Any, groups: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Fit, and return the training rows that inner folds held out, with the risks that they got."""
        adata = as_anndata(X)
        y, weight_n = checked_outcomes(y, adata.n_obs), donor_shares(groups, adata.n_obs)
        self.normaliser_ = Normaliser(n_genes=_MOST_GENES)
        z_ng = self.normaliser_.fit_transform(evened(adata, y))
        self.n_features_in_ = self.normaliser_.n_features_in_
        self.views_ = SurvivalViews().fit(z_ng, self.normaliser_)
        experts = Experts(self.views_.transform(z_ng), y, weight_n)

        score_ne = np.full((len(y), len(EXPERTS)), np.nan)
        for train, test in inner_splits(y, groups, _FOLDS, self.seed):
            score_ne[test] = experts.scores(experts.fit(train))[test]
        held_n = ~np.isnan(score_ne[:, 0])
        self.shares_ = blend(score_ne[held_n], RiskSets(y[held_n], weight_n[held_n]))
        coef_eg = experts.fit(np.arange(len(y)))
        view_e = np.array([expert.view for expert in EXPERTS])
        self.coef_ = {view: (self.shares_ * (view_e == view)) @ coef_eg for view in experts.views}
        self._calibrate(score_n := score_ne @ self.shares_, y, weight_n)
        return np.flatnonzero(held_n), self._risks(score_n[held_n])

    def _scores(self, X: Any) -> np.ndarray:
        views = self.views_.transform(self.normaliser_.transform(X))
        return np.sum([views[view] @ coef_g for view, coef_g in self.coef_.items()], axis=0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


def blend(score_he: np.ndarray, sets: RiskSets) -> np.ndarray:
    """Return weights that leave the experts' usual shares only as far as the held-out events insist.

    The stronger the signal, the more they may move, so that a weak cohort keeps the usual blend.
    """
    share_e = np.array([expert.share for expert in EXPERTS], dtype=float)
    score_he = score_he - score_he.mean(axis=0)
    usual_h = score_he @ share_e
    (slope,) = fit_cox(usual_h[:, None], sets, penalty=usual_h.var(), lowest=0)
    if (leeway := _LEEWAY * slope * usual_h.std()) <= 0:
        return share_e
    change_e = fit_cox(score_he, sets, score_he.var(axis=0) / leeway**2, slope * usual_h, -slope * share_e)
    return share_e + change_e / slope
