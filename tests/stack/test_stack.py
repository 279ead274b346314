import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.utils.estimator_checks import check_estimator

from bulkrna.cohort.simulation import simulate
from bulkrna.errors import InputError
from bulkrna.methods.spec import make_method
from bulkrna.stack import stack
from bulkrna.stack.covariates import Covariates
from bulkrna.stack.experts import Experts, LargeExperts
from bulkrna.stack.tables import Target
from bulkrna.weights import Weights

TARGETS = {"regression": "age", "classification": "diagnosis"}


def fit(task, adata, y=None, groups=None, **options):
    y = adata.obs[TARGETS[task]] if y is None else y
    return stack(task, "bundled", **options).fit(adata, y, groups)


def output(model, X):
    return model.predict_proba(X) if hasattr(model, "classes_") else model.predict(X) / model.scale_


@pytest.fixture(scope="module")
def parts():
    cohort = simulate(n_samples=260, n_genes=600, seed=1)
    return cohort[:180].copy(), cohort[180:].copy()


@pytest.fixture(scope="module", params=TARGETS)
def model(request, parts):
    return fit(request.param, parts[0], groups=parts[0].obs["donor"])


def test_it_predicts_new_donors_better_than_ridge(model, parts):
    (train, test), task = parts, "classification" if hasattr(model, "classes_") else "regression"
    ridge = make_method("ridge", task).fit(train, train.obs[TARGETS[task]], train.obs["donor"])
    truth = test.obs[TARGETS[task]]
    assert model.score(test, truth) > max(0.6, ridge.score(test, truth))


def test_a_sample_alone_gets_its_answer_in_a_batch(model, parts):
    alone = np.concatenate([output(model, parts[1][[row]]) for row in range(3)])
    np.testing.assert_allclose(alone, output(model, parts[1])[:3], atol=1e-3)


def test_genes_are_matched_by_name_in_any_container(model, parts):
    test = parts[1]
    for same in test[:, ::-1], test.to_df().iloc[:, ::-1], test.X, sparse.csc_matrix(test.X):
        np.testing.assert_allclose(output(model, same), output(model, test), atol=1e-3)
    with pytest.raises(InputError, match="matched by name"):
        model.predict(test.X[:, 1:])


def test_a_seed_repeats_a_fit_and_unnamed_metadata_is_never_read(model, parts):
    train, test = parts
    y = train.obs["diagnosis" if hasattr(model, "classes_") else "age"]
    bare = clone(model).fit(AnnData(train.X, var=train.var, uns=train.uns), y, train.obs["donor"])
    np.testing.assert_allclose(output(bare, test), output(model, test), atol=1e-5)


def test_the_named_weights_give_half_the_answer(model, parts):
    assert isinstance(model.get_params()["weights"], Weights)
    opinions = model.experts_.opinions(parts[1])
    blend, tabpfn = model.combiner_.from_blend(opinions), model.combiner_.from_tabpfn(opinions)
    assert np.abs(blend - tabpfn).max() > 0.01
    near = opinions.distance_m == 0
    assert near.mean() > 0.7
    np.testing.assert_allclose(model.combiner_.predict(opinions)[near], (blend + tabpfn)[near] / 2)


def test_another_labs_samples_are_far_and_keep_the_spread_that_ridge_gives_them(parts):
    train, test = parts
    other = test.copy()
    other.X = np.round(test.X * np.exp(np.random.default_rng(0).normal(0, 0.8, test.n_vars)))
    model = fit("regression", train, groups=train.obs["donor"])
    ridge = make_method("ridge", "regression").fit(train, train.obs["age"], train.obs["donor"])
    assert np.median(model.experts_.opinions(other).distance_m) > 0.3
    slope, ridge_slope = (np.polyfit(test.obs["age"], each.predict(other), 1)[0] for each in (model, ridge))
    assert slope > 0.8 * ridge_slope


def test_the_experts_hold_only_arrays_plain_values_and_estimators(model):
    def check(value):
        if isinstance(value, BaseEstimator):
            check(vars(value))
        elif isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                check(item)
        else:
            assert isinstance(value, np.ndarray | float | int | str)

    check(model.experts_.panel_)


@pytest.fixture
def small_is_large(monkeypatch):
    monkeypatch.setattr(LargeExperts, "kernel_rows", 120)
    monkeypatch.setattr(LargeExperts, "selected_genes", 100)


@pytest.mark.parametrize("experts", [Experts, LargeExperts])
def test_held_out_predictions_know_nothing_of_their_donors(experts, small_is_large):
    # Twins share their genes and a random label, so any leak, through gene weights too, would show.
    rng = np.random.default_rng(0)
    donors = np.repeat(np.arange(250), 2)
    x, y = rng.normal(size=(250, 600))[donors] + rng.normal(0, 0.1, (500, 600)), rng.normal(size=250)[donors]

    def correlations(groups):
        fitted = experts().fit(x, Target.of_numbers(y), groups)
        return np.corrcoef(fitted.held_out().predictions_mce[:, 0].T, y[fitted.rows_])[-1, :-1]

    assert correlations(donors).max() < 0.3 < 0.6 < correlations(np.arange(500)).max()


@pytest.mark.parametrize("task", TARGETS)
def test_the_large_path_predicts_new_donors(task, parts, small_is_large):
    train, test = parts
    model = fit(task, train, groups=train.obs["donor"], covariates=["tissue"])
    assert {"mlp", "ridge_all", "within"} <= set(model.experts_.names_)
    assert model.score(test, test.obs[TARGETS[task]]) > 0.6
    np.testing.assert_allclose(output(model, test[:1]), output(model, test)[:1], atol=1e-3)


def test_a_named_covariate_is_used_and_required(parts):
    train, test = (part.copy() for part in parts)
    for seed, part in enumerate((train, test)):
        rng = np.random.default_rng(seed)
        part.obs["dose"], part.obs["arm"] = rng.normal(size=part.n_obs), rng.choice(["a", "b"], part.n_obs)
        part.obs["y"] = part.obs["dose"] + 2 * (part.obs["arm"] == "a")
    model = fit("regression", train, train.obs["y"], covariates=["dose", "arm"])
    assert model.score(test, test.obs["y"]) > 0.8
    test.obs["arm"] = "unseen"
    assert np.isfinite(model.predict(test)).all()
    del test.obs["dose"]
    with pytest.raises(InputError, match="No column 'dose' for --covariates"):
        model.predict(test)


def test_covariates_code_missing_and_unseen_values():
    def sheet(**columns):
        obs = pd.DataFrame(columns).rename(index=str)
        return AnnData(np.zeros((len(obs), 1)), obs)

    coder = Covariates(["bmi", "site"]).fit(sheet(bmi=np.arange(12.0), site=["x", "y", None] * 4))
    coded = coder.transform(sheet(bmi=[5.5, np.nan, 1e9], site=["y", None, "z"]))
    np.testing.assert_array_equal(coded, [[0, 2], [0, 0], [5, np.nan]])


@pytest.mark.parametrize("n_classes", [2, 30])
def test_classes_beyond_tabpfn_and_one_with_a_single_donor(n_classes):
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(n_classes + 1, 60)), np.r_[np.arange(180) % n_classes, n_classes]
    x, new = (centres[classes] + rng.normal(0, 0.7, (181, 60)) for _ in range(2))
    model = fit("classification", x, classes)
    p = model.predict_proba(new[:-1])
    np.testing.assert_allclose(p.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(new[:-1]), p.argmax(axis=1))
    assert np.mean(p.argmax(axis=1) == classes[:-1]) > 0.9
    tabpfn = model.combiner_.from_tabpfn(model.experts_.opinions(new[:-1]))
    assert np.mean(tabpfn.argmax(axis=1) == classes[:-1]) > 0.7


ODD = {
    "five genes": lambda x: x[:, :5],
    "one gene": lambda x: x[:, :1],
    "constant genes": lambda x: np.c_[x, np.ones((len(x), 9))],
    "missing logs": lambda x: np.where(np.random.default_rng(0).random(x.shape) < 0.05, np.nan, x),
    "z-scores": lambda x: x - 8,
    "sparse counts": lambda x: sparse.csr_matrix(np.round(np.exp(x / 2))),
}


@pytest.mark.parametrize("groups", [None, np.arange(20) < 14], ids=["donors", "two series"])
@pytest.mark.parametrize("odd", ODD)
def test_twenty_odd_samples_still_give_a_strong_signal(odd, groups):
    rng = np.random.default_rng(0)
    y = np.resize([-1, 1], 60) * rng.uniform(0.7, 1.3, 60)
    x = ODD[odd](8 + 2 * y[:, None] * np.resize([1, -1], 30) + rng.normal(0, 0.4, (60, 30)))
    assert r2_score(y[20:], fit("regression", x[:20], y[:20], groups).predict(x[20:])) > 0.7
    said = fit("classification", x[:20], y[:20] > 0, groups).predict(x[20:])
    assert balanced_accuracy_score(y[20:] > 0, said) > 0.9


def test_with_nothing_to_learn_it_predicts_the_average():
    x = np.full((12, 4), 2.5)
    np.testing.assert_allclose(fit("regression", x, np.arange(12.0)).predict(x), 5.5, atol=1)
    np.testing.assert_allclose(fit("regression", x + np.eye(12, 4), np.full(12, 7.0)).predict(x), 7)


@pytest.mark.parametrize(
    ("y", "groups", "message"),
    [("aaaa", None, "one class"), ("abab", [1] * 4, "one donor"), ("aba", None, "4 samples, 3 targets")],
)
def test_unusable_targets_and_groups_are_refused(y, groups, message):
    with pytest.raises(InputError, match=message):
        fit("classification", np.eye(4), list(y), groups)


@pytest.mark.filterwarnings("ignore")
def test_it_keeps_scikit_learns_contract():
    check_estimator(stack("regression", "bundled"))
