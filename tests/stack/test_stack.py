import pickle

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, r2_score, roc_auc_score
from sklearn.utils.estimator_checks import check_estimator

from bulkrna.cohort.simulation import simulate
from bulkrna.errors import InputError
from bulkrna.methods.calibrated import Calibrated
from bulkrna.methods.spec import make_method
from bulkrna.stack import StackClassifier, StackRegressor, stack, training
from bulkrna.stack.covariates import Covariates
from bulkrna.stack.harmoniser import Harmoniser
from bulkrna.stack.strata import Strata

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


def test_a_seed_repeats_a_fit_and_only_the_study_is_read_from_the_sheet(model, parts):
    train, test = parts
    y = train.obs["diagnosis" if hasattr(model, "classes_") else "age"]
    bare = AnnData(train.X, train.obs[["study", "tissue"]], train.var, train.uns)
    again = clone(model).fit(bare, y, train.obs["donor"])
    np.testing.assert_allclose(output(again, test), output(model, test), atol=1e-5)


def test_the_fitted_stack_does_not_grow_with_its_samples(parts):
    sizes = [
        len(pickle.dumps(StackRegressor(experts=["dense"]).fit(part.X, part.obs["age"]))) for part in parts
    ]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.01)


def test_no_array_of_the_fitted_stack_has_a_row_for_each_sample(model, parts):
    def shapes(value):
        if isinstance(value, np.ndarray):
            return set(value.shape)
        inside = value.values() if isinstance(value, dict) else getattr(value, "__dict__", {}).values()
        return set().union(*map(shapes, inside))

    assert parts[0].n_vars in shapes(model)
    assert parts[0].n_obs not in shapes(model)


@pytest.fixture(params=["kernels", "many rows"])
def either_path(request, monkeypatch):
    if request.param == "many rows":
        monkeypatch.setattr(training, "KERNEL_ROWS", 300)


def test_held_out_predictions_know_nothing_of_their_donors(either_path):
    # Twins share their genes and a random label, so any leak, through gene weights too, would show.
    rng = np.random.default_rng(0)
    donors = np.repeat(np.arange(200), 2)
    x, y = rng.normal(size=(200, 600))[donors] + rng.normal(0, 0.1, (400, 600)), rng.random(200)[donors] > 0.5

    def auroc(groups):
        held, p = StackClassifier().fit_held_out(x, y, groups)
        return roc_auc_score(y[held], p[:, 1])

    assert auroc(donors) < 0.72 < 0.85 < auroc(None)


def test_calibration_uses_the_stacks_own_record(parts, monkeypatch):
    train, test = parts
    monkeypatch.setattr(StackClassifier, "fit", lambda *_, **__: pytest.fail("fitted again"))
    calibrated = Calibrated(StackClassifier()).fit(train, train.obs["diagnosis"], train.obs["donor"])
    assert calibrated.score(test, test.obs["diagnosis"]) > 0.6


@pytest.mark.parametrize("task", TARGETS)
def test_beyond_the_kernels_rows_it_learns_from_the_rest(task, parts, monkeypatch):
    train, test = parts
    monkeypatch.setattr(training, "KERNEL_ROWS", 50)
    model, few = fit(task, train, groups=train.obs["donor"], covariates=["sex"]), fit(task, train[:50].copy())
    truth = test.obs[TARGETS[task]]
    assert model.score(test, truth) > few.score(test, truth) + 0.05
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
    np.testing.assert_array_equal(coded, [[0, 0, 0, 1], [0, 1, 0, 0], [5, 0, 0, 0]])


@pytest.mark.parametrize("n_classes", [2, 30])
def test_many_classes_and_one_with_a_single_donor(n_classes):
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(n_classes + 1, 60)), np.r_[np.arange(180) % n_classes, n_classes]
    x, new = (centres[classes] + rng.normal(0, 0.7, (181, 60)) for _ in range(2))
    model = fit("classification", x, classes)
    p = model.predict_proba(new[:-1])
    np.testing.assert_allclose(p.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(new[:-1]), p.argmax(axis=1))
    assert np.mean(p.argmax(axis=1) == classes[:-1]) > 0.9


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


def test_skewed_genes_keep_their_order_and_lose_much_of_their_skew():
    x = np.exp(np.random.default_rng(0).normal(size=(2000, 3))).astype(np.float32)
    z = Harmoniser().fit_transform(x.copy(), None, Strata(np.zeros(len(x), dtype=int))).z_ng
    assert np.all(np.diff(z[np.argsort(x[:, 0]), 0]) > -1e-6)
    assert np.all(stats.skew(z) < 0.7 * stats.skew(np.tanh(stats.zscore(x) / 2)))
    np.testing.assert_allclose([z.mean(axis=0), z.std(axis=0)], [[0] * 3, [1] * 3], atol=0.05)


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
@pytest.mark.parametrize("task", TARGETS)
def test_it_keeps_scikit_learns_contract(task):
    check_estimator(stack(task))
