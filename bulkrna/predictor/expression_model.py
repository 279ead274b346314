"""What the training samples look like, to fill in missing genes and to notice strangers."""

from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import dense, random_rows, take_rows
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS
from bulkrna.features.components import principal_axes
from bulkrna.features.normaliser import Normaliser, per_million
from bulkrna.methods.adaptation.logs import needs_depth, to_logs

MOST_ROWS = 2000
# Few enough that a fold's model and the final one leave about the same residual.
NOVELTY_AXES = 20
_FEWEST_TO_TELL_A_TISSUE = 50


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
        drawn = take_rows(adata, random_rows(adata.n_obs, MOST_ROWS, self.seed))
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

    def complete(self, adata: AnnData) -> tuple[AnnData, np.ndarray]:
        """Predict the values that are NaN in a cohort on the training genes. Its array is changed.

        Returns:
            The cohort, and which of the expressed genes each sample had.
        """
        x_ng, unit = adata.X, adata.uns["unit"]
        missing_ng = np.isnan(x_ng)
        if not missing_ng.any():
            return adata, np.ones((len(x_ng), len(self.axes_gk_)), dtype=bool)
        to_cpm_n1 = np.ones((len(x_ng), 1), dtype=np.float32)
        if needs_depth(unit, ~(absent_g := missing_ng.all(axis=0))):
            share_n = np.einsum("ng,g->n", ~missing_ng, self.normaliser_.share_)
            to_cpm_n1 = (per_million(x_ng) * share_n[:, None]).clip(min=1e-9).astype(np.float32)
        np.copyto(x_ng, self.typical_g_ / to_cpm_n1, where=missing_ng)

        expressed = self.normaliser_.columns_
        missing_ng = np.take(missing_ng, expressed, axis=1)
        loading_gk = self.axes_gk_ * np.sqrt(self.variance_k_)
        evidence_nk = (self.normaliser_.transform(adata) * ~missing_ng) @ loading_gk
        patterns = pd.Series([np.packbits(missing_g).tobytes() for missing_g in missing_ng])
        for rows in patterns.groupby(patterns).indices.values():
            lacking = np.flatnonzero(missing_ng[rows[0]])
            lacking_mk = loading_gk[lacking].astype(float)
            precision_kk = np.diag(self.variance_k_ + self.noise_) - lacking_mk.T @ lacking_mk
            z_nm = (lacking_mk @ np.linalg.solve(precision_kk, evidence_nk[rows].T)).T.clip(-5, 5)
            x_ng[np.ix_(rows, expressed[lacking])] = self.values(z_nm, lacking) / to_cpm_n1[rows]
        if unit in LINEAR_UNITS and not needs_depth(unit, ~absent_g):
            # Values that were given per million must stay so, whatever is predicted for the other genes.
            room_n = (1e6 - x_ng[:, ~absent_g].sum(axis=1)).clip(min=1)
            x_ng[:, absent_g] *= (room_n / x_ng[:, absent_g].sum(axis=1).clip(min=1e-9))[:, None]
        return adata, ~missing_ng

    def values(self, z_nm: np.ndarray, genes: np.ndarray) -> np.ndarray:
        """Undo the normaliser for some of its output genes. Linear values come back as CPM."""
        logs_nm = z_nm * self.normaliser_.scale_[genes] + self.normaliser_.mean_[genes]
        if self.unit in LINEAR_UNITS:
            return np.expm1(logs_nm.clip(min=0))
        return logs_nm / LOG_FACTORS.get(self.unit, 1)

    def simulate(self, obs: pd.DataFrame) -> AnnData:
        """Draw a sample like those in training for each row of a sample sheet."""
        rng, (n_genes, n_axes) = np.random.default_rng(self.seed), self.axes_gk_.shape
        z_ng = (
            rng.normal(0, np.sqrt(self.variance_k_), (len(obs), n_axes)).astype(np.float32) @ self.axes_gk_.T
        )
        z_ng += np.sqrt(self.noise_) * rng.standard_normal(z_ng.shape, dtype=np.float32)
        x_ng = np.tile(self.typical_g_, (len(obs), 1))
        x_ng[:, self.normaliser_.columns_] = self.values(z_ng - z_ng.mean(axis=0), np.arange(n_genes))
        return AnnData(x_ng, obs, pd.DataFrame(index=self.genes), {"unit": self.unit, "study": ""})

    def novelty(self, completed: AnnData, observed_ng: np.ndarray) -> np.ndarray:
        """Return four measures per sample of how far it lies from the training data.

        Two are distances in SDs a gene: off the main axes, and from the mean. The third is the share by
        which its range from low to high genes is stretched or shrunk, as a wrong log base does. The last is
        its distance from the mean as a share of that range, which is small for any sample of the tissue.
        """
        normaliser, n_genes = self.normaliser_, len(self.axes_gk_)
        z_ng = normaliser.transform(completed)
        total_n = np.einsum("ng,ng->n", z_ng, z_ng, dtype=float)
        along_n = np.square(z_ng @ self.axes_gk_[:, : min(NOVELTY_AXES, n_genes // 2)]).sum(axis=1)
        distance_2n = np.sqrt(np.array([total_n - along_n, total_n]).clip(min=1e-9) / n_genes)
        level_g = normaliser.mean_ - normaliser.mean_.mean()
        # The small constant keeps this near zero for z-scores, whose genes all have one level.
        stretch_n = z_ng @ (normaliser.scale_ * level_g) / (level_g @ level_g + 0.1 * n_genes)

        gap_ng = np.take(np.asarray(completed.X, dtype=np.float32), normaliser.columns_, axis=1)
        if self.unit in LINEAR_UNITS:
            gap_ng *= per_million(completed.X)
        gap_ng = to_logs(gap_ng, self.unit, normaliser.share_, by_depth=False) - normaliser.mean_
        size_n, observed_ng = observed_ng.sum(axis=1), observed_ng | ~observed_ng.any(axis=1, keepdims=True)
        apart_n = gap_ng.std(axis=1, where=observed_ng) / (level_g.std() + 1e-9)
        apart_n[size_n < _FEWEST_TO_TELL_A_TISSUE] = 1
        # Predicted values look usual by design, so a sample that has few of its own is judged by those.
        few_n = size_n < n_genes / 2
        own_n = np.sqrt(np.square(z_ng[few_n]).mean(axis=1, where=observed_ng[few_n]))
        distance_2n[1, few_n] = own_n / (1 + 2 / np.sqrt(size_n[few_n].clip(min=1)))
        return np.column_stack([*distance_2n, np.abs(stretch_n), apart_n])
