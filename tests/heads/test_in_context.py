"""The TabPFN and TabFlex heads, with the bundled weights."""

import pickle
import subprocess
import sys

import anndata
import numpy as np
import pytest
import torch
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from tabpfn import TabPFNRegressor

from bulkrna.errors import InputError
from bulkrna.features.components import Components
from bulkrna.features.normaliser import Normaliser
from bulkrna.heads import tabflex, tabpfn
from bulkrna.heads.in_context import choose_rows
from bulkrna.heads.tabflex import TabFlexClassifier
from bulkrna.heads.tabpfn import TabPFNHeadClassifier, TabPFNHeadRegressor
from bulkrna.heads.views import views_of
from bulkrna.networks.tabpfn import SmallTabPFN
from bulkrna.weights import BUNDLED, read_weights

REGRESSOR, CLASSIFIER = TabPFNHeadRegressor("bundled"), TabPFNHeadClassifier("bundled")
HEADS = [REGRESSOR, CLASSIFIER, TabFlexClassifier()]


def task_for(head, g, n=100):
    """Genes that share five factors, the first of which decides the target."""
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(n, 5))
    x = factors @ rng.normal(size=(5, g)) + 0.5 * rng.normal(size=(n, g))
    return x, 50 + 10 * factors[:, 0] if head is REGRESSOR else np.where(factors[:, 0] > 0, "well", "ill")


def answers(head, x):
    return getattr(head, "predict_proba", head.predict)(x)


@pytest.mark.parametrize("g", [20, 400])
@pytest.mark.parametrize("head", HEADS)
def test_it_learns_and_answers_alike_alone_in_chunks_and_once_reloaded(head, g, monkeypatch):
    x, y = task_for(head, g)
    fitted = clone(head).fit(x[:70], y[:70])
    assert fitted.score(x[70:], y[70:]) > 0.7
    together = answers(fitted, x)
    np.testing.assert_allclose(answers(fitted, x[-1:]), together[-1:], atol=1e-4)

    monkeypatch.setattr(tabpfn, "_CHUNK_ROWS", 70)
    monkeypatch.setattr(tabflex, "_FEWEST_CHUNK_ROWS", 70)
    saved = pickle.dumps(fitted)
    assert b"torch" not in saved
    np.testing.assert_allclose(answers(pickle.loads(saved), x), together, atol=1e-4)


@pytest.mark.parametrize("head", [REGRESSOR, CLASSIFIER])
def test_tabpfn_shows_the_network_what_pretraining_did(head, tmp_path):
    """Guards the order of columns, which the network reads as a hint, against tabpfn's preprocessing."""
    x = np.random.default_rng(0).normal(size=(130, 6))
    x[:, 2] = x[:, 2] > 0
    y = x.sum(axis=1) if head is REGRESSOR else x.sum(axis=1) > 0
    network = SmallTabPFN(head.task)
    checkpoint = read_weights(BUNDLED / f"{network.name}.safetensors")
    network.model.load_state_dict(checkpoint["state_dict"])
    checkpoint["inference_config"]["PREPROCESS_TRANSFORMS"][0]["random_sign_flip_numericals"] = False
    checkpoint["inference_config"] |= {"CLASS_SHIFT_METHOD": None, "REGRESSION_TARGET_SIGN_FLIP": False}
    torch.save(checkpoint, tmp_path / "plain.ckpt")
    padded = np.column_stack([x, np.ones(130)])
    fitted = (
        clone(head).set_params(weights=str(tmp_path / "plain.ckpt"), members=1).fit(padded[:120], y[:120])
    )

    spread = fitted.labels_.std() if head is REGRESSOR else 1
    with torch.no_grad():
        p = network(torch.tensor(x).float()[None], torch.tensor(fitted.labels_ / spread).float()[None])
    p, borders = p[0].softmax(dim=1), network.model.regression_borders
    expected = (
        p @ (borders[1:] + borders[:-1]) / 2 * spread + y[:120].mean() if head is REGRESSOR else p[:, :2]
    )
    np.testing.assert_allclose(answers(fitted, padded[120:]), expected, atol=2e-3 * spread)


def test_the_packages_own_estimator_loads_the_bundled_weights_and_nears_ridge_on_real_data():
    x, y = load_diabetes(return_X_y=True)
    plain = TabPFNRegressor(model_path=BUNDLED / "regressor.safetensors", inference_precision=torch.float32)
    ours, ridge = (model.fit(x[:300], y[:300]).score(x[300:], y[300:]) for model in (plain, RidgeCV()))
    assert ours > ridge - 0.1


@pytest.mark.parametrize("head", [CLASSIFIER, TabFlexClassifier()])
def test_ibd_rectum_reaches_its_auroc(head, shared):
    adata = anndata.read_h5ad(shared / "cohorts" / "ibd_rectum.h5ad")
    y, folds = adata.obs["diagnosis"].to_numpy(), PredefinedSplit(adata.obs["fold"])
    method = make_pipeline(Normaliser("tpm", n_genes=500), head)
    p = cross_val_predict(method, adata.X, y, cv=folds, method="predict_proba")
    assert roc_auc_score(y, p, multi_class="ovr") > 0.8


def test_components_are_shown_once_and_correlated_or_wide_tables_twice():
    genes, _ = task_for(REGRESSOR, 40)
    scores = Components(10).fit_transform(genes)

    def widths(x, most_columns):
        return [view.fit_transform(x).shape[1] for view in views_of(x, most_columns, curved=False, seed=0)]

    assert (widths(scores, 40), widths(genes[:20], 40), widths(genes, 8)) == ([10], [40, 10], [8, 8])


def test_a_tall_wide_table_shows_a_signal_that_no_straight_line_fits(monkeypatch):
    rng = np.random.default_rng(0)
    modules = rng.normal(size=(500, 4))
    genes, y = (
        modules @ rng.normal(size=(4, 300)) + rng.normal(size=(500, 300)),
        modules[:, 0] * modules[:, 1],
    )

    def score():
        return TabPFNHeadRegressor("bundled").fit(genes[:400], y[:400]).score(genes[400:], y[400:])

    straight = score()
    monkeypatch.setattr("bulkrna.heads.tabpfn.FEWEST_ROWS_FOR_CURVES", 400)
    assert score() > max(0.7, straight)


def test_a_subset_of_rows_keeps_each_class_and_follows_the_seed():
    strata = np.repeat([0, 1, 2], [900, 99, 1])
    rows = choose_rows(strata, 100, seed=0)
    assert np.bincount(strata[rows]).tolist() == [89, 10, 1]
    assert rows.tolist() == choose_rows(strata, 100, seed=0).tolist() != choose_rows(strata, 100, 1).tolist()


def test_the_context_stops_at_ten_thousand_rows():
    x, y = task_for(REGRESSOR, 2, n=10_050)
    assert TabPFNHeadRegressor("bundled", most_rows=20_000).fit(x, y).context_.shape == (10_000, 2)


@pytest.mark.parametrize("head", HEADS[1:])
def test_ten_classes_are_taken_and_eleven_refused(head):
    y = np.arange(110) % 11
    x = 4 * np.eye(11)[y] + np.random.default_rng(0).normal(size=(110, 11)) / 2
    assert clone(head).fit(x[y < 10], y[y < 10]).score(x[y < 10], y[y < 10]) > 0.9
    with pytest.raises(InputError, match=r"11 classes and .* takes 10: merge"):
        clone(head).fit(x, y)


@pytest.mark.parametrize("g", [20, 400])
def test_missing_values_and_a_target_far_from_zero_do_little_harm(g):
    x, y = task_for(REGRESSOR, g)
    x[np.random.default_rng(1).random(x.shape) < 0.02] = np.nan
    assert clone(REGRESSOR).fit(x[:70], 1e10 + y[:70]).score(x[70:], 1e10 + y[70:]) > 0.7


def test_a_table_without_information_predicts_the_training_average():
    x = np.ones((8, 3))
    assert clone(REGRESSOR).fit(x, np.arange(8)).predict(x[:1]) == [3.5]
    assert clone(CLASSIFIER).fit(x, np.arange(8) < 2).predict_proba(x[:1]).tolist() == [[0.75, 0.25]]


def test_importing_the_heads_loads_neither_torch_nor_tabpfn():
    code = (
        "import sys, bulkrna.heads.tabpfn, bulkrna.heads.tabflex; print({'torch', 'tabpfn'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def rounding(head):
    return {"check_methods_subset_invariance": "allows less than float32's rounding; tested above"}


@parametrize_with_checks(
    [clone(head).set_params(members=1) for head in HEADS], expected_failed_checks=rounding
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)
