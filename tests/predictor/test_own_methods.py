import pkgutil

import numpy as np
import pytest
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingRegressor, StackingClassifier
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import bulkrna
from bulkrna.heads.ridge import RidgeRegressor
from bulkrna.predictor.storage.foreign import dump_foreign, load_foreign
from bulkrna.predictor.storage.trusted import TRUSTED


class Mine(Ridge):
    pass


def test_any_estimator_of_numbers_gets_the_normaliser(cohort):
    methods = {"theirs": Ridge(), "mine": Mine(), "head": RidgeRegressor(), "ridge": "ridge"}
    r2 = bulkrna.evaluate(cohort, "age", methods=methods, audit=False).scores.set_index("method")["r2"]
    assert (r2["mine"], r2["head"]) == (r2["theirs"], r2["ridge"])


@pytest.mark.parametrize("method", [Ridge(30), {"Ridge": Ridge(30)}])
def test_an_estimator_is_fitted_and_saved(cohort, tmp_path, method):
    model = bulkrna.fit(cohort, "age", method=method, folds=2)
    model.save(tmp_path / "model")
    loaded = bulkrna.load_model(tmp_path / "model")
    assert (loaded.card.method, loaded.estimator[-1].alpha) == ("Ridge", 30)
    np.testing.assert_allclose(
        loaded.predict(cohort)["prediction"], model.estimator.predict(cohort), atol=1e-4
    )


def test_a_class_that_could_not_be_loaded_is_refused_before_any_fitting(tmp_path):
    with pytest.raises(bulkrna.InputError, match="could not be loaded safely"):
        bulkrna.fit("never read.h5ad", "age", method=Mine(), out=tmp_path / "model")


def test_a_search_over_donors_is_saved(cohort, tmp_path):
    search = GridSearchCV(Ridge(), {"alpha": [1, 9]}, cv=GroupKFold(2))
    model = bulkrna.fit(cohort, "age", method={"search": search}, folds=2)
    model.save(tmp_path / "model")
    predicted = bulkrna.load_model(tmp_path / "model").predict(cohort)["prediction"]
    np.testing.assert_allclose(predicted, model.estimator.predict(cohort), atol=1e-4)


def requesting_weights():
    with config_context(enable_metadata_routing=True):
        return Ridge().set_fit_request(sample_weight=True)


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(requesting_weights(), {"alpha": [1, 9]}, cv=2, scoring="neg_mean_absolute_error"),
        RidgeCV(cv=2),
        make_pipeline(SelectKBest(f_regression, k=2), Ridge()),
        HistGradientBoostingRegressor(max_iter=3, min_samples_leaf=3),
        KNeighborsRegressor(),
        GaussianProcessRegressor(),
        CalibratedClassifierCV(LinearSVC()),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_common_estimators_answer_alike_once_stored(estimator):
    X = np.random.default_rng(0).normal(size=(40, 4))
    expected = estimator.fit(X, (X[:, 0] > 0).astype(int)).predict(X)
    np.testing.assert_array_equal(load_foreign(*dump_foreign(estimator)).predict(X), expected)


def test_a_function_that_is_not_listed_is_refused_by_name():
    with pytest.raises(bulkrna.InputError, match=r"numpy\.load' could not be loaded safely"):
        dump_foreign(SelectKBest(np.load))
    assert all(callable(pkgutil.resolve_name(name)) for name in TRUSTED)


def test_a_classifier_needs_probabilities(cohort):
    with pytest.raises(bulkrna.InputError, match="'svc' has no predict_proba"):
        bulkrna.evaluate(cohort, "sex", methods={"svc": LinearSVC()}, audit=False)
    stacked = {"stacked": StackingClassifier([("svc", LinearSVC())], cv=2)}
    assert (
        bulkrna.evaluate(cohort, "sex", methods=stacked, folds=2, audit=False).scores["auroc"].notna().any()
    )
