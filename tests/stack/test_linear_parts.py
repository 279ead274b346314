"""Each fast path against the plain computation."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.linear_model import Ridge

from bulkrna.stack import gene_ridge
from bulkrna.stack.algebra import array, gram, leading_eigenpairs, solve, tensor
from bulkrna.stack.blend import BalancedSoftmax, Blend
from bulkrna.stack.evidence import gene_evidence
from bulkrna.stack.kernel import Kernel
from bulkrna.stack.kernel_ridge import KernelRidge
from bulkrna.stack.recipes import RECIPES
from bulkrna.stack.tables import Target
from bulkrna.stack.views import Views


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize("n_rows", [7, 1100])
def test_blocked_gram_and_solve_equal_numpy(n_rows):
    x, y = normal(n_rows, 30) / 5, normal(n_rows, 2, seed=1)
    expected = x.astype(float) @ x.T + np.eye(n_rows)
    system = gram(tensor(x), tensor(np.eye(n_rows, dtype=np.float32)))
    np.testing.assert_allclose(array(system), expected, atol=1e-5)
    np.testing.assert_allclose(array(solve(system, tensor(y))), np.linalg.solve(expected, y), atol=1e-3)


def test_leading_eigenpairs_stop_at_the_rank():
    x = normal(60, 3)
    values, _ = leading_eigenpairs(tensor(x @ x.T), 5, seed=0)
    np.testing.assert_allclose(array(values), np.linalg.svd(x)[1] ** 2, rtol=1e-4)


def test_kernel_ridge_is_generalised_least_squares_with_a_donor_effect():
    x, y, new, donors = normal(30, 4) + 1, normal(30, 2, seed=1) + 3, normal(5, 4, seed=2), np.arange(30) // 3
    dual, intercept = KernelRidge(tensor(x @ x.T), tensor(donors)).fit(tensor(y), 2.0)
    precision = np.linalg.inv((np.eye(30) + (donors[:, None] == donors)) / 2)
    design = np.c_[x, np.ones(30)]
    coef = np.linalg.solve(design.T @ precision @ design + np.diag([2, 2, 2, 2, 0]), design.T @ precision @ y)
    predicted = new @ x.T @ array(dual) + array(intercept)
    np.testing.assert_allclose(predicted, np.c_[new, np.ones(5)] @ coef, atol=1e-3)


@pytest.mark.parametrize("name", RECIPES)
def test_a_kernel_is_valid_and_treats_new_samples_as_it_does_training_ones(name):
    x, kernel = tensor(normal(40, 600)), Kernel(name)
    trained = array(kernel.fit_transform(x, np.exp(normal(600, seed=1))))
    again, lift = map(array, kernel.transform(x, x))
    np.testing.assert_allclose(again / lift[:, None], trained, atol=1e-4)
    assert np.mean(lift > 1) <= 0.1
    assert np.linalg.eigvalsh(trained).min() > -1e-4


def test_the_radial_kernel_reads_the_heaviest_genes():
    x, weight = normal(20, 600), np.linspace(1, 2, 600)
    kept = x[:, 100:] * np.sqrt(weight[100:])
    distance = cdist(kept, kept, "sqeuclidean") / (2 * np.mean(np.sum(kept**2, axis=1)))
    likeness = array(Kernel("markers").fit_transform(tensor(x), weight))
    np.testing.assert_allclose(likeness / likeness[0, 0], np.exp(-0.5 * distance), atol=1e-5)


def test_effects_find_a_gene_that_correlation_misses():
    x, shared = normal(200, 50), 4 * normal(200, 1, seed=1)
    y = x[:, :1].copy()
    x[:, :25] += shared
    x = tensor((x - x.mean(axis=0)) / x.std(axis=0))
    evidence = gene_evidence(x, gram(x) / 50, tensor(y), tensor(np.arange(200)), [np.arange(200)], 0)
    correlation, effect = evidence[0]
    expected = np.corrcoef(array(x).T, y.T)[-1, :-1] ** 2
    np.testing.assert_allclose(correlation / correlation.sum(), expected / expected.sum(), atol=1e-4)
    assert effect[0] / effect.sum() > 2 * correlation[0] / correlation.sum()


def test_scores_ignore_a_trend_against_expression_level():
    z, level, spread = normal(50, 600), np.linspace(0, 9, 600), np.exp(normal(600, seed=1) / 4)
    views = Views()
    trained = views.fit_transform(z, level, spread)["scores"]
    shallow = (z + (1 - level / 4) / spread).astype(np.float32)
    torch.testing.assert_close(views.transform(shallow)["scores"], trained, atol=1e-3, rtol=0)


def test_scores_undo_skew():
    latent = normal(400, 3)
    skewed = np.exp(latent)
    scores = array(Views().fit_transform(skewed, None, np.ones(3))["scores"])
    assert (
        np.corrcoef(scores[:, 0], latent[:, 0])[0, 1] > 0.98 > np.corrcoef(skewed[:, 0], latent[:, 0])[0, 1]
    )


def test_gene_space_ridge_equals_scikit_learn(monkeypatch):
    monkeypatch.setattr(gene_ridge, "_PENALTIES", (3.0,))
    x = normal(90, 12)
    y = x[:, :1] - x[:, 5:6] + normal(90, 1, seed=1) / 3
    train, held = np.arange(70), np.arange(70, 90)

    def read(rows):
        return ((chunk, x[chunk]) for chunk in np.array_split(rows, 3))

    fitted = gene_ridge.GeneRidge(2).fit(read, y, (train, held), x[held])
    plain = Ridge(3.0 * 12, fit_intercept=False)
    np.testing.assert_allclose(
        fitted.held_out_[:, 0, 0], plain.fit(x[:70], y[:70]).predict(x[70:]), atol=1e-4
    )
    np.testing.assert_allclose(fitted.predict(x)[:, 0, 0], plain.fit(x, y).predict(x), atol=1e-4)
    assert fitted.selected_.tolist() == [0, 5]


def test_the_blend_recovers_weights_and_gives_none_below_zero():
    predictions = normal(2000, 1, 3)
    y = predictions @ [0.7, 0.3, -0.2]
    np.testing.assert_allclose(Blend().fit(predictions, y).weights_, [0.7, 0.3, 0], atol=0.02)


def test_balanced_probabilities_do_not_favour_the_common_class():
    classes = np.repeat([0, 1], [1800, 200])
    target = Target.of_classes(classes)
    blend = 0.3 * target.y_nc + normal(2000, 1) * [0.5, -0.5]
    said = BalancedSoftmax().fit(blend, classes, target.share_c).predict_proba(blend).argmax(axis=1)
    assert min(np.mean(said[classes == 0] == 0), np.mean(said[classes == 1] == 1)) > 0.6
