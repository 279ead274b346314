import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import parametrize_with_checks

from bulkrna.features import components
from bulkrna.features.components import Components, KernelComponents, MainComponents


def table(n, g):
    rng = np.random.default_rng(0)
    return 5 + rng.normal(size=(n, g)) * 0.8 ** np.arange(g)


@pytest.mark.parametrize(("n", "g", "largest_gram"), [(30, 80, 2500), (80, 30, 2500), (80, 60, 10)])
def test_every_solver_gives_scikit_learns_scores(n, g, largest_gram, monkeypatch):
    monkeypatch.setattr(components, "LARGEST_GRAM", largest_gram)
    x = table(n + 5, g)
    expected = PCA(6, svd_solver="full").fit(x[:n]).transform(x[n:])
    np.testing.assert_allclose(Components(6).fit(x[:n]).transform(x[n:]), expected, atol=1e-6)


def test_a_small_cohort_keeps_one_component_for_two_samples():
    assert Components().fit_transform(table(21, 50)).shape == (21, 10)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_axes_without_variance_are_left_out(dtype):
    rng = np.random.default_rng(0)
    rank_three = (rng.normal(size=(60, 3)) @ rng.normal(size=(3, 200))).astype(dtype)
    assert Components().fit_transform(rank_three).shape == (60, 3)
    assert not Components().fit_transform(np.ones((10, 4), dtype)).any()


def test_main_components_are_those_that_scikit_learn_keeps_for_nine_tenths_of_the_variance():
    x = table(40, 90)
    expected = PCA(0.9, svd_solver="full").fit_transform(x)
    np.testing.assert_allclose(MainComponents(per_sample=1).fit_transform(x), expected, atol=1e-6)


def test_kernel_components_give_back_the_centred_radial_kernel():
    x = table(30, 5)
    squared = ((x[:, None] - x) ** 2).sum(axis=2)
    centring = np.eye(30) - 1 / 30
    scores = KernelComponents(per_sample=1).fit_transform(x)
    expected = centring @ np.exp(-2 * squared / squared.mean()) @ centring
    np.testing.assert_allclose(scores @ scores.T, expected, atol=1e-6)


@parametrize_with_checks([Components(), KernelComponents()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)
