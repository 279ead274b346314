"""What the training samples look like, to fill in missing genes and to notice strangers."""

from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import dense, take_rows
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS
from bulkrna.features.components import principal_axes
from bulkrna.features.normaliser import Normaliser, per_million
from bulkrna.genes import match_genes

_MOST_ROWS = 2000
# Few enough that a fold's model and the final one leave about the same residual.
_NOVELTY_AXES = 20
_LEAST_STRETCH = 0.15


class ExpressionModel(BaseEstimator):
    """Probabilistic PCA of the expressed genes. It keeps no training sample.

    Attributes:
        normaliser_: Its genes and their statistics.
        axes_gk_: Unit axes, and `variance_k_` the variance along each.
        typical_g_: Each training gene's mean, in CPM if the unit is linear.
    """

    def __init__(self, n_axes: int = 200, seed: int = 0) -> None:
        self.n_axes = n_axes
        self.seed = seed

    def fit(self, adata: AnnData) -> Self:
        self.normaliser_ = Normaliser().fit(adata)
        drawn = take_rows(
            adata, np.sort(np.random.default_rng(self.seed).permutation(adata.n_obs)[:_MOST_ROWS])
        )
        z_ng = self.normaliser_.transform(drawn)
        self.axes_gk_ = principal_axes(z_ng, max(1, min(self.n_axes, len(z_ng) * 3 // 4)), self.seed)
        self.variance_k_ = np.square(z_ng @ self.axes_gk_).mean(axis=0).clip(min=1e-6)
        self.noise_ = max(0.05, float(np.square(z_ng).mean() - self.variance_k_.sum() / z_ng.shape[1]))
        if self.unit in LINEAR_UNITS:
            self.typical_g_ = (self.normaliser_.share_ * 1e6).astype(np.float32)
        else:
            self.typical_g_ = np.ma.masked_invalid(dense(drawn.X)).mean(axis=0).filled(0).astype(np.float32)
        return self

    @property
    def unit(self) -> str:
        return self.normaliser_.unit_

    @property
    def genes(self) -> np.ndarray:
        return self.normaliser_.genes_in_

    def locate(self, adata: AnnData) -> np.ndarray:
        """Return each training gene's position in a cohort, or -1."""
        return match_genes(adata.var_names, self.genes)

    def overlap(self, source_g: np.ndarray) -> float:
        """Return the share of the expressed genes that `locate` found."""
        return float(np.mean(source_g[self.normaliser_.columns_] >= 0))

    def complete(self, adata: AnnData, source_g: np.ndarray) -> tuple[AnnData, np.ndarray]:
        """Put a cohort in the training unit on the training genes, predicting the genes and values it lacks.

        Returns:
            The cohort, and the share of the expressed genes that each sample had.
        """
        x = adata.X.tocsr() if sparse.issparse(adata.X) else np.asarray(adata.X)
        x_ng = dense(x[:, source_g] if sparse.issparse(x) else np.take(x, source_g, axis=1))
        missing_ng = np.isnan(x_ng) | (source_g < 0)
        completed = AnnData(x_ng, adata.obs, pd.DataFrame(index=self.genes), {"unit": self.unit})
        if not missing_ng.any():
            return completed, np.ones(len(x_ng))
        if self.unit in LINEAR_UNITS:
            x_ng[missing_ng] = 0
            x_ng *= per_million(x_ng) * np.einsum("ng,g->n", ~missing_ng, self.normaliser_.share_)[:, None]
        np.copyto(x_ng, self.typical_g_, where=missing_ng)

        expressed = self.normaliser_.columns_
        missing_ng = np.take(missing_ng, expressed, axis=1)
        loading_gk = self.axes_gk_ * np.sqrt(self.variance_k_)
        evidence_nk = (self.normaliser_.transform(completed) * ~missing_ng) @ loading_gk
        patterns = pd.Series([np.packbits(missing_g).tobytes() for missing_g in missing_ng])
        for rows in patterns.groupby(patterns).indices.values():
            lacking = np.flatnonzero(missing_ng[rows[0]])
            lacking_mk = loading_gk[lacking].astype(float)
            precision_kk = np.diag(self.variance_k_ + self.noise_) - lacking_mk.T @ lacking_mk
            z_nm = (lacking_mk @ np.linalg.solve(precision_kk, evidence_nk[rows].T)).T.clip(-5, 5)
            x_ng[np.ix_(rows, expressed[lacking])] = self.values(z_nm, lacking)
        return completed, 1 - missing_ng.mean(axis=1)

    def values(self, z_nm: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Undo the normaliser for some of its output genes. Linear values come back as CPM."""
        logs_nm = z_nm * self.normaliser_.scale_[genes] + self.normaliser_.mean_[genes]
        if self.unit in LINEAR_UNITS:
            return np.expm1(logs_nm.clip(min=0))
        return logs_nm / LOG_FACTORS.get(self.unit, 1)

    def novelty(self, completed: AnnData) -> np.ndarray:
        """Return three measures per sample of how far it lies from the training data.

        Two are distances in SDs a gene: off the main axes, and from the mean. The third is the share by
        which its range from low to high genes is stretched or shrunk, as a wrong log base does.
        """
        z_ng, n_genes = self.normaliser_.transform(completed), len(self.axes_gk_)
        total_n = np.einsum("ng,ng->n", z_ng, z_ng, dtype=float)
        along_n = np.square(z_ng @ self.axes_gk_[:, : min(_NOVELTY_AXES, n_genes // 2)]).sum(axis=1)
        distance_2n = np.sqrt(np.array([total_n - along_n, total_n]).clip(min=1e-9) / n_genes)
        level_g = self.normaliser_.mean_ - self.normaliser_.mean_.mean()
        # The small constant keeps this near zero for z-scores, whose genes all have one level.
        stretch_n = z_ng @ (self.normaliser_.scale_ * level_g) / (level_g @ level_g + 0.1 * n_genes)
        return np.column_stack([*distance_2n, np.abs(stretch_n)])


def novelty_limits(new_donors_n3: np.ndarray, new_studies_n3: np.ndarray | None) -> np.ndarray:
    """Return the `novelty` above which a sample is unusual: a tenth beyond what the training data showed.

    That is 99% of held-out donors and, so that being from another lab is not enough, 90% of held-out
    studies. A study may have come in a wrong unit itself, so it does not excuse a stretch.
    """
    usual_3 = np.nanquantile(new_donors_n3, 0.99, axis=0)
    if new_studies_n3 is not None:
        usual_3[:2] = np.maximum(usual_3, np.nanquantile(new_studies_n3, 0.9, axis=0))[:2]
    return np.maximum(1.1 * usual_3, [0, 0, _LEAST_STRETCH])


def novelty_out_of_fold(adata: AnnData, folds: list, seed: int) -> np.ndarray:
    """Return each tested sample's `novelty` as its fold's training rows see it; NaN for the untested."""
    novelty_n3 = np.full((adata.n_obs, 3), np.nan)
    for fold in folds:
        train = np.sort(np.random.default_rng(seed).permutation(fold.train)[:_MOST_ROWS])
        model = ExpressionModel(_NOVELTY_AXES, seed).fit(take_rows(adata, train))
        novelty_n3[fold.test] = model.novelty(take_rows(adata, fold.test))
    return novelty_n3
