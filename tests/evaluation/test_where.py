import numpy as np
import pandas as pd
import pytest

import bulkrna
from bulkrna.cohort.conditions import meets
from bulkrna.errors import InputError
from bulkrna.evaluation.design import plan
from bulkrna.methods.pipeline import Method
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

    row = result.sections[0].table.set_index("Group").loc["ill"]
    by_donor = result.acceleration.groupby(
        ["group", adata.obs["donor"][result.acceleration["sample"]].to_numpy()]
    )
    means = by_donor["acceleration"].mean().groupby("group").mean()
    assert row["Difference from healthy"] == pytest.approx(means["ill"] - means["healthy"])
    # A clock shrinks ten years by its slope.
    shrunk = 10 * np.polyfit(healthy["truth"], healthy["prediction"], 1)[0]
    assert 0 < row["95% from"] < shrunk + 1
    assert shrunk - 1 < row["to"]


def test_with_studies_held_out_the_others_are_predicted_without_their_study(cohort):
    design = plan(cohort, "age", folds="study", where=["sex=male"])
    assert [design.folds[index].name for index in design.others.fold] == design.others.adata.obs[
        "study"
    ].tolist()
