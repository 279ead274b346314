"""The two tables that the survival stack's experts read."""

from typing import Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import for_rows
from bulkrna.features.normaliser import Normaliser

_BOUND = 3.0
_KNOTS = np.array([0.02, 0.2, 0.4, 0.6, 0.8, 0.98])
# In standard deviations. Tied knots would make a step, which turns rounding noise into jumps.
_NARROWEST_GAP = 0.01
_TREND_DEGREE = 3
# In a small panel, a trend cannot be told from the biology.
_FEWEST_GENES_FOR_TREND = 500
# Over the median gene's, so that a few on-or-off genes, such as those of sex, cannot take over.
_WIDEST_SPREAD = 4.0


class SurvivalViews(BaseEstimator):
    """Make the `logs` and `ranks` views of standardised genes. Each sample is transformed on its own.

    `logs` removes each sample's smooth trend against the genes' mean level, which is how depth and RNA
    quality show. `ranks` then maps each gene through its training quantiles. In both, a gene is as wide as
    its log expression varies, since genes that hardly vary are mostly noise.
    """

    def fit(self, z_ng: np.ndarray, normaliser: Normaliser) -> Self:
        self.bound_ = _BOUND
        self.spread_ = np.minimum(normaliser.scale_ / np.median(normaliser.scale_), _WIDEST_SPREAD)
        self.trends_ = np.zeros((z_ng.shape[1], 0), dtype=np.float32)
        if z_ng.shape[1] >= _FEWEST_GENES_FOR_TREND:
            level_g = 2 * rankdata(normaliser.mean_) / z_ng.shape[1] - 1
            degree = 0 if normaliser.unit_ == "zscore" else _TREND_DEGREE
            curves_gk = np.polynomial.legendre.legvander(level_g, degree) / self.spread_[:, None]
            self.trends_ = np.linalg.qr(curves_gk).Q.astype(np.float32)
        level_ng = self._detrended(z_ng)
        sorted_gn = np.sort(np.ascontiguousarray(level_ng.T))
        knots_kg = sorted_gn[:, np.round(_KNOTS * (len(z_ng) - 1)).astype(int)].T.copy()
        self.knots_, self.gaps_ = knots_kg[:-1], np.diff(knots_kg, axis=0) + _NARROWEST_GAP
        ranks_ng = self._ranks(level_ng)
        self.centre_, self.scale_ = ranks_ng.mean(axis=0), np.maximum(ranks_ng.std(axis=0), 0.1)
        return self

    def transform(self, z_ng: np.ndarray) -> dict[str, np.ndarray]:
        level_ng = self._detrended(z_ng)
        ranks_ng = self._ranks(level_ng)
        ranks_ng -= self.centre_
        ranks_ng *= self.spread_ / self.scale_
        level_ng *= self.spread_
        return {"logs": level_ng, "ranks": ranks_ng}

    def _detrended(self, z_ng: np.ndarray) -> np.ndarray:
        level_ng = z_ng.clip(-self.bound_, self.bound_)

        def detrend(rows: slice) -> None:
            level_ng[rows] -= level_ng[rows] @ self.trends_ @ self.trends_.T

        for_rows(detrend, level_ng)
        return level_ng

    def _ranks(self, z_ng: np.ndarray) -> np.ndarray:
        ranks_ng = np.zeros_like(z_ng)

        def rank(rows: slice) -> None:
            for knot_g, gap_g in zip(self.knots_, self.gaps_, strict=True):
                ranks_ng[rows] += ((z_ng[rows] - knot_g) / gap_g).clip(0, 1)

        for_rows(rank, z_ng)
        return ranks_ng
