import numpy as np
import pandas as pd
import pytest
from anndata import AnnData

import bulkrna


@pytest.fixture(scope="package")
def planted():
    """Counts at uneven depths, in which UP1 and UP2 rise with `load` and DOWN falls; TWIN copies UP1."""
    rng, n_samples = np.random.default_rng(0), 240
    load_n = rng.normal(size=n_samples)
    log_ng = rng.uniform(6, 9, 80) + rng.normal(0, 0.6, (n_samples, 80))
    log_ng[:, :3] += np.outer(load_n, [1, 1, -1])
    log_ng[:, 3] = log_ng[:, 0] + rng.normal(0, 0.02, n_samples)
    noisy_n, time_n = load_n + rng.normal(0, 0.4, n_samples), rng.exponential(np.exp(-1.5 * load_n))
    obs = {
        "load": 50 + 10 * noisy_n,
        "state": np.where(noisy_n > 0.3, "ill", "well"),
        "kind": np.take(["a", "b", "c"], np.digitize(noisy_n, [-0.5, 0.5])),
        "stage": np.take(["I", "II", "III"], np.digitize(noisy_n, [-0.5, 0.5])),
        "months": time_n.clip(max=3),
        "died": (time_n < 3).astype(int),
        "crp": load_n + rng.normal(0, 1.5, n_samples),
    }
    return AnnData(
        rng.poisson(2**log_ng * rng.uniform(1, 4, (n_samples, 1))).astype(np.float32),
        pd.DataFrame(obs, [f"s{index}" for index in range(n_samples)]),
        pd.DataFrame(index=["UP1", "UP2", "DOWN", "TWIN", *(f"OTHER{index}" for index in range(76))]),
        {"unit": "counts"},
    )


@pytest.fixture(scope="package")
def diagnostic(planted):
    return bulkrna.fit(planted, "state", positive="ill", method="panel_3", folds=3, panel_exclude="TWIN")
