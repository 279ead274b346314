import numpy as np
import pytest
from sklearn.linear_model import Ridge

import bulkrna
from bulkrna.heads.ridge import RidgeRegressor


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
