"""A batch of new samples beside the reference: how far it is shifted, and on what scale it measures."""

from functools import cached_property

import numpy as np
from anndata import AnnData
from scipy.optimize import nnls

from bulkrna.cohort.matrix import random_rows, take_rows
from bulkrna.cohort.units import LINEAR_UNITS, convertible
from bulkrna.methods.adaptation.logs import needs_depth, to_logs, values_on
from bulkrna.methods.adaptation.reference import FEWEST_DONORS, FEWEST_GENES_FOR_TRENDS, Reference

# Sequencing and PCR measure true fold changes. Arrays compress them, and z-scores stretch them.
_TRUE_TO_SCALE = (*LINEAR_UNITS, "ct")
# A mean squared shift, in variances within a study, at which half of it is corrected.
_SHIFT_THAT_MATTERS = 0.05
_SD_PER_MAD = 1.48
# In medians of the samples' distances from their mean.
_OUTLYING = 2.5


class Batch:
    """New samples as natural logs of the training genes.

    Args:
        source_g: Each training gene's position in the cohort, or -1.
        most_rows: A larger batch is read from a draw of this many samples.

    Attributes:
        rows: The samples that are read, which leaves out any that lie far from the rest.
        logs_ng: Their logs, with NaN for what they lack.
        known_g: The genes that enough samples have; `used_g` are those among them that are expressed.
        mean_g: The batch's mean; `spread_g` is its standard deviation.
    """

    def __init__(
        self,
        reference: Reference,
        adata: AnnData,
        source_g: np.ndarray,
        donor_n: np.ndarray,
        most_rows: int = 2000,
    ) -> None:
        self.reference, self.adata, self.source_g, self.unit = reference, adata, source_g, adata.uns["unit"]
        rows = random_rows(adata.n_obs, most_rows, 0)
        x_ng = values_on(adata if adata.n_obs <= most_rows else take_rows(adata, rows), source_g)
        self.known_g = (~np.isnan(x_ng)).sum(axis=0) >= min(FEWEST_DONORS, (len(rows) + 1) // 2)
        self.used_g = self.known_g & reference.expressed_g_
        x_ng[:, ~self.known_g] = np.nan
        self.by_depth = needs_depth(self.unit, self.known_g)
        logs_ng = to_logs(x_ng, self.unit, reference.share_g_, self.by_depth)
        usual_n = _not_outliers(np.compress(self.used_g, logs_ng, axis=1), donor_n[rows])
        self.rows, self.logs_ng = rows[usual_n], logs_ng[usual_n]
        self.n_donors = len(np.unique(donor_n[self.rows]))
        self.mean_g, centred_ng, seen_ng = _centred(self.logs_ng)
        squares_g = np.einsum("ng,ng->g", centred_ng, centred_ng)
        self.spread_g = np.sqrt(squares_g / (seen_ng.sum(axis=0) - 1).clip(min=1), dtype=np.float32)
        self.known_g &= ~np.isnan(self.mean_g)
        self.used_g &= self.known_g

    @cached_property
    def anchor(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and spread that the training data has for the batch's blend of tissues."""
        reference = self.reference
        weight_ts = (np.unique(reference.tissue_s_)[:, None] == reference.tissue_s_) * reference.donors_s_
        means_tg = (weight_ts / weight_ts.sum(axis=1, keepdims=True)) @ reference.means_sg_
        profiles_tg = means_tg[:, self.used_g]
        share_t = nnls((profiles_tg.T - profiles_tg.mean(axis=1)), self.mean_g[self.used_g])[0]
        if share_t.sum() == 0 or self.unit == "zscore":  # z-scores have no profile to go by
            share_t = weight_ts.sum(axis=1)
        share_t = share_t / share_t.sum()
        mean_g = share_t @ means_tg
        spread_g = np.sqrt(reference.spread_g_**2 + share_t @ (means_tg - mean_g) ** 2)
        return mean_g.astype(np.float32), spread_g.astype(np.float32)

    @cached_property
    def gain(self) -> float:
        """How many times wider than in training the platform shows the same fold change."""
        if self._true_to_scale:
            return 1.0
        # A few samples give a noisy ratio, and a few genes one that depends on the mix of labels.
        noise = 0.15 / (self.n_donors - 1) + 0.25 / self.used_g.sum()
        return float(self._spread_ratio ** (0.5 / (0.5 + noise)))

    @cached_property
    def slope_g(self) -> np.ndarray:
        """What each gene's deviations are multiplied by, to vary as they did in training."""
        if self._true_to_scale and self.used_g.sum() < FEWEST_GENES_FOR_TRENDS:
            return np.ones_like(self.mean_g)  # equal slopes let a panel's loading cancel
        spread_g = self.anchor[1]
        floor = np.median(spread_g[self.used_g]) / 11
        trust = (1 if self.unit == "zscore" else 0.7) * (self.n_donors - 1) / (self.n_donors + 9)
        seen_g = self.spread_g / self._spread_ratio + floor
        if self.unit != "zscore":  # in a batch of one class, the label's genes should vary less
            least_g = (
                np.sqrt(((spread_g - floor) ** 2 - self.reference.label_variance_g_).clip(min=0)) + floor
            )
            spread_g = np.minimum(np.maximum(seen_g, least_g), spread_g)
        own_g = spread_g / seen_g
        return (own_g.clip(1 / 4, 4) ** trust / self.gain).astype(np.float32)

    @cached_property
    def strength(self) -> float:
        """From 0, if the batch could be more samples of a training study, to 1 if it plainly is not."""
        if not convertible(self.unit, self.reference.unit_):
            return 1.0
        return self.shift_from(self.reference.means_sg_, self.reference.donors_s_)

    def deviations(self) -> np.ndarray:
        """Return the `used_g` less their means, with zero for what a sample lacks."""
        centred_ng = np.compress(self.used_g, self.logs_ng, axis=1)
        centred_ng -= self.mean_g[self.used_g]
        centred_ng[np.isnan(centred_ng)] = 0
        return centred_ng

    def shift_from(self, means_sg: np.ndarray, donors_s: np.ndarray) -> float:
        """Return the `strength` of the batch's shift from any studies with these means and sizes."""
        reference, used_g = self.reference, self.used_g
        spread_g = reference.spread_g_[used_g]
        # A batch may pool training studies. What its labels or its donors explain is no shift either.
        biology_gd = (reference.effect_kg_[:, used_g] / spread_g).T
        means_gs = (means_sg[:, used_g] / spread_g).T
        z_ng = self.deviations() / spread_g
        shift_gs = (self.mean_g[used_g] / spread_g)[:, None] - means_gs
        least_scatter = 1.0
        if used_g.sum() >= FEWEST_GENES_FOR_TRENDS:
            biology_gd = np.hstack([biology_gd, reference.axes_gd_[used_g[reference.expressed_g_]]])
            least_scatter = reference.noise_
        inverse_dg = np.linalg.pinv(biology_gd, 1e-4)
        shift_gs -= biology_gd @ (inverse_dg @ shift_gs)
        z_ng -= (z_ng @ inverse_dg.T.astype(np.float32)) @ biology_gd.T.astype(np.float32)
        share_s = _nearest_blend(shift_gs)
        scatter = max(least_scatter, np.square(z_ng).sum() / max(1, len(z_ng) - 1) / used_g.sum())
        by_chance = scatter / self.n_donors + share_s**2 @ (1 / donors_s)
        if (freedom := used_g.sum() - np.linalg.matrix_rank(biology_gd, rtol=1e-4)) < 1:
            return 0.5
        squares = np.square(shift_gs @ share_s).sum() / freedom
        excess = max(0, squares - by_chance * (1.3 + 2 * np.sqrt(2 / freedom)))
        return float(excess**2 / (excess**2 + _SHIFT_THAT_MATTERS**2))

    def distance_from(self, means_sg: np.ndarray) -> float:
        """Return by how many natural logs a typical gene is off its level in the nearest of these means."""
        spread_g = self.reference.spread_g_[self.used_g]
        nearest = typical_gap(self.mean_g[self.used_g] - means_sg[:, self.used_g]).min()
        return float(np.sqrt(max(0, nearest**2 - np.median(spread_g) ** 2 / self.n_donors)))

    @property
    def mean_is_informative(self) -> bool:
        """Centring erases a batch's mean, and so do another assay's offsets if too few to cancel."""
        if "zscore" in (self.unit, self.reference.unit_):
            return False
        return self.used_g.sum() >= FEWEST_GENES_FOR_TRENDS or convertible(self.unit, self.reference.unit_)

    @property
    def likeness(self) -> float | None:
        """The mean's correlation with the training data's, where both are sequenced libraries."""
        if not self._true_to_scale or self.used_g.sum() < FEWEST_GENES_FOR_TRENDS:
            return None
        means_sg = np.vstack([self.mean_g, self.anchor[0], self.reference.means_sg_])
        return float(np.corrcoef(means_sg[:, self.used_g])[0, 1:].max())

    @property
    def _true_to_scale(self) -> bool:
        return self.unit in _TRUE_TO_SCALE and self.reference.unit_ in _TRUE_TO_SCALE

    @cached_property
    def _spread_ratio(self) -> float:
        spread_g = self.anchor[1][self.used_g]
        ratio_g = self.spread_g[self.used_g] / (spread_g - np.median(spread_g) / 11).clip(min=1e-6)
        # The median of a few samples' standard deviation is below the true one.
        return float(np.median(ratio_g[ratio_g > 0]) / np.sqrt(1 - 2 / 3 / (len(self.rows) - 1)))


def typical_gap(difference_sg: np.ndarray) -> np.ndarray:
    """Return a robust standard deviation of each row."""
    return _SD_PER_MAD * np.median(np.abs(difference_sg - np.median(difference_sg, axis=1)[:, None]), axis=1)


def _centred(logs_ng: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each gene's mean or NaN, the values less that with zero for gaps, and which are no gaps."""
    seen_ng = ~np.isnan(logs_ng)
    centred_ng = np.where(seen_ng, logs_ng, 0)
    with np.errstate(invalid="ignore"):
        mean_g = (centred_ng.sum(axis=0) / seen_ng.sum(axis=0)).astype(logs_ng.dtype)
    return mean_g, np.subtract(centred_ng, mean_g, out=centred_ng, where=seen_ng), seen_ng


def _not_outliers(logs_ng: np.ndarray, donor_n: np.ndarray) -> np.ndarray:
    """Mark the samples that are like the rest, so that a failed library does not pass for the lab's shift."""
    _, centred_ng, seen_ng = _centred(logs_ng)
    size_n = seen_ng.sum(axis=1)
    distance_n = np.sqrt(np.einsum("ng,ng->n", centred_ng, centred_ng) / size_n.clip(min=1))
    usual_n = size_n > 0
    usual_n &= distance_n <= _OUTLYING * np.median(distance_n[usual_n] if usual_n.any() else 0)
    # Among a few genes, the samples that lie far out are the cases.
    can_tell = logs_ng.shape[1] >= FEWEST_GENES_FOR_TRENDS
    return usual_n | (not can_tell or len(np.unique(donor_n[usual_n])) < FEWEST_DONORS)


def _nearest_blend(shift_gs: np.ndarray) -> np.ndarray:
    """Return the shares, summing to one, that leave the smallest blend of the columns."""
    scaled_gs = shift_gs / (np.linalg.norm(shift_gs, axis=0).min() + 1e-9)
    share_s = nnls(np.vstack([scaled_gs, np.ones(shift_gs.shape[1])]), np.r_[np.zeros(len(shift_gs)), 1])[0]
    return share_s / share_s.sum()
