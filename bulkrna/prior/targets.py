"""Phenotypes for unlabelled rows: a hidden signal, and the noisy labels that follow from it."""

import numpy as np

from bulkrna.prior.samples import Samples, log_uniform, normal, standardised

# Each row's label is drawn this many times. The model sees one, and is scored against all, which steadies
# the gradient without changing what the best prediction is.
DRAWS = 12
_WAVES = 32
_BENDS = (np.abs, np.tanh, np.sign, np.square, np.sin, lambda x: np.maximum(x, 0))


def draw_signal(
    rng: np.random.Generator, drivers_nd: np.ndarray, importance_d: np.ndarray, tissue_n: np.ndarray, c: int
) -> np.ndarray:
    """Draw `c` standardised functions of the drivers, which are gene modules or genes.

    Each mixes dense weak effects with, at times, sparse strong ones, bends, an interaction, a smooth
    surface over many drivers, and offsets and slopes that differ by tissue.
    """
    n, d = drivers_nd.shape
    scale_d = importance_d ** rng.uniform(0.1, 0.9) * np.exp(rng.uniform(0, 1) * normal(rng, d))
    strong = rng.choice(d, rng.integers(1, 6), p=(odds_d := scale_d.astype(float) ** 2) / odds_d.sum())
    strong_nd = drivers_nd[:, strong]
    n_tissues = tissue_n.max() + 1

    def mixed(x_nd: np.ndarray) -> np.ndarray:
        return x_nd @ normal(rng, x_nd.shape[1], c)

    parts = [drivers_nd @ (normal(rng, d, c) * scale_d[:, None])]
    if rng.random() < 0.4:
        parts.append(mixed(strong_nd))
    if rng.random() < 0.25:
        bend = _BENDS[rng.integers(len(_BENDS))]
        parts.append(mixed(bend(strong_nd.clip(-3, 3) + 0.5 * normal(rng, len(strong)))))
    if rng.random() < 0.1:
        parts.append(np.tanh(mixed(strong_nd)) * np.tanh(mixed(strong_nd)))
    if rng.random() < 0.2:
        # Random waves add up to a draw from a Gaussian process with a radial kernel.
        waves_dk = (
            normal(rng, d, _WAVES) * (log_uniform(rng, 0.7, 2) * scale_d / np.linalg.norm(scale_d))[:, None]
        )
        parts.append(mixed(np.cos(drivers_nd @ waves_dk + rng.uniform(0, 2 * np.pi, _WAVES))))
    if rng.random() < 0.4:
        parts.append(normal(rng, n_tissues, c)[tissue_n])
    if rng.random() < 0.15:
        parts.append(normal(rng, n_tissues, c)[tissue_n] * mixed(strong_nd))
    signal_nc = np.zeros((n, c), np.float32)
    for part_nc in parts:
        signal_nc += log_uniform(rng, 0.3, 1) * standardised(part_nc)
    return standardised(signal_nc)


def draw_values(rng: np.random.Generator, signal_n: np.ndarray, samples: Samples) -> np.ndarray:
    """Add noise to a signal, and at times skew or bound it as ages and scores are. Returns (n, DRAWS)."""
    explained = 0.97 * rng.beta(1.6, 0.9)
    noise_nr = rng.standard_t(rng.choice([5, 50]), (len(signal_n), DRAWS))[samples.donor_n]
    y_nr = explained**0.5 * signal_n[:, None] + (1 - explained) ** 0.5 * noise_nr / noise_nr.std()
    shape = rng.random()
    if shape < 0.15:
        return rng.choice([-1, 1]) * np.exp(rng.uniform(0.1, 0.6) * y_nr.clip(-4, 4))
    if shape < 0.35:
        return np.tanh(rng.uniform(0.3, 1) * y_nr + rng.normal(0, 0.3))
    return y_nr


def draw_logits(rng: np.random.Generator, signal_nc: np.ndarray) -> np.ndarray:
    """Turn one signal a class into the log-odds of unbalanced classes, which may be graded stages."""
    c = signal_nc.shape[1]
    if rng.random() < 0.3:
        stage_c = rng.permutation(np.linspace(-1, 1, c))
        ordered_nc = signal_nc[:, :1] * stage_c - 0.5 * stage_c**2
        signal_nc = ordered_nc + rng.uniform(0, 0.6) * signal_nc
    sharpness = log_uniform(rng, 0.7, 12) if rng.random() < 0.95 else 0.1
    return sharpness * signal_nc + rng.uniform(0, 0.5) * (1 + sharpness / 2) * normal(rng, c)


def draw_classes(rng: np.random.Generator, logits_nc: np.ndarray, samples: Samples) -> np.ndarray:
    """Draw a class for each row, and at times mislabel a few. Returns (n, DRAWS)."""
    n, c = logits_nc.shape
    y_nr = (logits_nc[:, None] + rng.gumbel(size=(n, DRAWS, c))[samples.donor_n]).argmax(axis=2)
    wrong_nr = rng.random((n, DRAWS)) < (rng.uniform(0, 0.1) if rng.random() < 0.3 else 0)
    return np.where(wrong_nr, rng.permuted(y_nr, axis=0), y_nr)
