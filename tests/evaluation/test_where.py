import numpy as np
import pandas as pd
import pytest
from statsmodels.formula.api import ols

import bulkrna
from bulkrna.cohort.conditions import meets
from bulkrna.errors import InputError
from bulkrna.evaluation.plan import plan_folds
from bulkrna.methods.pipeline import Method
from bulkrna.options import PlanOptions
from tests.evaluation.test_no_leak import Spy

SHEET = pd.DataFrame({"State": ["healthy", "HCV", None, "flu"], "age": [10, 20, 30, np.nan]})


@pytest.mark.parametrize(
    ("conditions", "rows"),
    [
        (["state=Healthy"], [0]),
        (["State = hcv, flu"], [1, 3]),
        (["state!=flu"], [0, 1]),
        (["age>10", "age<=20"], [1]),
    ],
)
def test_conditions(conditions, rows):
    assert np.flatnonzero(meets(SHEET, conditions)).tolist() == rows


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("healthy", "column=value"),
        ("state=helthy", "no value 'helthy'"),
        ("age>99", "No sample"),
        ("state>1", "numbers"),
    ],
)
def test_a_bad_condition_names_the_cause(condition, message):
    with pytest.raises(InputError, match=message):
        meets(SHEET, [condition])


def test_samples_outside_the_condition_are_predicted_without_their_donor(cohort):
    result = bulkrna.evaluate(
        cohort, "age", where="tissue=blood,colon", methods={"spy": Method([("spy", Spy())])}, audit=False
    )
    assert result.failed == []
    assert len(result.predictions) == (cohort.obs["tissue"] != "lung").sum()
    assert len(result.acceleration) == cohort.n_obs


def contrasts(result):
    return next(each for each in result.sections if "Age acceleration by" in each.title).table.set_index(
        "Group"
    )


def test_a_group_that_looks_ten_years_older_is_found():
    adata = bulkrna.simulate(450, 300, n_tissues=1)
    ill = (adata.obs["donor"].cat.codes % 3 == 0).to_numpy()
    adata.obs["condition"] = np.where(ill, "ill", "healthy")
    adata.obs["age"] -= 10 * ill
    result = bulkrna.evaluate(adata, "age", where="condition=healthy", methods="ridge", audit=False)
    alone = bulkrna.evaluate(adata[~ill].copy(), "age", methods="ridge", audit=False)
    pd.testing.assert_frame_equal(result.predictions, alone.predictions)
    healthy = result.acceleration.query("scored")
    assert np.corrcoef(healthy["truth"], healthy["acceleration"])[0, 1] == pytest.approx(0, abs=1e-6)

    row = contrasts(result).loc["ill"]
    donors = result.acceleration.join(adata.obs[["donor", "sex", "study"]].astype(str), on="sample")
    donors = donors.groupby(["donor", "group", "sex", "study"], as_index=False)[
        ["truth", "prediction"]
    ].mean()
    regression = ols("prediction ~ group + truth + sex + study", donors).fit()
    assert row["Difference from healthy"] == pytest.approx(regression.params["group[T.ill]"])
    assert row["95% from"] == pytest.approx(regression.conf_int().loc["group[T.ill]", 0], abs=0.15)
    # A clock shrinks ten years by its slope.
    shrunk = 10 * np.polyfit(healthy["truth"], healthy["prediction"], 1)[0]
    assert 0 < row["95% from"] < shrunk + 1
    assert shrunk - 1 < row["to"]


def test_with_studies_held_out_the_others_are_predicted_without_their_study(cohort):
    design = plan_folds(cohort, "age", PlanOptions(folds="study", where=["sex=male"]))
    studies = design.unscored.adata.obs["study"]
    for fold, rows in zip(design.folds, design.unscored.rows_by_fold, strict=True):
        assert rows.tolist() == np.flatnonzero(studies == fold.name).tolist()


def test_a_study_that_looks_older_is_not_taken_for_its_patients():
    adata = bulkrna.simulate(300, 200, n_tissues=1)
    study, donor = adata.obs["study"].cat.codes.to_numpy(), adata.obs["donor"].cat.codes.to_numpy()
    ill = np.where(study == 0, donor % 5 > 0, donor % 5 == 0)
    adata.obs["condition"] = np.select([study == 3, ill], ["own study", "ill"], "healthy")
    adata.obs["age"] += 20 * (study > 0)
    options = {
        "folds": "study",
        "compare": "condition",
        "reference": "Healthy",
        "methods": "ridge",
        "audit": False,
    }
    result = bulkrna.evaluate(adata, "age", **options)
    means = result.acceleration.groupby("group")["acceleration"].mean()
    assert means["ill"] - means["healthy"] > 5
    table = contrasts(result)
    assert table.at["ill", "95% from"] < 0 < table.at["ill", "to"]
    assert np.isnan(table.at["own study", "Difference from healthy"])
    assert "own study from healthy cannot be estimated" in str(result)
