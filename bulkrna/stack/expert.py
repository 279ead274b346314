"""A fitted expert, which holds weights on genes and no training sample."""

from dataclasses import dataclass

import numpy as np

from bulkrna.stack.algebra import product


@dataclass(frozen=True)
class Curve:
    """What makes an expert behave as a radial kernel does, to second order.

    Attributes:
        fade_g: The answer fades by exp(-sum of `fade_g` times squared expression).
        axes_gk: The few directions whose products with each other are features too.
        form_kkc: The weights of those products, and `level_c` that of a constant.
    """

    fade_g: np.ndarray
    axes_gk: np.ndarray
    form_kkc: np.ndarray
    level_c: np.ndarray

    def bend(self, linear_mc: np.ndarray, z_mg: np.ndarray) -> np.ndarray:
        place_mk = product(z_mg, self.axes_gk)
        square_mc = np.einsum("mj,mk,jkc->mc", place_mk, place_mk, self.form_kkc)
        read = np.flatnonzero(self.fade_g)
        fade_m = np.exp(-np.einsum("mg,g->m", np.square(np.take(z_mg, read, axis=1)), self.fade_g[read]))
        return fade_m[:, None] * (self.level_c + linear_mc + square_mc)


@dataclass(frozen=True)
class Expert:
    """Predicts the standardised target.

    Attributes:
        coef_gsc: Weights on the genes: one set for each stratum, or one for all.
        fixed_fc: Weights on the fixed effects, of which the strata's memberships come first.
    """

    coef_gsc: np.ndarray
    fixed_fc: np.ndarray
    curve: Curve | None = None

    def predict(self, z_mg: np.ndarray, fixed_mf: np.ndarray) -> np.ndarray:
        n_genes, n_sets, _ = self.coef_gsc.shape
        linear_msc = product(z_mg, self.coef_gsc.reshape(n_genes, -1)).reshape(len(z_mg), n_sets, -1)
        genes_mc = (
            linear_msc[:, 0] if n_sets == 1 else np.einsum("ms,msc->mc", fixed_mf[:, :n_sets], linear_msc)
        )
        if self.curve is not None:
            genes_mc = self.curve.bend(genes_mc, z_mg)
        return genes_mc + product(fixed_mf, self.fixed_fc)
