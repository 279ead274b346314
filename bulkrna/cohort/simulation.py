"""A simulated cohort with the structure of a real one, for demos, tests and benchmarks."""

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import CHUNK_VALUES
from bulkrna.errors import InputError

TISSUES = ("blood", "colon", "lung", "muscle", "brain", "liver", "skin", "heart")
DIAGNOSES = ("control", "disease_a", "disease_b")
_MODULES = 40


def simulate(
    n_samples: int = 300, n_genes: int = 2000, n_tissues: int = 3, n_studies: int = 4, seed: int = 0
) -> AnnData:
    """Simulate negative-binomial counts with co-expression, tissue, sex, study, donor, age and diagnosis.

    About a third of the samples repeat a donor. Age acts partly alike in all tissues, and partly in a
    curved way that differs by tissue. The planted effects are in `var`, and `uns["simulated"]` marks
    the cohort so that reports label it.

    Example:
        >>> simulate(n_samples=12, n_genes=5).shape
        (12, 5)
    """
    if min(n_samples, n_genes, n_studies) < 1 or not 1 <= n_tissues <= len(TISSUES):
        raise InputError(f"Ask for at least one sample, gene and study, and 1 to {len(TISSUES)} tissues.")
    rng = np.random.default_rng(seed)
    obs, cause_nk = _draw_samples(rng, n_samples, n_tissues, n_studies)
    effects = _draw_effects(rng, n_genes, n_tissues, n_studies)
    effect_kg = np.concatenate(list(effects.values())).astype(np.float32)
    base_g = rng.normal(0, 1.8, n_genes).astype(np.float32)
    shape_g = rng.uniform(4, 25, n_genes).astype(np.float32)
    depth_n = rng.lognormal(np.log(400 * n_genes), 0.4, (n_samples, 1))

    counts_ng = np.empty((n_samples, n_genes), dtype=np.int32)
    step = max(1, CHUNK_VALUES // n_genes)
    for start in range(0, n_samples, step):
        rows = slice(start, start + step)
        rate_ng = np.exp(base_g + cause_nk[rows] @ effect_kg)
        rate_ng *= rng.standard_gamma(shape_g, rate_ng.shape, dtype=np.float32) / shape_g
        counts_ng[rows] = rng.poisson(rate_ng * (depth_n[rows] / rate_ng.sum(axis=1, keepdims=True)))

    planted = {"age_effect": effects["age"][0], "sex_effect": effects["sex"][0]}
    planted |= {f"{name}_effect": row for name, row in zip(DIAGNOSES[1:], effects["diagnosis"], strict=True)}
    var = pd.DataFrame(planted, index=[f"SIM{gene:05d}" for gene in range(n_genes)])
    return AnnData(counts_ng, obs, var, uns={"unit": "counts", "simulated": True})


def _draw_samples(
    rng: np.random.Generator, n_samples: int, n_tissues: int, n_studies: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the sample sheet, and the causes of expression in the order of `_draw_effects`."""
    n_donors = max(1, round(n_samples * 2 / 3))
    donor = np.sort(np.r_[np.arange(n_donors), rng.integers(n_donors, size=n_samples - n_donors)])
    age = rng.uniform(18, 90, n_donors).round()
    male = rng.integers(2, size=n_donors)[donor]
    study = rng.integers(n_studies, size=n_donors)[donor]
    diagnosis = rng.permutation(np.resize([0, 1, 2, 0, 1], n_donors))[donor]
    tissue = rng.integers(n_tissues, size=n_samples)
    # Bodies age at their own pace and disease varies in severity, which caps every score.
    body_age = ((age + rng.normal(0, 6, n_donors) - 54) / 21)[donor, None]
    severity = rng.normal(1, 0.4, n_donors)[donor, None]
    modules = 0.6 * rng.normal(size=(n_donors, _MODULES))[donor] + 0.8 * rng.normal(
        size=(n_samples, _MODULES)
    )
    in_tissue = np.eye(n_tissues)[tissue]
    causes = [
        modules,
        in_tissue,
        np.eye(n_studies)[study],
        male[:, None],
        body_age,
        in_tissue * np.tanh(2 * body_age),
        np.eye(len(DIAGNOSES))[diagnosis, 1:] * severity,
    ]
    obs = pd.DataFrame(
        {
            "age": age[donor],
            "diagnosis": pd.Categorical(np.take(DIAGNOSES, diagnosis)),
            "sex": pd.Categorical(np.take(["female", "male"], male)),
            "tissue": pd.Categorical(np.take(TISSUES, tissue)),
            "study": pd.Categorical([f"sim_study_{number + 1}" for number in study]),
            "donor": pd.Categorical([f"sim_donor_{number:05d}" for number in donor]),
        },
        index=[f"sim_sample_{number:05d}" for number in range(n_samples)],
    )
    return obs, np.concatenate(causes, axis=1).astype(np.float32)


def _draw_effects(
    rng: np.random.Generator, n_genes: int, n_tissues: int, n_studies: int
) -> dict[str, np.ndarray]:
    """Return each cause's change in log expression, as rows over the genes."""

    def effect(n_causes: int, share: float, size: float) -> np.ndarray:
        # Tiny cohorts still get a few affected genes.
        affected = rng.random((n_causes, n_genes)) < max(share, min(0.3, 8 / n_genes))
        return affected * rng.normal(0, size, (n_causes, n_genes))

    return {
        "modules": effect(_MODULES, 0.15, 0.6) / np.sqrt(np.arange(1, _MODULES + 1))[:, None],
        "tissue": effect(n_tissues, 0.2, 0.8),
        "study": effect(n_studies, 1, 0.1),
        "sex": effect(1, 0.003, 2),
        "age": effect(1, 0.05, 0.2),
        "age_in_tissue": effect(n_tissues, 0.05, 0.25),
        "diagnosis": effect(len(DIAGNOSES) - 1, 0.04, 0.45),
    }
