import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.estimator_checks import parametrize_with_checks

from bulkrna.heads.mlp import MLPClassifier, MLPRegressor
from bulkrna.heads.ridge import RidgeClassifier, RidgeRegressor
from bulkrna.heads.trees import BoostingClassifier, BoostingRegressor, ForestClassifier, ForestRegressor
from bulkrna.heads.tuned import DonorTuned, logistic_cv


def table(n_columns, n_donors=14):
    rng = np.random.default_rng(0)
    donors = rng.permutation(np.repeat(np.arange(n_donors), rng.integers(1, 5, n_donors)))
    x = rng.normal(size=(n_donors, n_columns))[donors] + 0.5 * rng.normal(size=(len(donors), n_columns))
    return x, x[:, :3].sum(axis=1) + rng.normal(size=n_donors)[donors], donors


@parametrize_with_checks(
    [
        RidgeRegressor(),
        RidgeClassifier(),
        ForestRegressor(n_trees=3),
        ForestClassifier(n_trees=3),
        BoostingRegressor(n_trees=40),
        BoostingClassifier(n_trees=10),
        MLPRegressor(hidden=(16, 8), max_epochs=6, learning_rate=0.02),
        MLPClassifier(hidden=(16, 8), max_epochs=6, learning_rate=0.02),
    ]
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_columns", [6, 80])
def test_ridge_picks_the_penalty_that_refitting_without_each_donor_picks(n_columns):
    x, y, donors = table(n_columns)
    alphas = np.logspace(-3, 3, 19) * x.var(axis=0).sum()
    held_out = [
        cross_val_predict(Ridge(alpha), x, y, groups=donors, cv=LeaveOneGroupOut()) for alpha in alphas
    ]
    best = alphas[np.argmin(np.square(np.array(held_out) - y).sum(axis=1))]
    fitted = RidgeRegressor().fit(x, y, donors)
    assert fitted.alpha_ == pytest.approx(best)
    np.testing.assert_allclose(fitted.predict(x + 1), Ridge(best).fit(x, y).predict(x + 1), atol=1e-6)


def test_the_rotated_logistic_model_is_the_one_on_all_columns():
    x, y, donors = table(80, n_donors=30)
    classes = np.digitize(y, [-1, 1])
    fitted = RidgeClassifier().fit(x, classes, donors)
    # Dividing each weight by the penalty is the same as multiplying the default penalty of one by it.
    direct = LogisticRegression(tol=1e-8)
    direct.fit(x, classes, compute_sample_weight("balanced", classes) / fitted.alpha_)
    np.testing.assert_allclose(
        fitted.predict_proba(x[::-1] * 0.5), direct.predict_proba(x[::-1] * 0.5), atol=1e-3
    )


def test_inner_folds_keep_donors_whole_and_train_on_every_class():
    x, y, donors = table(6)
    classes = np.where(donors == 0, "rare", np.where(y > 0, "high", "low"))
    fitted = DonorTuned(logistic_cv(Cs=np.array([0.1, 10]), l1_ratios=(0.0,))).fit(x, classes, donors)
    assert len(fitted.estimator_.cv) == 5
    for train, test in fitted.estimator_.cv:
        assert not set(donors[train]) & set(donors[test])
        assert set(classes[train]) == {"rare", "high", "low"}


def test_ridge_in_float32_chooses_and_predicts_as_in_float64(monkeypatch):
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(200, 5)) @ rng.normal(size=(5, 400)) + rng.normal(size=(200, 400))).astype(
        "float32"
    )
    y, donors = x[:, :50].sum(axis=1) + rng.normal(size=200), np.arange(150) // 2
    exact = RidgeRegressor().fit(x[:150], y[:150], donors)
    monkeypatch.setattr("bulkrna.heads.ridge._LARGEST_GRAM_IN_FLOAT64", 0)
    quick = RidgeRegressor().fit(x[:150], y[:150], donors)
    assert quick.alpha_ == pytest.approx(exact.alpha_, rel=1e-4)
    np.testing.assert_allclose(quick.predict(x[150:]), exact.predict(x[150:]), atol=1e-3 * y.std())


def test_the_mlp_learns_as_well_when_a_table_counts_as_large(monkeypatch):
    x = np.random.default_rng(0).normal(size=(400, 10))
    y = np.abs(x[:, 0]) + x[:, 1]
    small = MLPRegressor().fit(x[:300], y[:300]).score(x[300:], y[300:])
    monkeypatch.setattr("bulkrna.heads.mlp._FEWEST_VALUES_FOR_BFLOAT16", 0)
    assert MLPRegressor().fit(x[:300], y[:300]).score(x[300:], y[300:]) > small - 0.02 > 0.8


@pytest.mark.parametrize("head", [ForestRegressor, ForestClassifier, BoostingRegressor, BoostingClassifier])
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_kept_trees_answer_as_the_library_does(head, cuts):
    x, y, _ = table(6, n_donors=300)
    # Neighbouring float32 values, between which no float32 threshold lies.
    x[:, 0] = 64 + np.digitize(y, cuts) * np.spacing(np.float32(64))
    head = head(n_trees=5)
    classes = is_classifier(head)
    y = np.digitize(y, cuts) if classes else y
    theirs = head._build(*x.shape).fit(
        x, y, sample_weight=compute_sample_weight("balanced", y) if classes else None
    )
    output = "predict_proba" if classes else "predict"
    np.testing.assert_allclose(getattr(head.fit(x, y), output)(x), getattr(theirs, output)(x), atol=1e-12)
