"""Putting the samples of different studies and platforms on one scale, one sample at a time."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import for_rows, over_rows
from bulkrna.stack.algebra import mean_squares, orthonormal, product
from bulkrna.stack.strata import Recogniser, Strata

# In a small panel, a sample's overall level and trend cannot be told from its biology.
_FEWEST_GENES_TO_LEVEL = 500
_TREND_DEGREE = 3
# A gene's variance in one stratum is shrunk towards its variance in all, which counts as this many samples.
_POOLED_SAMPLES = 10
_SOFT_BOUND = 2.0
# Multiples of the distance that nearly all of a stratum's own samples stay within.
_FAMILIAR, _FOREIGN = 1.1, 1.5


class View(NamedTuple):
    """Samples as the experts read them.

    Attributes:
        z_ng: Standardised, softly bounded and unskewed expression, without the stratum's mean.
        member_ns: How far each sample belongs to each training stratum. Rows sum to one.
        foreign_n: From zero, for a sample like those in training, to one for another lab's.
    """

    z_ng: np.ndarray
    member_ns: np.ndarray
    foreign_n: np.ndarray


class Harmoniser(BaseEstimator):
    """Standardise each sample within the training stratum that its expression looks like.

    A sample's overall level and spread, and its smooth trend against the genes' mean level (depth, globin,
    library preparation), are removed too. A sample like no stratum loses instead every direction in which
    the strata differ.

    Args:
        has_levels: Whether genes have their own mean levels, as in any unit but z-scores.

    Attributes:
        means_: Each stratum's mean of each gene; `spreads_` is the standard deviation.
        spread_: Each gene's standard deviation within strata, relative to a typical gene's.
        limits_: The distances from each stratum (s, 2) at which a sample starts to be, and is, foreign.
    """

    def __init__(self, has_levels: bool = True) -> None:
        self.has_levels = has_levels

    def fit(self, x_ng: np.ndarray, missing_ng: np.ndarray | None, strata: Strata) -> Self:
        self.fit_transform(x_ng, missing_ng, strata)
        return self

    def fit_transform(self, x_ng: np.ndarray, missing_ng: np.ndarray | None, strata: Strata) -> View:
        """Learn from log expression, which is overwritten. Values marked missing are ignored."""
        code_n, self.are_tissues_ = strata
        self.levelled_ = self.has_levels and x_ng.shape[1] >= _FEWEST_GENES_TO_LEVEL
        self.soft_bound_ = _SOFT_BOUND
        for_rows(lambda rows: self._level(x_ng[rows]), x_ng)
        self._fit_strata(x_ng, code_n)
        self.recogniser_ = Recogniser() if code_n.max() else None
        one_n = np.ones(len(x_ng), dtype=np.float32)
        member_ns = self.recogniser_.fit_transform(x_ng, code_n) if self.recogniser_ else one_n[:, None]

        distance_n = np.empty_like(one_n)

        def bound(rows: slice) -> np.ndarray:
            z_ng = self._within(x_ng[rows], member_ns[rows], None if missing_ng is None else missing_ng[rows])
            distance_n[rows] = np.sqrt(mean_squares(z_ng, axis=1))
            z_ng = np.tanh(z_ng / self.soft_bound_, out=x_ng[rows])
            square_ng = z_ng * z_ng
            higher = (np.einsum("ng,ng->g", square_ng, power_ng) for power_ng in (z_ng, square_ng))
            return np.array([z_ng.sum(axis=0), square_ng.sum(axis=0), *higher])

        self._fit_shape(sum(over_rows(bound, x_ng), np.zeros((4, x_ng.shape[1]))), len(x_ng))
        self.typical_distance_ = float(np.median(distance_n)) + 1e-6
        limit_s = [np.quantile(distance_n[code_n == code], 0.97) for code in range(len(self.means_))]
        self.limits_ = np.outer(np.maximum(limit_s, 1), [_FAMILIAR, _FOREIGN]).astype(np.float32)
        for_rows(lambda rows: self._standardised(x_ng[rows]), x_ng)
        return View(x_ng, member_ns, 0 * one_n)

    def transform(self, x_mg: np.ndarray, missing_mg: np.ndarray | None) -> View:
        """Harmonise log expression, which is overwritten."""
        for_rows(lambda rows: self._level(x_mg[rows]), x_mg)
        one_m = np.ones((len(x_mg), 1), dtype=np.float32)
        member_ms = self.recogniser_.transform(x_mg) if self.recogniser_ else one_m

        def harmonise(rows: slice) -> np.ndarray:
            missing_rg = None if missing_mg is None else missing_mg[rows]
            x_mg[rows], foreign_r = self._harmonised(x_mg[rows], member_ms[rows], missing_rg)
            return foreign_r

        foreign_m = np.concatenate([one_m[:0, 0], *over_rows(harmonise, x_mg)])
        return View(x_mg, member_ms, foreign_m)

    def _harmonised(
        self, x_mg: np.ndarray, member_ms: np.ndarray, missing_mg: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the samples' genes and how foreign they are. Foreign samples' memberships are evened out."""
        z_mg = self._within(x_mg, member_ms, missing_mg)
        start_m, end_m = product(member_ms, self.limits_).T
        foreign_m = np.clip((np.sqrt(mean_squares(z_mg, axis=1)) - start_m) / (end_m - start_m), 0, 1)
        if (far := np.flatnonzero(foreign_m)).size:
            share_m, even_ms = foreign_m[far, None], np.full_like(member_ms[far], 1 / len(self.means_))
            apart_mg = self._within(x_mg[far], even_ms, None if missing_mg is None else missing_mg[far])
            apart_mg = _without(apart_mg, self.differences_)
            z_mg[far] += share_m * (apart_mg - z_mg[far])
            excess_m = np.maximum(np.sqrt(mean_squares(z_mg[far], axis=1)) / self.typical_distance_, 1)
            # Shrinking the whole sample keeps its shifts from pressing every gene against the bound.
            z_mg[far] /= excess_m[:, None] ** share_m
            if not self.are_tissues_:
                member_ms[far] += share_m * (even_ms - member_ms[far])
        z_mg /= self.soft_bound_
        return self._standardised(np.tanh(z_mg, out=z_mg)), foreign_m

    def _fit_strata(self, x_ng: np.ndarray, code_n: np.ndarray) -> None:
        is_ns = (code_n[:, None] == np.arange(code_n.max() + 1)).astype(np.float32)
        size_s = is_ns.sum(axis=0)[:, None]
        self.means_ = product(is_ns.T, x_ng) / size_s

        def squares(rows: slice) -> np.ndarray:
            return product(is_ns[rows].T, np.square(x_ng[rows] - self.means_[code_n[rows]]))

        squares_sg = sum(over_rows(squares, x_ng), np.zeros_like(self.means_))
        typical_s = np.median(squares_sg / size_s, axis=1, keepdims=True)
        typical_s = np.maximum(typical_s, 0.01 * (squares_sg / size_s).mean(axis=1, keepdims=True)) + 1e-12
        variance_g = (squares_sg / typical_s).sum(axis=0) / size_s.sum() + 1e-3
        self.spread_ = np.sqrt(variance_g)
        self.spreads_ = np.sqrt(
            (squares_sg + _POOLED_SAMPLES * typical_s * variance_g) / (size_s + _POOLED_SAMPLES)
        )

        level_g, n_trends = self.means_.mean(axis=0), (_TREND_DEGREE + 1) * self.levelled_
        trends_gk = np.polynomial.legendre.legvander(2 * rankdata(level_g) / len(level_g) - 1, _TREND_DEGREE)
        # In a small panel, the directions in which strata differ would take the signal with them.
        differences_gs = (self.means_[1:] - level_g).T[:, : len(level_g) // 100]
        basis_gk = orthonormal(
            np.c_[trends_gk[:, :n_trends], differences_gs] / self.spreads_.mean(axis=0)[:, None]
        )
        self.trends_, self.differences_ = basis_gk[:, :n_trends].copy(), basis_gk[:, n_trends:].copy()

    def _fit_shape(self, sums_mg: np.ndarray, n_samples: int) -> None:
        """From the bounded genes' four moments, bend each against whatever skew is beyond chance."""
        m1_g, m2_g, m3_g, m4_g = sums_mg / n_samples
        spread_g = np.sqrt(np.maximum(m2_g - m1_g**2, 1e-4))
        skew_g, chance = (m3_g - m1_g * (3 * m2_g - 2 * m1_g**2)) / spread_g**3, 2 * np.sqrt(6 / n_samples)
        # Up to a half, the bent values keep their order.
        bend_g = np.clip((skew_g - skew_g.clip(-chance, chance)) / (4 * spread_g), -0.5, 0.5)
        centre_g, square_g = m1_g - bend_g * m2_g, m2_g - 2 * bend_g * m3_g + bend_g**2 * m4_g
        scale_g = np.sqrt(np.maximum(square_g - centre_g**2, 0)) + 0.01
        self.bend_, self.centre_, self.scale_ = np.array([bend_g, centre_g, scale_g], dtype=np.float32)

    def _level(self, x_ng: np.ndarray) -> None:
        if self.levelled_:
            x_ng -= x_ng.mean(axis=1, keepdims=True)
            x_ng /= np.sqrt(mean_squares(x_ng, axis=1))[:, None] + 1e-12

    def _within(self, x_ng: np.ndarray, member_ns: np.ndarray, missing_ng: np.ndarray | None) -> np.ndarray:
        z_ng = x_ng - (product(member_ns, self.means_) if self.recogniser_ else self.means_)
        z_ng /= product(member_ns, self.spreads_) if self.recogniser_ else self.spreads_
        if missing_ng is not None:
            z_ng[missing_ng] = 0
        return _without(z_ng, self.trends_)

    def _standardised(self, bounded_ng: np.ndarray) -> np.ndarray:
        bounded_ng *= 1 - self.bend_ * bounded_ng
        bounded_ng -= self.centre_
        bounded_ng /= self.scale_
        return bounded_ng


def _without(z_ng: np.ndarray, basis_gk: np.ndarray) -> np.ndarray:
    if basis_gk.size:
        z_ng -= product(product(z_ng, basis_gk), basis_gk.T)
    return z_ng
