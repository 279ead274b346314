"""The all-gene model whose answers a panel imitates, because they are less noisy than the labels.

Axes: n samples, g genes, k columns of the target, r singular vectors.
"""

from dataclasses import dataclass

import numpy as np

from bulkrna.heads.ridge import leave_donor_out_errors, left_singular

# Relative to the total variance of a row.
_PENALTIES = np.logspace(-1, 1, 9)
_WIDEST = 3.0
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Lesson:
    """What the teacher learned.

    Attributes:
        answer_nk: Its fitted values.
        effect_gk: Its coefficients, for each SD of a gene.
        u_nr: The samples' main axes, weakest first, with `eigenvalue_r` in units of a row's variance.
    """

    answer_nk: np.ndarray
    effect_gk: np.ndarray
    u_nr: np.ndarray
    eigenvalue_r: np.ndarray


def within(x_nm: np.ndarray, study_n: np.ndarray) -> np.ndarray:
    """Subtract each study's mean."""
    centred_nm = x_nm.copy()
    for study in np.unique(study_n):
        centred_nm[study_n == study] -= x_nm[study_n == study].mean(axis=0)
    return centred_nm


def teach(log_ng: np.ndarray, signal_nk: np.ndarray, study_n: np.ndarray, donor_n: np.ndarray) -> Lesson:
    """Average ridge regressions, fitted within studies, that range from using all genes to using a few.

    Nobody knows beforehand how many genes carry a target, and the average is about as good as the right one.
    """
    z_ng, y_nk = within(log_ng, study_n), within(signal_nk, study_n)
    for study in np.unique(study_n):  # platforms differ in their dynamic range
        z_ng[study_n == study] /= np.median(z_ng[study_n == study].std(axis=0)) or 1
    spread_g = z_ng.std(axis=0) + 1e-6
    z_ng = np.clip(z_ng / spread_g, -4, 4)
    # A gene that varies widely is more likely to be regulated than merely noisy.
    width_g = np.minimum(spread_g / np.median(spread_g), _WIDEST)
    u_nr, eigenvalue_r = left_singular(z_ng * (width_g / np.linalg.norm(width_g)))
    penalty = _best_penalty(u_nr, eigenvalue_r, y_nk, study_n, donor_n)

    dense_gk = _ridge(z_ng, y_nk, width_g**2, penalty)
    # Variances that were learned from the labels flatter the fit, so these are penalised more.
    linked_gk = _ridge(z_ng, y_nk, _size(z_ng.T @ y_nk) ** 2 * width_g, 2 * penalty)
    sparse_gk = _ridge(z_ng, y_nk, _size(dense_gk) ** 3, 2 * penalty)
    sparser_gk = _ridge(z_ng, y_nk, _size(sparse_gk) ** 2, 2 * penalty)
    effect_gk = (dense_gk + linked_gk + sparse_gk + sparser_gk) / 4
    return Lesson(z_ng @ effect_gk, effect_gk, u_nr, eigenvalue_r)


def _best_penalty(
    u_nr: np.ndarray, eigenvalue_r: np.ndarray, y_nk: np.ndarray, study_n: np.ndarray, donor_n: np.ndarray
) -> float:
    # The studies' means were fitted too, without a penalty, and a held-out donor must pay for that.
    member_ns = (study_n[:, None] == np.unique(study_n)).astype(float)
    means_ns, _ = left_singular(member_ns - member_ns.mean(axis=0))
    u_nr, eigenvalue_r = np.hstack([u_nr, means_ns]), np.r_[eigenvalue_r, np.full(means_ns.shape[1], 1e3)]
    errors = sum(leave_donor_out_errors(u_nr, eigenvalue_r, y_n, _PENALTIES, donor_n) for y_n in y_nk.T)
    return float(_PENALTIES[np.argmin(errors)])


def _size(effect_gk: np.ndarray) -> np.ndarray:
    size_g = np.linalg.norm(effect_gk, axis=1)
    return size_g / size_g.max() if size_g.any() else np.ones_like(size_g)


def _ridge(z_ng: np.ndarray, y_nk: np.ndarray, variance_g: np.ndarray, penalty: float) -> np.ndarray:
    """Return the coefficients under a prior that gives each gene this share of the variance."""
    used = np.flatnonzero(variance_g > _NEGLIGIBLE * variance_g.max())
    root_m = np.sqrt(variance_g[used] / variance_g[used].sum()).astype(np.float32)
    x_nm = np.take(z_ng, used, axis=1) * root_m
    dual_nk = np.linalg.solve(x_nm @ x_nm.T + penalty * np.eye(len(x_nm)), y_nk)
    effect_gk = np.zeros((z_ng.shape[1], y_nk.shape[1]), dtype=np.float32)
    effect_gk[used] = x_nm.T @ dual_nk.astype(np.float32) * root_m[:, None]
    return effect_gk
