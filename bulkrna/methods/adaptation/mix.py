"""The batch's mean label. Centring a batch assumes that it is the training one; here it is estimated."""

from itertools import product

import numpy as np
from scipy.special import logsumexp

from bulkrna.methods.adaptation.evidence import Evidence
from bulkrna.methods.adaptation.reference import Reference

_MIXES = 600
# How a new lab's scatter, and the label's signal in it, compare with training: natural logs of the ratio.
_SCATTERS, _SCATTER_SD = np.linspace(-1, 1, 9), 0.35
_SIGNALS, _SIGNAL_SD = np.array([-0.6, 0, 0.6]), 0.5
# Real scores are not quite normal, so the shape of a batch never counts for more samples than this.
_MOST_SAMPLES_OF_SHAPE = 50
_MOST_READ = 200
_STRAY = 1e-4
# Student's t serves for both errors and mean labels, since a lab may be far off in either.
_FREEDOM = 3
# How far a lab's mean label usually lies from the training one, in standard deviations of the label.
_MEAN_LABEL_SD = 0.5


def mean_label(reference: Reference, evidence: Evidence, known_nk: np.ndarray) -> np.ndarray:
    """Return the posterior mean of the batch's labels, less the reference's centre.

    Three things inform it: the mean profile, which the lab's shift blurs; whether the scores fall into
    groups, as a mix of classes does and one class does not; and where the labelled samples lie among the
    others. Labelled samples may have been picked, so their own mix says nothing about the others'.

    Args:
        known_nk: Each sample's label as numbers, or NaN.
    """
    labelled_n = ~np.isnan(known_nk).any(axis=1)
    label_nk = known_nk[labelled_n] - reference.centre_k_
    if reference.levels_lk_ is None:
        share_ml, levels_lk = None, np.empty(0)
        others_mk, prior_m = _possible_means(reference.label_sd_k_)
    else:
        levels_lk = reference.levels_lk_ - reference.centre_k_
        share_ml = _possible_shares(len(levels_lk))
        others_mk, prior_m = share_ml @ levels_lk, np.zeros(len(share_ml))
    mean_mk = (label_nk.sum(axis=0) + (~labelled_n).sum() * others_mk) / len(known_nk)

    error_m = np.square(mean_mk @ evidence.mean_signal_kd - evidence.mean_d).sum(axis=1) / evidence.doubt**2
    prior_m = prior_m - (_FREEDOM + len(evidence.mean_d)) / 2 * np.log1p(error_m / _FREEDOM)
    fits, shaped = [], np.random.default_rng(0).permutation(np.flatnonzero(~labelled_n))[:_MOST_READ]
    for scatter, signal in product(_SCATTERS, _SIGNALS):
        score_nd, signal_kd = evidence.score_nd / np.exp(scatter), evidence.signal_kd * np.exp(signal)
        offset_md = mean_mk @ signal_kd
        fit_m = _fit(score_nd[labelled_n], offset_md, label_nk @ signal_kd).sum(axis=0)
        fit_m -= labelled_n.sum() * score_nd.shape[1] * scatter
        if share_ml is not None and len(shaped):
            shape_m = _fit_of_mixture(score_nd[shaped], offset_md, levels_lk @ signal_kd, share_ml)
            shape_m -= (len(shaped) - 1) * score_nd.shape[1] * scatter
            fit_m += shape_m / (1 + len(shaped) / _MOST_SAMPLES_OF_SHAPE)
        fits.append(fit_m - (scatter / _SCATTER_SD) ** 2 / 2 - (signal / _SIGNAL_SD) ** 2 / 2)
    posterior_m = prior_m + logsumexp(fits, axis=0)
    return np.exp(posterior_m - logsumexp(posterior_m)) @ mean_mk


def _possible_shares(n_levels: int) -> np.ndarray:
    """Draw mixes of classes from a prior that is even for two, and leaves some out if there are many."""
    rng = np.random.default_rng(0)
    share_ml = rng.dirichlet(np.full(n_levels, 2 / n_levels), _MIXES // n_levels)
    # Every rotation of each draw, so that chance favours no class.
    return np.vstack([np.roll(share_ml, turn, axis=1) for turn in range(n_levels)])


def _possible_means(label_sd_k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return mean labels and their log prior, whose tails allow for a lab of children or of the very old."""
    z_mk = np.random.default_rng(0).uniform(-3, 3, (_MIXES // 2, len(label_sd_k)))
    z_mk = np.vstack([z_mk, -z_mk])
    return z_mk * label_sd_k, -(_FREEDOM + 1) / 2 * np.log1p((z_mk / _MEAN_LABEL_SD) ** 2 / _FREEDOM).sum(
        axis=1
    )


def _fit(score_nd: np.ndarray, offset_md: np.ndarray, expected_nd: np.ndarray) -> np.ndarray:
    """Return the log likelihood (n, m) of each sample's score under each offset."""
    error_nd = score_nd - expected_nd
    squares_nm = np.square(error_nd).sum(axis=1)[:, None] + np.square(offset_md).sum(axis=1)
    return np.logaddexp(-squares_nm / 2 - error_nd @ offset_md.T, _stray(score_nd))


def _fit_of_mixture(
    score_nd: np.ndarray, offset_md: np.ndarray, centre_ld: np.ndarray, share_ml: np.ndarray
) -> np.ndarray:
    density_nm = sum(
        share_m * np.exp(_fit(score_nd, offset_md, centre_d))
        for centre_d, share_m in zip(centre_ld, share_ml.T, strict=True)
    )
    return np.log(density_nm).sum(axis=0)


def _stray(score_nd: np.ndarray) -> float:
    """The log density below which a sample is taken for an outlier, and stops counting."""
    return float(np.log(_STRAY)) - (score_nd.shape[1] - 1)
