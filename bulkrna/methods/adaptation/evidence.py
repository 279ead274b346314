"""What a batch's expression says about its labels, read with the reference's own linear score."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bulkrna.methods.adaptation.batch import Batch

_BOUND = 4
_AXES_AS_CONTROLS = 10
# In medians of the absolute shift. A failed probe or a depleted gene moves by far more than biology does.
_LARGEST_SHIFT = 1.5
_REWEIGHTINGS = 3
# In scatters of the score: what another lab moves it by even when the controls stay still.
_LEAST_DOUBT = 0.9


@dataclass(frozen=True)
class Evidence:
    """Scores in units of their scatter among samples of one label.

    Attributes:
        score_nd: Each sample's score less the batch's mean. No shift of the lab can touch these.
        signal_kd: How the scores rise with the label's numbers.
        mean_d: The score of the batch's mean profile, once the usual marks of a lab are removed from it.
        mean_signal_kd: How that rises with the batch's mean label.
        doubt: How far the rest of the lab's shift, and chance, are likely to have moved it.
        rest_g: That profile less the training one, in natural logs, for the batch's `used_g`.
    """

    score_nd: np.ndarray
    signal_kd: np.ndarray
    mean_d: np.ndarray
    mean_signal_kd: np.ndarray
    doubt: float
    rest_g: np.ndarray

    @classmethod
    def of(cls, batch: Batch) -> Self:
        reference, used_g = batch.reference, batch.used_g
        among_g, spread_g = used_g[reference.expressed_g_], reference.spread_g_[used_g]
        weights_gd, effect_kg = _score_on(batch)
        z_ng = batch.deviations() * (batch.slope_g[used_g] / spread_g)
        score_nd = (z_ng.clip(-_BOUND, _BOUND, out=z_ng) @ weights_gd.astype(z_ng.dtype)).astype(float)

        technical_gd = reference.technical_axes(used_g)
        shift_g = (batch.mean_g - batch.anchor[0])[used_g] / spread_g / batch.gain
        shift_g = _without(technical_gd, shift_g)
        visible_kg = effect_kg - (effect_kg @ technical_gd) @ technical_gd.T
        if not batch.mean_is_informative:
            visible_kg = 0 * visible_kg
        # Axes that have nothing to do with the label show how far this lab moves such a pattern.
        controls_gd = reference.axes_gd_[among_g, :_AXES_AS_CONTROLS]
        variance_d = reference.variance_d_ @ (reference.axes_gd_[among_g].T @ controls_gd) ** 2
        variance_d += reference.noise_ * np.square(controls_gd).sum(axis=0)
        by_chance = 1 / batch.n_donors
        moved = max(0, np.mean((shift_g @ controls_gd) ** 2 / (variance_d + 1e-9)) - by_chance)
        # Offsets that are each gene's own, as a probe's is, cancel only over many genes.
        gene_noise = np.square(shift_g) @ np.square(weights_gd).sum(axis=1) / max(1, weights_gd.shape[1])
        doubt = np.sqrt(_LEAST_DOUBT**2 + moved + gene_noise + by_chance)
        return cls(
            score_nd - score_nd.mean(axis=0),
            effect_kg @ weights_gd,
            shift_g @ weights_gd,
            visible_kg @ weights_gd,
            float(doubt),
            shift_g * spread_g,
        )


def _score_on(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Return whitened weights on the batch's genes, and the label's effect as held-out donors bore it out."""
    reference = batch.reference
    expressed_g, weights_gk = reference.expressed_g_, reference.weights_gk_.astype(float)
    among_g = batch.used_g[expressed_g]
    effect_kg = reference.effect_kg_[:, expressed_g] / reference.spread_g_[expressed_g]
    signal_kk = reference.signal_kk_
    # A score that fell with the label on held-out donors knows nothing, rather than the opposite.
    signal_kk = signal_kk * (np.trace(signal_kk) > 0)
    effect_kg = signal_kk @ np.linalg.pinv(effect_kg @ weights_gk, 1e-4) @ effect_kg

    def variance(chosen_g: np.ndarray) -> float:
        along_dk = reference.axes_gd_[chosen_g].T @ weights_gk[chosen_g]
        off = reference.noise_ * np.square(weights_gk[chosen_g]).sum()
        return float((reference.variance_d_ @ along_dk**2).sum() + off) + 1e-30

    scatter_kk = reference.scatter_kk_ * variance(among_g) / variance(np.ones_like(among_g))
    variance_k, axes_kk = np.linalg.eigh(scatter_kk)
    real_k = variance_k > 1e-5 * variance_k[-1]
    return weights_gk[among_g] @ (axes_kk[:, real_k] / np.sqrt(variance_k[real_k])), effect_kg[:, among_g]


def _without(technical_gd: np.ndarray, shift_g: np.ndarray) -> np.ndarray:
    """Remove the technical patterns by Huber's regression, and bound what is left."""
    shift_g = shift_g - technical_gd @ (shift_g @ technical_gd)
    for _ in range(_REWEIGHTINGS):
        bound = _LARGEST_SHIFT * np.median(np.abs(shift_g))
        shift_g -= technical_gd @ (shift_g.clip(-bound, bound) @ technical_gd)
    # Only the genes inside the bound still respond to the label, so they speak for all.
    return shift_g.clip(-bound, bound) / max(0.5, np.mean(np.abs(shift_g) < bound))
