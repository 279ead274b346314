"""Finding the few genes, and their weights, that come closest to the teacher in new samples.

Axes: n samples, g genes, m chosen genes, k columns of the target, r rows of a factor of the covariance.
"""

from collections.abc import Sequence

import numpy as np

from bulkrna.methods.panels.teacher import Lesson, within

# How much a difference between studies' mean scores counts, beside errors inside a study.
_BETWEEN_STUDIES = 0.3
# An assay adds noise to every gene alike, which favours large fold changes. This is its variance, as a share
# of what the main axes leave of the median gene's.
_ASSAY_NOISE = 0.8
# Genes that differ between studies can be made to cancel in the training studies, but not in the next.
_STUDY_NOISE = 0.03
# What lies beyond this many SDs is not signal, and counts several times over as noise.
_OUTLYING, _OUTLIER_NOISE = 2.5, 3
_MAIN_AXES = 10
# The variance of a shift that all of a sample's genes share. Only weights that sum to zero survive it.
_DEPTH_VARIANCE = 1e4
_SWAP_ROUNDS = 2
# A stand-in gives back this share of what the panel loses without the gene.
_AS_WELL = 0.8


class Search:
    """Least squares on a denoised covariance of the genes: `factor_rg.T @ factor_rg + diag(noise_g)`.

    Among thousands of genes, some match the teacher by luck. So the weak axes of the samples, where the
    luck lies, are counted as each gene's own noise.

    Args:
        log_ng: Log expression, and `signal_nk` the standardised target.
        counting_noise_g: Further variance that is to be expected of each gene.
        zero_sum: Make each column of weights sum to zero.
    """

    def __init__(
        self,
        log_ng: np.ndarray,
        signal_nk: np.ndarray,
        study_n: np.ndarray,
        lesson: Lesson,
        counting_noise_g: np.ndarray,
        zero_sum: bool,
    ) -> None:
        log_ng = log_ng - log_ng.mean(axis=0)
        if zero_sum:
            log_ng -= log_ng.mean(axis=1, keepdims=True)
        log_ng /= np.float32(np.sqrt(len(log_ng)))
        x_ng, u_rn = within(log_ng, study_n), lesson.u_nr.T.astype(np.float32)
        between_g = np.square(log_ng - x_ng).sum(axis=0)
        bound_g = _OUTLYING * x_ng.std(axis=0)
        beyond_ng = x_ng - x_ng.clip(-bound_g, bound_g)
        x_ng -= beyond_ng
        unsteady_g = _STUDY_NOISE * between_g + _OUTLIER_NOISE * np.square(beyond_ng).sum(axis=0)
        variance_g, along_rg = np.square(x_ng).sum(axis=0), u_rn @ x_ng
        unshared_g = (variance_g - np.square(along_rg[-min(_MAIN_AXES, len(u_rn) // 4 + 1) :]).sum(0)).clip(0)
        kept_r1 = np.sqrt(lesson.eigenvalue_r / (lesson.eigenvalue_r + 1), dtype=np.float32)[:, None]
        along_rg *= kept_r1
        own_g = (variance_g - np.square(along_rg).sum(axis=0)).clip(0)

        member_sn = (study_n == np.unique(study_n)[:, None]).astype(np.float32)
        member_sn *= np.sqrt(_BETWEEN_STUDIES / member_sn.sum(axis=1, keepdims=True))
        self.factor_rg = np.vstack([along_rg, member_sn @ log_ng])
        wanted_rk = np.vstack(
            [kept_r1 * (u_rn @ lesson.answer_nk), member_sn @ (signal_nk - signal_nk.mean(0))]
        )
        self.link_gk = (self.factor_rg.T @ wanted_rk).astype(float) / np.sqrt(len(log_ng))
        self.link_gk += (own_g / np.sqrt(variance_g + 1e-9))[:, None] * lesson.effect_gk
        assay = _ASSAY_NOISE * np.median(unshared_g) + 1e-6 * (variance_g.mean() or 1)
        self.noise_g = (own_g + unsteady_g + counting_noise_g + assay).astype(float)
        self.variance_g = np.square(self.factor_rg).sum(axis=0) + self.noise_g
        self.shift = _DEPTH_VARIANCE * float(self.variance_g.mean()) * zero_sum
        self._covariances: dict[int, np.ndarray] = {}

    def choose(self, size: int, allowed_g: np.ndarray, forced: Sequence[int]) -> list[int]:
        """Add the best gene until there are `size`, then give each free place to the best gene again."""
        free: list[int] = []
        n_free = size - len(forced)
        for _ in range(n_free * (1 + _SWAP_ROUNDS)):
            free = free[1:] if len(free) == n_free else free
            free.append(int(np.where(allowed_g, self._gains([*forced, *free]), -np.inf).argmax()))
        return [*forced, *free]

    def weights(self, chosen: list[int]) -> np.ndarray:
        """Return the weights (m, k) of the chosen genes."""
        weight_mk = np.linalg.solve(self._rows(chosen)[:, chosen], self.link_gk[chosen])
        return weight_mk - weight_mk.mean(axis=0) if self.shift else weight_mk

    def stand_ins(self, chosen: list[int], gene: int, allowed_g: np.ndarray, most: int = 3) -> np.ndarray:
        """Return the genes that could take one chosen gene's place, best first."""
        gain_g = self._gains([other for other in chosen if other != gene])
        fit = np.flatnonzero(
            allowed_g & (gain_g >= _AS_WELL * gain_g[gene]) & (np.arange(len(gain_g)) != gene)
        )
        return fit[np.argsort(-gain_g[fit], kind="stable")[:most]]

    def _gains(self, chosen: list[int]) -> np.ndarray:
        """Return the variance of the teacher that each gene would explain beyond the chosen ones."""
        if not chosen:  # one gene alone cannot cancel the depth
            return np.square(self.link_gk).sum(axis=1) / self.variance_g
        rows_mg = self._rows(chosen)
        whiten_mm = np.linalg.inv(np.linalg.cholesky(rows_mg[:, chosen]))
        known_mg = whiten_mm @ rows_mg
        left_gk = self.link_gk - known_mg.T @ (whiten_mm @ self.link_gk[chosen])
        new_g = self.variance_g + self.shift - np.einsum("mg,mg->g", known_mg, known_mg)
        gain_g = np.square(left_gk).sum(axis=1) / np.maximum(new_g, self.noise_g)
        gain_g[chosen] = -np.inf
        return gain_g

    def _rows(self, genes: list[int]) -> np.ndarray:
        for gene in set(genes) - self._covariances.keys():
            covariance_g = (self.factor_rg[:, gene] @ self.factor_rg).astype(float) + self.shift
            covariance_g[gene] += self.noise_g[gene]
            self._covariances[gene] = covariance_g
        return np.array([self._covariances[gene] for gene in genes])
