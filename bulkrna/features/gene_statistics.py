"""Per-gene statistics gathered in one pass over chunks of samples."""

import numpy as np


class GeneStatistics:
    """Running mean, variance, share of reads and share of samples expressed. NaN is skipped."""

    def __init__(self, n_genes: int) -> None:
        self.n_samples = 0
        self.mean_g = np.zeros(n_genes)
        self._observed_g = np.zeros(n_genes)
        self._squares_g = np.zeros(n_genes)
        self._cpm_g = np.zeros(n_genes)
        self._at_one_cpm_g = np.zeros(n_genes)
        self._lowest_g = np.full(n_genes, np.inf, dtype=np.float32)
        self._at_lowest_g = np.zeros(n_genes)

    def add_cpm(self, cpm_ng: np.ndarray) -> None:
        """Add a chunk on the linear scale. Its logs must be added too."""
        sum_g = cpm_ng.sum(axis=0)
        self._cpm_g += np.nansum(cpm_ng, axis=0) if np.isnan(sum_g).any() else sum_g
        self._at_one_cpm_g += _count(cpm_ng >= 1)

    def add_logs(self, x_ng: np.ndarray) -> None:
        """Add a chunk of log expression, overwriting it."""
        chunk = GeneStatistics(x_ng.shape[1]) if self.n_samples else self
        chunk.n_samples, chunk._lowest_g = len(x_ng), np.fmin(np.inf, np.fmin.reduce(x_ng, axis=0))
        chunk._at_lowest_g += _count(x_ng == chunk._lowest_g)
        missing_ng = np.isnan(x_ng)
        chunk._observed_g += len(x_ng) - _count(missing_ng)
        gaps = missing_ng if chunk._observed_g.min() < len(x_ng) else slice(0)
        x_ng[gaps] = 0
        chunk.mean_g = x_ng.sum(axis=0, dtype=np.float64) / np.maximum(chunk._observed_g, 1)
        x_ng -= chunk.mean_g.astype(np.float32)
        x_ng[gaps] = 0
        chunk._squares_g += np.einsum("ng,ng->g", x_ng, x_ng)
        if chunk is not self:
            self.merge(chunk)

    def merge(self, other: "GeneStatistics") -> None:
        """Add the samples that another has seen."""
        self.n_samples += other.n_samples
        self._cpm_g += other._cpm_g
        self._at_one_cpm_g += other._at_one_cpm_g
        self._at_lowest_g *= self._lowest_g <= other._lowest_g
        self._at_lowest_g += other._at_lowest_g * (other._lowest_g <= self._lowest_g)
        self._lowest_g = np.minimum(self._lowest_g, other._lowest_g)
        # Chan's update merges the spreads without subtracting two large sums.
        shift_g = other.mean_g - self.mean_g
        weight_g = other._observed_g / np.maximum(self._observed_g + other._observed_g, 1)
        self._squares_g += other._squares_g + shift_g**2 * self._observed_g * weight_g
        self.mean_g += shift_g * weight_g
        self._observed_g += other._observed_g

    def variance(self) -> np.ndarray:
        """Return each gene's variance, exactly zero for a constant gene."""
        varies_g = self._at_lowest_g < self._observed_g
        return varies_g * self._squares_g / np.maximum(self._observed_g, 1)

    def expressed_share(self) -> np.ndarray:
        """Return the share of samples at 1 CPM or more or, without CPM, above the gene's lowest value."""
        expressed_g = self._at_one_cpm_g if self._cpm_g.any() else self._observed_g - self._at_lowest_g
        return expressed_g / self.n_samples

    def read_share(self) -> np.ndarray:
        """Return each gene's mean share of a sample's reads; zeros if the values are not linear."""
        return self._cpm_g / (1e6 * self.n_samples)


def _count(is_ng: np.ndarray) -> np.ndarray:
    """Count each column's true values, in the narrowest integers that will do, which is quickest."""
    return is_ng.view(np.uint8).sum(axis=0, dtype=np.min_scalar_type(len(is_ng))).astype(int)
