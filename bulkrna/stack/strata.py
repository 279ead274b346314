"""The studies or tissues of the training data, and telling them apart by expression alone."""

from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator

from bulkrna.cohort.metadata import role_labels, study_labels
from bulkrna.stack.algebra import cholesky, gram, product, solve

# A stratum's mean expression is saved with the model, so it must be no one's own.
_FEWEST_DONORS = 10
_MOST_STRATA = 32
# Strata that explain more of the target than this are the target by another name.
_MOST_EXPLAINED = 0.8
_MOST_GENES = 1600
_PENALTY = 0.1
_SHARPEST = 40


class Strata(NamedTuple):
    """Groups of training samples that differ for reasons other than the target.

    Attributes:
        code_n: Each sample's stratum from zero, or -1 where too few samples share its label.
        are_tissues: Another lab's sample belongs to one of the tissues, but to none of the studies.
    """

    code_n: np.ndarray
    are_tissues: bool = False


def find_strata(adata: AnnData, y_nc: np.ndarray, donor_n: np.ndarray) -> Strata:
    """Return the cohort's studies, or else its tissues, or else one stratum."""
    studies = study_labels(adata, donor_n)
    label_n = pd.factorize(role_labels(adata.obs, "tissue") if studies is None else studies)[0]
    donors = pd.Series(donor_n).groupby(label_n).nunique().drop(-1, errors="ignore")
    code_n = donors[donors >= _FEWEST_DONORS].nlargest(_MOST_STRATA).index.get_indexer(label_n)
    if np.sum(code_n < 0) and len(np.unique(donor_n[code_n < 0])) >= _FEWEST_DONORS:
        code_n[code_n < 0] = code_n.max() + 1
    if code_n.max() > 0:
        explained_nc = pd.DataFrame(y_nc).groupby(code_n).transform("mean").to_numpy()
        if np.mean(explained_nc**2, axis=0).max() <= _MOST_EXPLAINED:
            return Strata(code_n, studies is None)
    return Strata(np.zeros(len(y_nc), dtype=int))


def chance_offsets(code_n: np.ndarray, y_nc: np.ndarray, donor_n: np.ndarray) -> np.ndarray:
    """Return the part (s, c) of each stratum's mean target that the luck of sampling accounts for."""
    is_ns = code_n[:, None] == np.arange(code_n.max() + 1)
    mean_sc = is_ns.T @ y_nc / is_ns.sum(axis=0)[:, None]
    explained_nc, n_strata = is_ns @ mean_sc, len(mean_sc)
    noise = np.sum((y_nc - explained_nc) ** 2) / max(len(np.unique(donor_n)) - n_strata, 1)
    return mean_sc * min(1, noise * (n_strata - 1) / (np.sum(explained_nc**2) + 1e-12))


class Recogniser(BaseEstimator):
    """A ridge classifier that says which stratum a sample looks like, since its label is never read."""

    def fit(self, x_ng: np.ndarray, code_n: np.ndarray) -> Self:
        self.fit_transform(x_ng, code_n)
        return self

    def fit_transform(self, x_ng: np.ndarray, code_n: np.ndarray) -> np.ndarray:
        """Return the training samples' memberships, each worked out without that sample."""
        self.step_, rows = -(-x_ng.shape[1] // _MOST_GENES), np.flatnonzero(code_n >= 0)
        some_ng = x_ng[:, :: self.step_]
        self.centre_ = some_ng.mean(axis=0)
        self.spread_ = np.abs(some_ng - self.centre_).mean(axis=0) + 1e-3
        squashed_ng = self._squashed(x_ng)
        mean_g = squashed_ng.mean(axis=0)
        scale_g = (squashed_ng.std(axis=0) + 0.05) * len(mean_g) ** 0.5
        z_nd = np.c_[(squashed_ng - mean_g) / scale_g, np.ones(len(x_ng), dtype=np.float32)]
        z_rd, is_rs = z_nd[rows], np.eye(code_n.max() + 1, dtype=np.float32)[code_n[rows]]

        solver_rd = _ridge_solver(z_rd) if len(rows) < z_rd.shape[1] else _ridge_solver(z_rd.T).T
        coef_ds = product(solver_rd.T, is_rs)
        said_ns = product(z_nd, coef_ds)
        leverage_r = np.einsum("rd,rd->r", solver_rd, z_rd)
        said_ns[rows] = is_rs - (is_rs - said_ns[rows]) / (1 - leverage_r[:, None])
        # One imagined mistake keeps a perfect separation from giving certainty.
        truth_rs = is_rs + 1 / is_rs.size
        sharpness = float(
            minimize_scalar(
                lambda factor: -np.sum(truth_rs * log_softmax(factor * said_ns[rows], axis=1)),
                bounds=(0, _SHARPEST),
            ).x
        )
        self.coef_ = sharpness * coef_ds[:-1] / scale_g[:, None]
        self.intercept_ = sharpness * coef_ds[-1] - mean_g @ self.coef_
        return softmax(sharpness * said_ns, axis=1)

    def transform(self, x_mg: np.ndarray) -> np.ndarray:
        return softmax(product(self._squashed(x_mg), self.coef_) + self.intercept_, axis=1)

    def _squashed(self, x_mg: np.ndarray) -> np.ndarray:
        return np.tanh((x_mg[:, :: self.step_] - self.centre_) / self.spread_)


def _ridge_solver(z_rd: np.ndarray) -> np.ndarray:
    """Return (z z' + penalty)^-1 z. The transposed input gives the transposed answer, at its own cost."""
    return solve(cholesky(gram(z_rd) + _PENALTY * np.eye(len(z_rd), dtype=np.float32)), z_rd)
