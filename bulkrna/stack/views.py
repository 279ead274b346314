"""Two ways of looking at standardised expression, whose errors differ."""

from typing import Self

import numpy as np
import torch
from scipy.special import ndtr
from scipy.stats import rankdata
from sklearn.base import BaseEstimator
from torch import Tensor

from bulkrna.stack.algebra import array, tensor

_BOUND = 3.0
_KNOTS = ndtr(np.linspace(-2, 2, 5))
# In standard deviations. Tied knots would make a step, which turns rounding noise into jumps.
_NARROWEST_GAP = 0.01
_TREND_DEGREE = 3
# In a small panel, a trend cannot be told from the biology.
_FEWEST_GENES_FOR_TREND = 500


class Views(BaseEstimator):
    """Make the `logs` and `scores` views. Each sample is transformed on its own.

    Both remove each sample's smooth trend against the genes' mean level, which is how depth, globin and
    library preparation show. `logs` bounds the values first. `scores` then maps each gene through its
    training quantiles to an even, bell-like spread, so that skewed genes count like any other.

    Attributes:
        spread_: The standard deviation of each gene's log expression.
        trends_: For each view, the curves that it removes.
    """

    def fit(self, z_ng: np.ndarray, level_g: np.ndarray | None, spread_g: np.ndarray) -> Self:
        self.fit_transform(z_ng, level_g, spread_g)
        return self

    def fit_transform(
        self, z_ng: np.ndarray, level_g: np.ndarray | None, spread_g: np.ndarray
    ) -> dict[str, Tensor]:
        """Learn from standardised genes with the given mean logs (None if unknown) and deviations."""
        self.spread_ = spread_g
        trends_gk = np.zeros((len(spread_g), 0), dtype=np.float32)
        if level_g is not None and len(level_g) >= _FEWEST_GENES_FOR_TREND:
            curves_gk = np.polynomial.legendre.legvander(
                2 * rankdata(level_g) / len(level_g) - 1, _TREND_DEGREE
            )
            trends_gk = array(torch.linalg.qr(tensor(curves_gk / spread_g[:, None])).Q.float())
        self.trends_ = {"logs": trends_gk, "scores": trends_gk}
        level_ng = self._detrended(tensor(z_ng).clone(), "scores")
        sorted_gn = array(level_ng.T.clone(memory_format=torch.contiguous_format))
        sorted_gn.sort()
        self.knots_ = sorted_gn[:, np.round(_KNOTS * (len(z_ng) - 1)).astype(int)].T.copy()
        scores_ng = self._scores(level_ng)
        self.centre_ = array(scores_ng.mean(dim=0))
        scores_ng -= tensor(self.centre_)
        self.scale_ = np.maximum(array(scores_ng.square().mean(dim=0).sqrt()), 0.1)
        return {"logs": self._logs(z_ng), "scores": scores_ng.div_(tensor(self.scale_))}

    def transform(self, z_mg: np.ndarray) -> dict[str, Tensor]:
        scores_mg = self._scores(self._detrended(tensor(z_mg).clone(), "scores"))
        scores_mg.sub_(tensor(self.centre_)).div_(tensor(self.scale_))
        return {"logs": self._logs(z_mg), "scores": scores_mg}

    def _logs(self, z_ng: np.ndarray) -> Tensor:
        return self._detrended(tensor(z_ng).clamp(-_BOUND, _BOUND), "logs")

    def _detrended(self, z_ng: Tensor, view: str) -> Tensor:
        trends_gk = tensor(self.trends_[view])
        return z_ng.addmm_(z_ng @ trends_gk, trends_gk.T, alpha=-1)

    def _scores(self, z_ng: Tensor) -> Tensor:
        knots_kg = tensor(self.knots_)
        slope_kg = 1 / (knots_kg.diff(dim=0) + _NARROWEST_GAP)
        scores_ng, part_ng = torch.zeros_like(z_ng), torch.empty_like(z_ng)
        for knot_g, slope_g in zip(knots_kg[:-1], slope_kg, strict=True):
            scores_ng += torch.addcmul(-knot_g * slope_g, z_ng, slope_g, out=part_ng).clamp_(0, 1)
        return scores_ng
