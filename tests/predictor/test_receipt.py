import pandas as pd
import pytest

import bulkrna
from bulkrna.errors import InputError


def fitted(cohort, target="age"):
    return bulkrna.fit(cohort, target, method="ridge", folds=2, study="none")


@pytest.fixture(scope="module")
def cohort():
    adata = bulkrna.simulate(90, 30, n_tissues=1, n_studies=1)
    adata.obs["bmi"] = 20 + adata.obs["age"] / 9
    return adata


@pytest.fixture(scope="module")
def models(cohort):
    age = fitted(cohort[:50].copy())
    return {
        "age": age,
        "another target": fitted(cohort[:50].copy(), "bmi"),
        "another cohort": fitted(cohort[10:60].copy()),
        "adapted": age.adapt(cohort[60:].copy()),
    }


@pytest.mark.parametrize("other", ["another target", "another cohort", "adapted"])
def test_another_model_with_the_same_columns_replaces_predictions_only_when_told(
    cohort, models, other, tmp_path
):
    first = bulkrna.predict(models["age"], cohort, out=(out := tmp_path / "p.csv"))
    before = out.read_bytes()
    with pytest.raises(InputError, match=r"from this model of .*overwrite"):
        bulkrna.predict(models[other], cohort, out=out)
    assert out.read_bytes() == before
    bulkrna.predict(models[other], cohort, out=out, overwrite=True)
    second = bulkrna.predict(models[other], cohort[:5].copy(), out=out)
    assert list(pd.read_csv(out)) == list(first) == ["sample", "prediction", "lower", "upper", "unusual"]
    assert pd.read_csv(out)["prediction"].tolist() == pytest.approx(second["prediction"].tolist())


@pytest.mark.parametrize("name", ["age", "adapted"])
def test_a_model_is_the_same_once_saved(cohort, models, name, tmp_path):
    bulkrna.predict(models[name], cohort, out=(out := tmp_path / "p.csv"))
    models[name].save(tmp_path / "saved.model")
    bulkrna.predict(tmp_path / "saved.model", cohort[:5].copy(), out=out)
    assert len(pd.read_csv(out)) == 5


def test_a_model_is_the_same_when_fitted_again(cohort, models, tmp_path):
    bulkrna.predict(models["age"], cohort, out=(out := tmp_path / "p.csv"))
    bulkrna.predict(fitted(cohort[:50].copy()), cohort[:5].copy(), out=out)
    assert len(pd.read_csv(out)) == 5


@pytest.mark.parametrize("onto", ["bmi.csv", "new.csv"])
def test_moved_predictions_are_replaced_only_by_the_same_answers(cohort, models, onto, tmp_path):
    bulkrna.predict(models["age"], cohort, out=tmp_path / "age.csv")
    bulkrna.predict(models["another target"], cohort, out=tmp_path / "bmi.csv")
    before = (out := (tmp_path / "age.csv").replace(tmp_path / onto)).read_bytes()
    with pytest.raises(InputError, match="overwrite"):
        bulkrna.predict(models["another target"], cohort, out=out)
    bulkrna.predict(models["age"], cohort, out=out)
    assert out.read_bytes() == before
