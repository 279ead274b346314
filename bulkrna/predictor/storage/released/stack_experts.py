"""The first level of a stack of format 1 or 2. Every constant here is part of those formats.

Axes: n training samples, m new samples, g genes, c target columns, e experts.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class ReleasedViews:
    """Genes without each sample's trend: bounded as `logs`, and through quantiles as `scores`."""

    trends: dict[str, np.ndarray]
    knot_kg: np.ndarray
    centre_g: np.ndarray
    scale_g: np.ndarray

    def of(self, z_mg: np.ndarray) -> dict[str, np.ndarray]:
        level_mg, scores_mg = self._detrended(z_mg, "scores"), np.zeros_like(z_mg)
        for low_g, high_g in zip(self.knot_kg[:-1], self.knot_kg[1:], strict=True):
            scores_mg += ((level_mg - low_g) / (high_g - low_g + 0.01)).clip(0, 1)
        logs_mg = self._detrended(z_mg.clip(-3, 3), "logs")
        return {"logs": logs_mg, "scores": (scores_mg - self.centre_g) / self.scale_g}

    def _detrended(self, z_mg: np.ndarray, view: str) -> np.ndarray:
        return z_mg - z_mg @ self.trends[view] @ self.trends[view].T


@dataclass(frozen=True)
class ReleasedKernel:
    """A kernel on weighted genes of one view: radial if it decays, and otherwise linear.

    With `lost_nk` its leading components are shrunk, and with `place_nk` it varies along them.
    """

    view: str
    decay: float
    genes: np.ndarray
    root_weight_g: np.ndarray
    length_n: np.ndarray
    scale: float
    least_likeness: float
    to_lost_nk: np.ndarray | None
    lost_nk: np.ndarray | None
    to_place_nk: np.ndarray | None
    place_nk: np.ndarray | None

    def compare(self, x_mg: np.ndarray, x_ng: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the likenesses, and the factor that made each row as near as a training sample's."""
        if len(self.genes) < x_ng.shape[1]:
            x_mg, x_ng = np.take(x_mg, self.genes, axis=1), np.take(x_ng, self.genes, axis=1)
        x_mg = x_mg * self.root_weight_g
        length_m, dot_mn = np.square(x_mg).sum(axis=1), (x_mg * self.root_weight_g) @ x_ng.T
        if self.lost_nk is not None:
            lost_mk = dot_mn @ self.to_lost_nk
            length_m, dot_mn = length_m - np.square(lost_mk).sum(axis=1), dot_mn - lost_mk @ self.lost_nk.T
        if self.place_nk is not None:
            place_mk = dot_mn @ self.to_place_nk
            lengths = np.square(place_mk).sum(axis=1), np.square(self.place_nk).sum(axis=1)
            near_mn = _radial(place_mk @ self.place_nk.T, *lengths, 2)
            return (dot_mn / self.scale * (near_mn + 0.5) + 0.3 * near_mn) / 1.5, np.ones_like(length_m)
        if not self.decay:
            return dot_mn / self.scale, np.ones_like(length_m)
        kernel_mn = _radial(dot_mn, length_m, self.length_n, self.decay / self.scale)
        kernel_mn /= 1 - np.exp(-self.decay)
        lift_m = np.maximum(self.least_likeness / (kernel_mn.mean(axis=1) + 1e-12), 1)
        return kernel_mn * lift_m[:, None], lift_m


@dataclass(frozen=True)
class ReleasedExperts:
    """Kernel ridge experts. A large cohort's read the `selected` genes, beside two ridges and an MLP."""

    views: ReleasedViews
    kernels: dict[str, ReleasedKernel]
    z_ng: np.ndarray
    covariates_nk: np.ndarray
    numeric_k: np.ndarray
    dual_enc: np.ndarray
    intercept_ec: np.ndarray
    loading_gk: np.ndarray
    selected: np.ndarray | None = None
    coef_gce: np.ndarray | None = None
    mlp: Any = None
    share_c: np.ndarray | None = None

    def predict(
        self, z_mg: np.ndarray, covariates_mk: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return predictions (m, c, e), two components, and the distance from the training data."""
        z_ms = z_mg if self.selected is None else np.take(z_mg, self.selected, axis=1)
        new, known = self.views.of(z_ms), self.views.of(self.z_ng)
        kernels, lifts = {}, {}
        for name, kernel in self.kernels.items():
            kernels[name], lifts[name] = kernel.compare(new[kernel.view], known[kernel.view])
        joint_mn = (kernels["flattened"] + kernels["sparse"]) / 2
        experts = [*kernels.values(), joint_mn]
        if self.numeric_k.size:
            alike_mn = self._likeness(covariates_mk)
            experts = [kernel_mn + alike_mn for kernel_mn in (*experts, joint_mn * (1 + 3 * alike_mn) / 4)]
        fits = zip(experts, self.dual_enc, self.intercept_ec, strict=True)
        predictions = [kernel_mn @ dual_nc + intercept_c for kernel_mn, dual_nc, intercept_c in fits]
        if self.coef_gce is not None:
            predictions += [np.tensordot(z_mg, self.coef_gce, axes=1), self._from_mlp(z_ms)]
        distance_m = np.log(lifts["even"]) / self.kernels["even"].decay
        return np.dstack(predictions), new["scores"] @ self.loading_gk, distance_m

    def _likeness(self, covariates_mk: np.ndarray) -> np.ndarray:
        total_mn = np.zeros((len(covariates_mk), len(self.z_ng)), dtype=np.float32)
        for new_m, known_n, numeric in zip(
            covariates_mk.T, self.covariates_nk.T, self.numeric_k, strict=True
        ):
            total_mn += (
                np.exp(-((new_m[:, None] - known_n) ** 2) / 4) if numeric else new_m[:, None] == known_n
            )
        return total_mn / len(self.numeric_k)

    def _from_mlp(self, z_ms: np.ndarray) -> np.ndarray:
        if self.share_c is None:
            return self.mlp.predict(z_ms)[:, None]
        p_mc = np.zeros((len(z_ms), len(self.share_c)))
        p_mc[:, self.mlp.classes_] = self.mlp.predict_proba(z_ms) * self.share_c[self.mlp.classes_]
        p_mc /= p_mc.sum(axis=1, keepdims=True)
        return (p_mc - self.share_c) / np.sqrt(self.share_c * (1 - self.share_c))


def _radial(dot_mn: np.ndarray, length_m: np.ndarray, length_n: np.ndarray, rate: float) -> np.ndarray:
    """Return exp(-rate * half the squared distance). Lengths are squared."""
    return np.exp(rate * (dot_mn - length_m[:, None] / 2 - length_n / 2))
