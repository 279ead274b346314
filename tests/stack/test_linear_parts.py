"""Each fast path against the plain computation."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from bulkrna.stack.algebra import gram, leading_eigenpairs, product
from bulkrna.stack.blend import BalancedSoftmax, Link, blend_weights
from bulkrna.stack.gene_ridge import GeneRidge
from bulkrna.stack.kernel import ExpertKernel, GeneKernel
from bulkrna.stack.panel import Panel
from bulkrna.stack.recipes import DENSE, RECIPES, Recipe
from bulkrna.stack.target import Target


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda x: x[::-1]])
def test_products_equal_numpys_in_any_layout(layout):
    a, b = layout(normal(7, 30)), layout(normal(30, 4, seed=1))
    for left, right in (a, b), (a[:1], b), (a, b[:, :1]):
        np.testing.assert_allclose(product(left, right), left @ right, atol=1e-5)
    np.testing.assert_allclose(gram(a), a @ a.T, atol=1e-5)


def test_leading_eigenpairs_equal_numpys():
    matrix = gram(normal(40, 200) + 3 * normal(40, 2, seed=1) @ normal(2, 200, seed=2))
    values, vectors = leading_eigenpairs(matrix.dot, 40, 2, seed=0)
    exact_values, exact_vectors = np.linalg.eigh(matrix)
    np.testing.assert_allclose(values, exact_values[-2:], rtol=1e-3)
    np.testing.assert_allclose(np.abs(vectors), np.abs(exact_vectors[:, -2:]), atol=1e-2)


@pytest.mark.parametrize("shape", [{}, {"local": True}, {"decay": 0.7}])
def test_gene_weights_predict_what_the_kernel_does(shape):
    z, weight = normal(60, 90), np.abs(normal(90, seed=1)).astype(float)
    member = np.random.default_rng(0).dirichlet([1, 1, 1], 60).astype(np.float32)
    parts = [GeneKernel(z, weight, 30), GeneKernel(z, weight, 90).flattened(seed=0)]
    kernel = ExpertKernel(Recipe((), 1, **shape), parts[: 1 if "decay" in shape else 2], member, seed=0)
    dual = normal(60, 2, seed=2)
    dual[:10] = 0
    expected = (kernel.matrix_nn + member @ member.T)[:10] @ dual
    np.testing.assert_allclose(kernel.expert(dual, member).predict(z[:10], member[:10]), expected, atol=1e-4)


def test_a_curved_kernel_is_close_to_the_radial_one():
    z = 0.8 * normal(80, 300) + 0.4 * normal(80, 2, seed=1) @ normal(2, 300, seed=2)
    linear = GeneKernel(z, np.ones(300), 300)
    curved = ExpertKernel(Recipe((), 1, decay=0.7), [linear], np.ones((80, 1), np.float32), seed=0)
    radial = np.exp(-0.7 * cdist(z, z, "sqeuclidean") / 600) / (1 - np.exp(-0.7))
    assert np.abs(curved.matrix_nn - radial).mean() < 0.005


def test_the_dense_expert_is_generalised_ridge_and_ignores_the_held_out_labels():
    z, y, donor, ones = normal(50, 80), normal(50, seed=1), np.arange(50) // 2, np.ones((50, 1), np.float32)
    train, held = np.arange(40), np.arange(40, 50)
    panel = Panel(z, np.linspace(1, 2, 80), ones, 1, Target.of_numbers(y), donor, seed=0)
    x = np.c_[z * np.sqrt(panel.weights(DENSE) / panel.weights(DENSE).sum()), ones]
    whiten = np.linalg.inv(np.linalg.cholesky((np.eye(40) + (donor[train, None] == donor[train])) / 2))
    ridge = Ridge(panel.penalty, fit_intercept=False).fit(whiten @ x[train], whiten @ y[train])
    said = panel.held_out(RECIPES, [(train, held)])
    np.testing.assert_allclose(
        said[:, 0, 1 + list(RECIPES).index("dense")], ridge.predict(x[held]), atol=1e-4
    )
    panel._y_nc[held] = 100
    np.testing.assert_array_equal(panel.held_out(RECIPES, [(train, held)]), said)


def test_ridge_from_sums_equals_scikit_learns():
    z, y, ones, weight = (
        normal(90, 20),
        normal(90, 2, seed=1),
        np.ones((90, 1), np.float32),
        np.arange(1.0, 21),
    )
    sums = GeneRidge(weight, 0.5, 1, 2)
    for rows in slice(0, 50), slice(50, 90):
        sums.add(z[rows], ones[rows], y[rows])
    x = np.c_[z * np.sqrt(weight / weight.sum()), ones]
    expected = Ridge(0.5, fit_intercept=False).fit(x, y).predict(x)
    np.testing.assert_allclose(sums.experts()["all_rows"].predict(z, ones), expected, atol=1e-4)


def test_the_blend_leaves_its_prior_only_on_evidence():
    gains, trust = normal(4000, 1, 3), np.array([2.0, 1, 1])
    y = gains[..., 2] + normal(4000, 1, seed=1)
    np.testing.assert_allclose(blend_weights(gains, y, trust, 4000), [0, 0, 1], atol=0.05)
    # One observation moves the weights by the prior's variance, over that plus the noise's.
    start, moved = trust / 4, 0.3**2 / (0.3**2 + 11 / 6)
    expected = start + moved * ([0, 0, 1] - start)
    np.testing.assert_allclose(blend_weights(gains, y, trust, 1), expected, atol=0.01)


def test_the_link_follows_a_real_bend_and_never_falls():
    blend, grid = normal(2000), np.linspace(-2, 2, 9)
    link = Link().fit(blend, blend + 0.15 * (blend**2 - 1) + 0.3 * normal(2000, seed=1), 2000)
    np.testing.assert_allclose(link.predict(grid), grid + 0.15 * (grid**2 - 1), atol=0.08)
    assert np.all(np.diff(Link().fit(blend, blend**2, 2000).predict(3 * grid)) > 0)


def test_probabilities_are_those_for_equally_common_classes():
    classes = (np.arange(4000) % 5 == 0).astype(int)
    score = classes + normal(4000, seed=1)
    y = Target.of_classes(classes).y_nc[:, 0]
    blend = np.polyval(np.polyfit(score, y, 1), score)[:, None]
    p = BalancedSoftmax().fit(blend, classes, np.array([0.8, 0.2])).predict_proba(blend)
    np.testing.assert_allclose(p[:, 1], 1 / (1 + np.exp(0.5 - score)), atol=0.04)
