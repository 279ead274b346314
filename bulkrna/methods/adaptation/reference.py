"""What a new batch is compared with: the training cohort's studies, its variation, and its label's effect."""

from typing import Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.stats import rankdata
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import dense, random_rows, take_rows
from bulkrna.cohort.metadata import role_labels, study_labels
from bulkrna.cohort.sharing import once
from bulkrna.cohort.units import LINEAR_UNITS
from bulkrna.features.components import principal_axes
from bulkrna.features.normaliser import Normaliser
from bulkrna.methods.adaptation.logs import to_logs

# A mean of fewer donors would be too nearly one person's expression to store.
FEWEST_DONORS = 5
FEWEST_GENES_FOR_TRENDS = 200
_MOST_ROWS = 1500
_MOST_STUDIES = 40
_AXES = 20
_MOST_CLASSES = 40
_FOLDS = 10
_PENALTY = 2.0
_BOUND = 4
_LEAST_SHARE_WITHIN_STUDIES = 0.05


class Reference(BaseEstimator):
    """Summaries of the training cohort, in natural logs. It keeps no sample.

    Each tissue of each study counts as a study here.

    Attributes:
        genes_: The training genes; `expressed_g_` marks those that evidence is taken from.
        means_sg_: Each study's mean, had its labels averaged `centre_k_`.
        donors_s_: Each study's donors; `tissue_s_` numbers its tissue.
        spread_g_: The standard deviation within studies. Axes and weights are in this unit.
        effect_kg_: How much each gene rises with each of the label's numbers.
        label_variance_g_: The part of each gene's variance that is the label's.
        levels_lk_: The label's distinct values if it has few, as classes do; otherwise None.
        label_sd_k_: The standard deviation of the label's numbers.
        axes_gd_: The main axes of variation that is not the label's, with `variance_d_` along each and
            `noise_` a gene off them.
        weights_gk_: A linear score of the label. On held-out donors it rose by `signal_kk_` with the label,
            and scattered about that with the covariance `scatter_kk_`.
    """

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, adata: AnnData, label_nk: np.ndarray, donor_n: np.ndarray) -> Self:
        """Summarise a cohort whose labels are given as numbers, one column for each class if it has any."""
        rows = random_rows(adata.n_obs, _MOST_ROWS, self.seed)
        adata = adata if len(rows) == adata.n_obs else take_rows(adata, rows)
        label_nk, donor_n = label_nk[rows], pd.factorize(donor_n[rows])[0]
        logs_ng = self._read(adata)
        self._describe_labels(label_nk)
        z_ng, within_nk = self._remove_studies(logs_ng, label_nk, adata, donor_n)
        label_kk = within_nk.T @ within_nk / len(within_nk)
        self.label_variance_g_ = (label_kk @ self.effect_kg_ * self.effect_kg_).sum(axis=0).astype(np.float32)
        self._fit_axes(z_ng, within_nk.astype(np.float32))
        if z_ng.shape[1] >= FEWEST_GENES_FOR_TRENDS:
            technical_gd = self.technical_axes(self.expressed_g_)
            z_ng = z_ng - (z_ng @ technical_gd) @ technical_gd.T
        self._fit_score(z_ng, within_nk, donor_n)
        return self

    def technical_axes(self, chosen_g: np.ndarray) -> np.ndarray:
        """Return orthonormal patterns of the chosen genes that labs and platforms move, and biology hardly.

        They are smooth functions of a gene's level and spread, and the training studies' differences.
        """
        spread_g, means_gs = self.spread_g_[chosen_g], self.means_sg_[:, chosen_g].T
        curves = [np.ones((len(spread_g), 1))]
        if len(spread_g) >= FEWEST_GENES_FOR_TRENDS:
            level_g, wide_g = (2 * rankdata(each) / len(each) - 1 for each in (means_gs.mean(1), spread_g))
            curves += [level_g[:, None] ** [1, 2, 3], wide_g[:, None] ** [1, 2], spread_g[:, None]]
            curves.append(means_gs - means_gs.mean(axis=0))
        curves_gd = np.hstack(curves) / spread_g[:, None]
        curves_gd /= np.linalg.norm(curves_gd, axis=0) + 1e-9
        axes_gd, size_d, _ = np.linalg.svd(curves_gd, full_matrices=False)
        return axes_gd[:, size_d > 1e-3].astype(np.float32)

    def made_up(self, x_ng: np.ndarray, obs: pd.DataFrame) -> AnnData:
        """Return samples with these values, per million if linear, to ask a method about."""
        obs = obs.set_axis([f"made up {row}" for row in range(len(obs))])
        uns = {"unit": "cpm" if self.unit_ == "counts" else self.unit_}
        return AnnData(x_ng.astype(np.float32), obs, pd.DataFrame(index=self.genes_), uns)

    def _read(self, adata: AnnData) -> np.ndarray:
        normaliser = Normaliser().fit(adata)
        self.unit_, self.genes_ = normaliser.unit_, normaliser.genes_in_
        self.expressed_g_ = np.isin(np.arange(adata.n_vars), normaliser.columns_)
        share_g = normaliser.share_ if self.unit_ in LINEAR_UNITS else np.ones(adata.n_vars)
        self.share_g_ = (share_g / share_g.sum()).astype(np.float32)
        return once([adata], "logs of every gene", lambda: self._logs(adata), private=True)

    def _logs(self, adata: AnnData) -> np.ndarray:
        logs_ng = to_logs(dense(adata.X), self.unit_, self.share_g_, by_depth=True)
        if (missing_ng := np.isnan(logs_ng)).any():
            np.copyto(logs_ng, np.ma.array(logs_ng, mask=missing_ng).mean(axis=0).filled(0), where=missing_ng)
        return logs_ng

    def _describe_labels(self, label_nk: np.ndarray) -> None:
        levels_lk = np.unique(label_nk, axis=0)
        has_levels = len(levels_lk) <= (_MOST_CLASSES if label_nk.shape[1] > 1 else 6)
        self.levels_lk_ = levels_lk if has_levels else None
        self.centre_k_ = (levels_lk if has_levels else label_nk).mean(axis=0)
        self.label_sd_k_ = label_nk.std(axis=0)

    def _remove_studies(
        self, logs_ng: np.ndarray, label_nk: np.ndarray, adata: AnnData, donor_n: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the standardised expressed genes, and the labels, less their studies' means."""
        tissue_n = pd.factorize(role_labels(adata.obs, "tissue"))[0]
        study_n = _studies(adata, tissue_n, donor_n)
        average_sn = (np.unique(study_n)[:, None] == study_n) / np.bincount(study_n)[:, None]
        means_sg, label_sk = average_sn.astype(np.float32) @ logs_ng, average_sn @ label_nk
        within_nk, overall_nk = label_nk - label_sk[study_n], label_nk - label_nk.mean(axis=0)
        # Where a class is a study of its own, their difference is the only sight of that class.
        whitening_kk = np.linalg.pinv(overall_nk.T @ overall_nk, 1e-9)
        share_k = np.linalg.eigvals(whitening_kk @ within_nk.T @ within_nk).real
        pooled = (share_k > _LEAST_SHARE_WITHIN_STUDIES).sum() < np.linalg.matrix_rank(overall_nk, 1e-6)
        within_nk = overall_nk if pooled else within_nk
        within_ng, self.spread_g_, z_ng = once(
            [logs_ng],
            ("within studies", pooled, study_n.tobytes()),
            lambda: self._standardised(
                logs_ng - (logs_ng.mean(axis=0) if pooled else means_sg[study_n]), study_n
            ),
        )
        self.effect_kg_ = np.linalg.pinv(within_nk, 1e-6).astype(np.float32) @ within_ng
        self.means_sg_ = means_sg - (label_sk - self.centre_k_).astype(np.float32) @ self.effect_kg_
        self.donors_s_ = pd.Series(donor_n).groupby(study_n).nunique().to_numpy()
        self.tissue_s_ = pd.Series(tissue_n).groupby(study_n).agg(lambda each: each.mode()[0]).to_numpy()
        return z_ng, within_nk

    def _standardised(self, within_ng: np.ndarray, study_n: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return centred expression as it is, each gene's spread, and the expressed genes in that unit."""
        spread_g = np.sqrt(np.einsum("ng,ng->g", within_ng, within_ng) / len(within_ng))
        # The floor keeps a nearly constant gene from looking like the most shifted one.
        spread_g += np.float32(0.1 * np.median(spread_g[self.expressed_g_]) + 1e-6)
        z_ng = np.compress(self.expressed_g_, within_ng, axis=1)
        z_ng /= spread_g[self.expressed_g_]
        for study in np.unique(study_n):  # or the platform with the widest range would set the axes
            z_ng[study_n == study] /= np.median(z_ng[study_n == study].std(axis=0)) + 0.1
        return within_ng, spread_g, np.clip(z_ng, -_BOUND, _BOUND, out=z_ng)

    def _fit_axes(self, z_ng: np.ndarray, label_nk: np.ndarray) -> None:
        rest_ng = z_ng - label_nk @ (np.linalg.pinv(label_nk, 1e-4) @ z_ng)
        self.axes_gd_ = principal_axes(rest_ng, max(1, min(_AXES, len(z_ng) // 4)), self.seed)
        self.variance_d_ = np.square(rest_ng @ self.axes_gd_).mean(axis=0).clip(min=1e-6)
        self.noise_ = max(
            0.05,
            float(
                np.einsum("ng,ng->n", rest_ng, rest_ng).mean() / z_ng.shape[1]
                - self.variance_d_.sum() / z_ng.shape[1]
            ),
        )

    def _fit_score(self, z_ng: np.ndarray, label_nk: np.ndarray, donor_n: np.ndarray) -> None:
        root_g = np.sqrt(self._reliability())
        z_ng = z_ng * root_g
        gram_nn = (z_ng @ z_ng.T).astype(float)
        ridge_nn = np.eye(len(z_ng)) * (_PENALTY * gram_nn.diagonal().mean() + 1e-9)
        inverse_nn = np.linalg.inv(gram_nn + ridge_nn)
        dual_nk = inverse_nn @ label_nk
        self.weights_gk_ = root_g[:, None] * (z_ng.T @ dual_nk.astype(np.float32))
        score_nk, fold_n = label_nk.astype(float), donor_n % _FOLDS
        for rows in (np.flatnonzero(fold_n == fold) for fold in np.unique(fold_n)):
            score_nk[rows] -= np.linalg.solve(inverse_nn[np.ix_(rows, rows)], dual_nk[rows])
        self.signal_kk_ = np.linalg.pinv(label_nk, 1e-6) @ score_nk
        error_nk = score_nk - label_nk @ self.signal_kk_
        self.scatter_kk_ = error_nk.T @ error_nk / len(error_nk)

    def _reliability(self) -> np.ndarray:
        """Weigh genes that vary widely, beside which a probe's offset is small, and that studies agree on."""
        spread_g, means_sg = self.spread_g_[self.expressed_g_], self.means_sg_[:, self.expressed_g_]
        between_g = (means_sg - means_sg.mean(axis=1, keepdims=True)).var(axis=0) / spread_g**2 + 1e-9
        return (spread_g / np.median(spread_g)) ** 1.5 / (1 + between_g / np.median(between_g))


def _studies(adata: AnnData, tissue_n: np.ndarray, donor_n: np.ndarray) -> np.ndarray:
    """Number the studies from 0. Those too small to summarise are pooled, or else join the largest."""
    labs = study_labels(adata, donor_n)
    columns = [] if labs is None else [labs, role_labels(adata.obs, "study")]
    keys = [pd.factorize(column)[0] for column in columns]
    study_n = pd.Series(donor_n).groupby([*keys, tissue_n]).ngroup().to_numpy()
    donors_s = pd.Series(donor_n).groupby(study_n).nunique().sort_values(ascending=False, kind="stable")
    small_n = ~np.isin(study_n, donors_s[donors_s >= FEWEST_DONORS].index[:_MOST_STUDIES])
    pooled = -1 if len(np.unique(donor_n[small_n])) >= FEWEST_DONORS else donors_s.index[0]
    return np.unique(np.where(small_n, pooled, study_n), return_inverse=True)[1]
