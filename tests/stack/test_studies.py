"""Cohorts that mix platforms, and samples from a platform that training never saw."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.metrics import balanced_accuracy_score, r2_score

from bulkrna.stack import stack
from bulkrna.stack.strata import find_strata

N_GENES = 600
_rng = np.random.default_rng(0)
LEVEL, EFFECT = _rng.normal(7, 1.5, N_GENES), _rng.normal(0, 0.15, N_GENES) * (_rng.random(N_GENES) < 0.3)


def platform(name, gain, offset, n_samples=50, seed=0):
    """Each platform has its own bias for each gene, far larger than the signal, and its own scale."""
    rng, bias = (
        np.random.default_rng([ord(name), seed]),
        np.random.default_rng(ord(name)).normal(0, 1, N_GENES),
    )
    y = rng.normal(size=n_samples)
    x = gain * (LEVEL + bias + y[:, None] * EFFECT + rng.normal(0, 0.4, (n_samples, N_GENES))) + offset
    return x, pd.DataFrame({"y": y, "study": name})


def cohort(*platforms):
    values, sheets = zip(*platforms, strict=True)
    obs = pd.concat(sheets, ignore_index=True).rename(index=str)
    return AnnData(np.concatenate(values).astype(np.float32), obs, uns={"unit": "log2"})


@pytest.fixture(scope="module")
def train():
    return cohort(platform("a", 1, 0), platform("b", 0.05, 0), platform("c", 1.5, 3))


@pytest.fixture(scope="module")
def regressor(train):
    return stack("regression").fit(train, train.obs["y"])


def test_a_training_platform_is_recognised_from_expression_alone(regressor):
    new = cohort(platform("b", 0.05, 0, seed=1))
    said = regressor.predict(new)
    assert r2_score(new.obs["y"], said) > 0.85
    new.obs["study"] = "a"
    np.testing.assert_array_equal(regressor.predict(new), said)


def test_missing_genes_are_not_read_as_a_shift(regressor):
    new = cohort(platform("c", 1.5, 3, seed=1))
    assert r2_score(new.obs["y"], regressor.predict(new[:, : N_GENES * 4 // 5])) > 0.75


def test_a_new_platform_on_another_scale_is_still_ranked_and_classified(train, regressor):
    new = cohort(platform("d", 0.3, -2))
    said = regressor.predict(new)
    assert np.corrcoef(said, new.obs["y"])[0, 1] > 0.9
    np.testing.assert_allclose(regressor.predict(new[:1]), said[:1], atol=1e-4)
    classifier = stack("classification").fit(train, train.obs["y"] > 0)
    assert balanced_accuracy_score(new.obs["y"] > 0, classifier.predict(new)) > 0.7


def test_studies_that_are_the_classes_or_too_small_are_not_strata(train):
    def n_strata(y, donors):
        return find_strata(train, ((y - y.mean()) / y.std())[:, None], donors).code_n.max() + 1

    y, each = train.obs["y"].to_numpy(), np.arange(train.n_obs)
    assert n_strata(y, each) == 3
    assert n_strata((train.obs["study"] == "a").to_numpy(float), each) == 1
    assert n_strata(y, each // 10) == 1
