"""Cox regression on many columns, with a penalty chosen on donor-grouped folds."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path
from sklearn.utils.validation import validate_data

from bulkrna.cohort.shares import donor_shares
from bulkrna.cohort.survival.cox import fit_cox
from bulkrna.cohort.survival.outcomes import checked_outcomes, inner_splits
from bulkrna.cohort.survival.risk_sets import RiskSets
from bulkrna.heads.ridge import left_singular
from bulkrna.heads.survival import SurvivalHead

_FOLDS = 5
# The prior variance of a sample's risk, so that one grid serves 5 columns and 50,000.
_RISK_VARIANCES = np.logspace(-2, 2.5, 10)
# Of the penalty that leaves every column out.
_PENALTY_SHARES = np.geomspace(0.9, 0.01, 25)
_L1_SHARE = 0.5
# A path is left once this many penalties in a row have done worse than the best.
_PATIENCE = 3
_MOST_REWEIGHTINGS = 20


class _PenalisedCox(SurvivalHead):
    """Walks from strong penalties to weak ones, and keeps the best by cross-validated partial likelihood.

    Attributes:
        coef_: One coefficient per column, before the slope; `mean_` is the columns' training mean.
    """

    def __init__(self, seed: int = 0, horizons: Sequence[float] = ()) -> None:
        self.seed = seed
        self.horizons = horizons

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x_ng = validate_data(self, X, dtype=[np.float32, np.float64])
        y = checked_outcomes(y, len(x_ng))
        self.mean_ = x_ng.mean(axis=0)
        self.coef_, score_n = self._solve(x_ng - self.mean_, y, groups)
        return self._calibrate(score_n, y, donor_shares(groups, len(y)))

    def _solve(self, x_nd: np.ndarray, y: np.ndarray, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients of centred columns, and held-out scores at the same penalty."""
        weight_n = donor_shares(groups, len(y))
        whole, splits = RiskSets(y, weight_n), inner_splits(y, groups, _FOLDS, self.seed)
        parts = [RiskSets(y[train], weight_n[train]) for train, _ in splits]
        penalties = self._penalties(x_nd, whole)
        paths = [
            self._path(x_nd[train], part, penalties) for (train, _), part in zip(splits, parts, strict=True)
        ]
        merits, scores = [], []
        for coefs in zip(*paths, strict=True):
            merit, score_n = 0.0, np.full(len(y), np.nan)
            for coef_d, (train, test), part in zip(coefs, splits, parts, strict=True):
                risk_n = (x_nd @ coef_d.astype(x_nd.dtype)).astype(float)
                # What the held-out samples add to the likelihood: a small fold has few risk sets of its own.
                merit += whole.likelihood(risk_n)[0] - part.likelihood(risk_n[train])[0]
                score_n[test] = risk_n[test] - risk_n[train].mean()
            merits.append(merit)
            scores.append(score_n)
            if len(merits) - np.argmax(merits) > _PATIENCE:
                break
        best = int(np.argmax(merits))
        *_, coef_d = self._path(x_nd, whole, penalties[: best + 1])
        return coef_d, scores[best]

    def _penalties(self, x_nd: np.ndarray, sets: RiskSets) -> np.ndarray:
        raise NotImplementedError

    def _path(self, x_nd: np.ndarray, sets: RiskSets, penalties: np.ndarray) -> Iterator[np.ndarray]:
        raise NotImplementedError

    def _scores(self, X: Any) -> np.ndarray:
        return (validate_data(self, X, reset=False) - self.mean_) @ self.coef_


class RidgeCox(_PenalisedCox):
    """Cox regression with an L2 penalty, solved in the space that the rows span."""

    def _solve(self, x_nd: np.ndarray, y: np.ndarray, groups: Any) -> tuple[np.ndarray, np.ndarray]:
        u_nk, eigenvalue_k = left_singular(x_nd)
        coef_k, score_n = super()._solve(u_nk * np.sqrt(eigenvalue_k), y, groups)
        return ((u_nk @ (coef_k / np.sqrt(eigenvalue_k))).astype(x_nd.dtype) @ x_nd).astype(float), score_n

    def _penalties(self, x_nd: np.ndarray, sets: RiskSets) -> np.ndarray:
        return np.square(x_nd).sum() / len(x_nd) / _RISK_VARIANCES

    def _path(self, x_nd: np.ndarray, sets: RiskSets, penalties: np.ndarray) -> Iterator[np.ndarray]:
        coef_d = None
        for penalty in penalties:
            yield (coef_d := fit_cox(x_nd, sets, penalty, start_d=coef_d, tolerance=1e-3))


class ElasticNetCox(_PenalisedCox):
    """Cox regression with half an L1 and half an L2 penalty, which leaves most columns out."""

    def _penalties(self, x_nd: np.ndarray, sets: RiskSets) -> np.ndarray:
        steepest = np.abs(_gradient(x_nd, sets, np.zeros(len(x_nd)))).max()
        return _PENALTY_SHARES * (steepest or 1) / _L1_SHARE / sets.weight_n.sum()

    def _path(self, x_nd: np.ndarray, sets: RiskSets, penalties: np.ndarray) -> Iterator[np.ndarray]:
        coef_d = None
        for penalty in penalties:
            yield (coef_d := fit_elastic_net_cox(x_nd, sets, penalty * sets.weight_n.sum(), coef_d))


def fit_elastic_net_cox(
    x_nd: np.ndarray,
    sets: RiskSets,
    penalty: float,
    start_d: np.ndarray | None = None,
    tolerance: float = 1e-2,
) -> np.ndarray:
    """Solve one penalty as a series of weighted least squares, on the columns that are in or want to be.

    Args:
        tolerance: Stop when no sample's risk moves by more than this.
    """
    coef_d = np.zeros(x_nd.shape[1]) if start_d is None else start_d.copy()
    risk_n = x_nd[:, coef_d != 0] @ coef_d[coef_d != 0]
    for _ in range(_MOST_REWEIGHTINGS):
        active = np.flatnonzero((coef_d != 0) | (np.abs(_gradient(x_nd, sets, risk_n)) > penalty * _L1_SHARE))
        if not len(active):
            break
        expected_n = sets.likelihood(risk_n)[1]
        root_n, x_na = np.sqrt(expected_n + 1e-12), x_nd[:, active].astype(float)
        x_na -= np.average(x_na, axis=0, weights=root_n**2)
        before_n = x_na @ coef_d[active]
        # Each solve only has to improve on the last.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            coef_d[active] = enet_path(
                np.asfortranarray(x_na * root_n[:, None]),
                before_n * root_n + (sets.observed_n - expected_n) / root_n,
                l1_ratio=_L1_SHARE,
                alphas=[penalty / len(x_na)],
                precompute=False,
                coef_init=coef_d[active],
                check_input=False,
                tol=tolerance / 100,
                max_iter=100,
            )[1][:, 0]
        risk_n = x_na @ coef_d[active]
        if np.abs(risk_n - before_n).max() < tolerance:
            break
    return coef_d


def _gradient(x_nd: np.ndarray, sets: RiskSets, risk_n: np.ndarray) -> np.ndarray:
    return (sets.observed_n - sets.likelihood(risk_n)[1]).astype(x_nd.dtype) @ x_nd
