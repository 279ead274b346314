"""The first level of the stack: from a cohort as read to a few predictions per sample."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.splits import Split, enough_splits, holdout, stratified_splits
from bulkrna.features.normaliser import Normaliser
from bulkrna.heads.in_context import choose_rows
from bulkrna.heads.mlp import MLPClassifier, MLPRegressor
from bulkrna.stack.covariates import Covariates
from bulkrna.stack.gene_ridge import GeneRidge
from bulkrna.stack.panel import Panel
from bulkrna.stack.recipes import STEADIEST
from bulkrna.stack.tables import Opinions, Target, TrainingSet

_CHUNK_ROWS = 2048


class Experts(BaseEstimator):
    """Kernel experts that read all samples and genes.

    Attributes:
        names_: The experts' names.
        rows_: The training rows that were held out in inner splits, in the order of `held_out()`.
    """

    most_genes = 20_000

    def __init__(self, seed: int = 0, covariates: Sequence[str] = ()) -> None:
        self.seed = seed
        self.covariates = covariates

    def fit(self, X: Any, target: Target, donor_n: np.ndarray) -> Self:
        self.covariates_ = Covariates(self.covariates).fit(X)
        self.normaliser_ = Normaliser(n_genes=self.most_genes).fit(X)
        covariates_nk = self.covariates_.transform(X)
        self._fit(X, target, donor_n, covariates_nk)
        self.held_out_covariates_ = covariates_nk[self.rows_]
        return self

    def held_out(self) -> Opinions:
        """Return what the experts said of training samples whose donors they had not seen."""
        steady_hc, distance_h = self.held_out_[..., self.names_.index(STEADIEST)], np.zeros(len(self.rows_))
        return Opinions(
            self.held_out_, steady_hc, self.panel_.components_, self.held_out_covariates_, distance_h
        )

    def opinions(self, X: Any) -> Opinions:
        """Return what the experts say of new samples."""
        covariates_mk = self.covariates_.transform(X)
        chunks = self._read(X, np.arange(len(covariates_mk)))
        parts = [self._predict(z_mg, covariates_mk[rows]) for rows, z_mg in chunks]
        return Opinions(*map(np.concatenate, zip(*parts, strict=True)))

    def _fit(self, X: Any, target: Target, donor_n: np.ndarray, covariates_nk: np.ndarray) -> None:
        splits = enough_splits(stratified_splits(target.strata(), donor_n, seed=self.seed))
        z_ng = self.normaliser_.transform(X)
        self._fit_panel(z_ng, slice(None), target.y_nc, donor_n, covariates_nk, splits)
        self.names_, self.held_out_ = self.panel_.experts_, self.panel_.held_out_
        self.rows_ = np.concatenate([test for _, test in splits])

    def _fit_panel(
        self,
        z_ng: np.ndarray,
        genes: slice | np.ndarray,
        y_nc: np.ndarray,
        donor_n: np.ndarray,
        covariates_nk: np.ndarray,
        splits: list[Split],
    ) -> None:
        level_g = None if self.normaliser_.unit_ == "zscore" else self.normaliser_.mean_[genes]
        spread_g = self.normaliser_.scale_[genes]
        data = TrainingSet(z_ng, level_g, spread_g, y_nc, donor_n, covariates_nk, self.covariates_.numeric_)
        self.panel_ = Panel(self.seed).fit(data, splits)

    def _predict(self, z_mg: np.ndarray, covariates_mk: np.ndarray) -> Opinions:
        return self.panel_.predict(z_mg, covariates_mk)

    def _read(self, X: Any, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[start : start + _CHUNK_ROWS]
            yield chunk, self.normaliser_.transform(take_rows(X, chunk))


class LargeExperts(Experts):
    """For more samples than kernels can hold: ridge and an MLP learn from all, and kernels from a subset.

    One part of the donors is held out. The MLP and the kernels read the genes that ridge weighs most.
    """

    most_genes = 12_000
    selected_genes = 3000
    kernel_rows = 5000
    most_held_out = 2000

    def _fit(self, X: Any, target: Target, donor_n: np.ndarray, covariates_nk: np.ndarray) -> None:
        share = min(0.2, self.most_held_out / len(donor_n))
        # A huge group, such as a series, may be drawn: it is then the part to learn from.
        held, train = sorted(holdout(len(donor_n), donor_n, share, self.seed), key=len)
        strata_n = target.strata()
        held = held[choose_rows(strata_n[held], self.most_held_out, self.seed)]
        held_hg = np.concatenate([z_ng for _, z_ng in self._read(X, held)])
        read = partial(self._read, X)
        self.ridge_ = GeneRidge(self.selected_genes).fit(read, target.y_nc, (train, held), held_hg)

        genes = self.ridge_.selected_
        z_ns, held_hs = np.empty((len(train), len(genes)), dtype=np.float32), held_hg[:, genes]
        for rows, z_ng in read(train):
            z_ns[np.searchsorted(train, rows)] = np.take(z_ng, genes, axis=1)
        # An epoch is hundreds of steps here, so a few without progress are enough.
        mlp = (MLPRegressor if target.share_c is None else MLPClassifier)(patience=3, seed=self.seed)
        # Its own early stopping needs two groups to split.
        groups = donor_n[train] if np.ptp(donor_n[train]) else None
        self.mlp_, self.share_ = mlp.fit(z_ns, target.y_n[train], groups), target.share_c

        subset = choose_rows(strata_n[train], self.kernel_rows - len(held), self.seed)
        rows, z_ns = np.r_[train[subset], held], np.r_[z_ns[subset], held_hs]
        split = np.arange(len(subset)), np.arange(len(subset), len(rows))
        self._fit_panel(z_ns, genes, target.y_nc[rows], donor_n[rows], covariates_nk[rows], [split])
        self.names_, self.rows_ = [*self.panel_.experts_, "ridge_all", "reweighted_all", "mlp"], held
        self.held_out_ = np.dstack([self.panel_.held_out_, self.ridge_.held_out_, self._mlp(held_hs)])

    def _predict(self, z_mg: np.ndarray, covariates_mk: np.ndarray) -> Opinions:
        z_ms = np.take(z_mg, self.ridge_.selected_, axis=1)
        kernels = self.panel_.predict(z_ms, covariates_mk)
        all_mce = np.dstack([kernels.predictions_mce, self.ridge_.predict(z_mg), self._mlp(z_ms)])
        return kernels._replace(predictions_mce=all_mce)

    def _mlp(self, z_ms: np.ndarray) -> np.ndarray:
        if self.share_ is None:
            return self.mlp_.predict(z_ms)[:, None]
        p_mc = np.zeros((len(z_ms), len(self.share_)))
        # The MLP is class-balanced, and the other experts are not.
        p_mc[:, self.mlp_.classes_] = self.mlp_.predict_proba(z_ms) * self.share_[self.mlp_.classes_]
        return Target.standardised(p_mc / p_mc.sum(axis=1, keepdims=True), self.share_)


def experts_for(n_samples: int, seed: int = 0, covariates: Sequence[str] = ()) -> Experts:
    """Return the unfitted experts that suit a training set of this size."""
    return (Experts if n_samples <= LargeExperts.kernel_rows else LargeExperts)(seed, covariates)
