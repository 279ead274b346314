"""Cox models that hold different beliefs about which genes matter.

Each belief is a prior variance for every coefficient, and none is tuned: with a few dozen events, a
penalty chosen by cross-validation is mostly noise, whereas a fixed prior gives way as events are added.
"""

from typing import NamedTuple

import numpy as np

from bulkrna.cohort.survival.cox import fit_cox
from bulkrna.cohort.survival.risk_sets import RiskSets
from bulkrna.heads.ridge import left_singular


class Expert(NamedTuple):
    """One row of the table of experts.

    Attributes:
        view: The table that it reads.
        belief: What its prior variances are in proportion to.
        variance: The prior variance of a sample's risk.
        share: Its part in the blend until the events say otherwise.
    """

    view: str
    belief: str
    variance: float
    share: float


# `all`: every gene matters a little. `flattened`: so do the lesser components, nearly as much as the main
# ones. `joint`: genes matter as they do in the first expert's fit, and `single`: as they do on their own.
# `few`: only those that stand out in both ways.
EXPERTS = (
    Expert("ranks", "all", 3.0, 1),
    Expert("ranks", "flattened", 1.0, 1),
    Expert("ranks", "flattened", 8.0, 0),
    Expert("ranks", "joint", 0.3, 1),
    Expert("ranks", "single", 0.3, 1),
    Expert("logs", "few", 3.0, 0),
)

_MOST_GENES = {"joint": 1000, "single": 1000, "few": 50}
_MOST_FLATTENED = 100
# The share of its log excess over the last flattened component that each one loses.
_FLATTENING = 0.6
_TOLERANCE = 3e-3


class Experts:
    """Fits every expert to any rows of one training set, doing the work that reads no outcome once."""

    def __init__(self, views: dict[str, np.ndarray], y: np.ndarray, weight_n: np.ndarray) -> None:
        self.views, self.y, self.weight_n = views, y, weight_n
        u_nk, value_k = left_singular(views["ranks"])
        self.components_nk = u_nk * np.sqrt(value_k)
        self.loadings_kg = (u_nk / np.sqrt(value_k)).astype(np.float32).T @ views["ranks"]
        level = np.sort(value_k)[-np.clip(len(y) // 10, 1, _MOST_FLATTENED) :].min(initial=np.inf)
        self.prior_k = {
            "all": np.ones(len(value_k)),
            "flattened": np.minimum(level / value_k, 1) ** _FLATTENING,
        }
        # How much each gene's ridge coefficient would vary if no gene mattered.
        information_k = value_k * (weight_n @ y["event"]) / len(y)
        penalty = value_k.sum() / len(y) / EXPERTS[0].variance
        noise_k = information_k / (information_k + penalty) ** 2
        self.noise_g = np.einsum("k,kg,kg->g", noise_k.astype(np.float32), self.loadings_kg, self.loadings_kg)

    def fit(self, rows: np.ndarray) -> np.ndarray:
        """Return each expert's coefficients (e, g) for its view."""
        sets = RiskSets(self.y[rows], self.weight_n[rows])
        coef_eg = np.zeros((len(EXPERTS), len(self.noise_g)), dtype=np.float32)
        single_g = self._squared_score_tests(rows, sets)
        for coef_g, expert in zip(coef_eg, EXPERTS, strict=True):
            if expert.belief in self.prior_k:
                coef_k = _fit(self.components_nk[rows], sets, self.prior_k[expert.belief], expert.variance)
                coef_g[:] = coef_k.astype(np.float32) @ self.loadings_kg
                continue
            joint_g = coef_eg[0].astype(float) ** 2 / (self.noise_g + 1e-30)
            prior_g = {"joint": joint_g**2, "single": single_g**2, "few": (joint_g * single_g) ** 2}[
                expert.belief
            ]
            genes = np.sort(np.argsort(-prior_g)[: _MOST_GENES[expert.belief]])
            x_nd = self.views[expert.view].take(genes, axis=1)[rows]
            coef_g[genes] = _fit(x_nd, sets, prior_g[genes], expert.variance)
        return coef_eg

    def scores(self, coef_eg: np.ndarray) -> np.ndarray:
        """Return each expert's score (n, e) of every training sample."""
        return np.stack(
            [self.views[e.view] @ coef_g for e, coef_g in zip(EXPERTS, coef_eg, strict=True)], 1
        ).astype(float)

    def _squared_score_tests(self, rows: np.ndarray, sets: RiskSets) -> np.ndarray:
        """Return each gene's own evidence: about the chi-squared of a Cox model of that gene alone."""
        x_ng, expected_n = self.views["ranks"], sets.likelihood(np.zeros(len(rows)))[1]
        weights_2n = np.zeros((2, len(x_ng)), dtype=np.float32)
        weights_2n[:, rows] = sets.observed_n - expected_n, expected_n
        gradient_g, sum_g = weights_2n @ x_ng
        information_g = np.einsum("n,ng,ng->g", weights_2n[1], x_ng, x_ng) - sum_g**2 / expected_n.sum()
        return gradient_g.astype(float) ** 2 / np.maximum(information_g, 1e-3)


def _fit(x_nd: np.ndarray, sets: RiskSets, prior_d: np.ndarray, variance: float) -> np.ndarray:
    """Fit with prior variances in proportion to `prior_d`, which together give a risk of that variance."""
    prior_d = prior_d / (prior_d.max(initial=0) or 1) + 1e-12
    x_nd = x_nd - x_nd.mean(axis=0)
    total = np.einsum("nd,nd->d", x_nd, x_nd) @ prior_d / len(x_nd)
    return fit_cox(x_nd, sets, (total or 1) / variance / prior_d, tolerance=_TOLERANCE)
