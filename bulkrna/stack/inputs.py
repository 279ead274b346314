"""From a cohort as read to what the experts read."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from anndata import AnnData
from sklearn.base import BaseEstimator

from bulkrna.cohort.matrix import take_rows
from bulkrna.cohort.sharing import once
from bulkrna.features.normaliser import Normaliser
from bulkrna.stack.covariates import Covariates
from bulkrna.stack.harmoniser import Harmoniser, View
from bulkrna.stack.strata import Strata

_MOST_GENES = 20_000
_CHUNK_ROWS = 2048
_FEWEST_GENES_FOR_SCALE = 100


class Inputs(BaseEstimator):
    """Gives the harmonised genes, and the fixed effects: the strata's memberships, then the covariates."""

    def __init__(self, covariates: Sequence[str] = ()) -> None:
        self.covariates = covariates

    def fit(self, adata: AnnData, strata: Strata) -> Self:
        self.fit_transform(adata, strata)
        return self

    def fit_transform(self, adata: AnnData, strata: Strata) -> tuple[View, np.ndarray]:
        self.covariates_ = Covariates(self.covariates).fit(adata)
        key = ("harmonised", strata.code_n.tobytes(), strata.are_tissues)
        harmonise = partial(self._harmonise, adata, strata)
        self.normaliser_, self.harmoniser_, view = once([adata], key, harmonise, private=True)
        return view, np.hstack([view.member_ns, self.covariates_.transform(adata)])

    def read(self, X: Any, rows: np.ndarray | None = None) -> Iterator[tuple[np.ndarray, View, np.ndarray]]:
        """Yield runs of the given rows, or of all, each with its view and its fixed effects."""
        whole = rows is None and X.shape[0] <= _CHUNK_ROWS
        rows = np.arange(X.shape[0]) if rows is None else rows
        for start in range(0, len(rows), _CHUNK_ROWS):
            chunk = rows[start : start + _CHUNK_ROWS]
            part = X if whole else take_rows(X, chunk)
            view = once([part, self.harmoniser_], "view", partial(self._view, part))
            yield chunk, view, np.hstack([view.member_ns, self.covariates_.transform(part)])

    def _harmonise(self, adata: AnnData, strata: Strata) -> tuple[Normaliser, Harmoniser, View]:
        self.normaliser_ = Normaliser(n_genes=_MOST_GENES).fit(adata)
        self.harmoniser_ = Harmoniser(self.normaliser_.unit_ != "zscore")
        return self.normaliser_, self.harmoniser_, self.harmoniser_.fit_transform(*self._logs(adata), strata)

    def _view(self, X: Any) -> View:
        return self.harmoniser_.transform(*self._logs(X))

    def _logs(self, X: Any) -> tuple[np.ndarray, np.ndarray | None]:
        logs_ng = self.normaliser_.logs(X)
        if not (missing_ng := np.isnan(logs_ng)).any():
            return logs_ng, None
        for row in np.flatnonzero(missing_ng.any(axis=1)):
            logs_ng[row, missing_ng[row]] = self._stand_ins(logs_ng[row], missing_ng[row])
        return logs_ng, missing_ng

    def _stand_ins(self, logs_g: np.ndarray, missing_g: np.ndarray) -> np.ndarray:
        """Return the missing genes' training means on the sample's own scale, so that its level is kept."""
        mean_g, known_g = self.normaliser_.mean_, ~missing_g
        if not self.harmoniser_.has_levels or known_g.sum() < _FEWEST_GENES_FOR_SCALE:
            return mean_g[missing_g]
        line_g2 = np.c_[mean_g, np.ones_like(mean_g)]
        return line_g2[missing_g] @ np.linalg.lstsq(line_g2[known_g], logs_g[known_g])[0]
