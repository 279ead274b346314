import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score

import bulkrna
from bulkrna.errors import UnavailableError
from bulkrna.features.normaliser import Normaliser
from bulkrna.methods.best_partition import BestPartition
from bulkrna.methods.pipeline import Method
from bulkrna.methods.subgroups import BySubgroup


def sheet(rows, x=None):
    obs = pd.DataFrame(rows, columns=["Organ", "gender"]).rename(index=str)
    return AnnData(np.zeros((len(obs), 1)) if x is None else x, obs, uns={"unit": "ln"})


def method(head):
    return Method([("genes", Normaliser()), ("head", head)])


TRAIN = sheet(
    [("blood", "f")] * 4 + [("Blood", "m")] * 4 + [("colon", "f")] * 4 + [("skin", "m"), (None, "m")] * 2
)
Y = np.array([9, 11] * 2 + [19, 21] * 2 + [29, 31] * 2 + [100, 200, 102, 202], dtype=float)


def test_the_narrowest_large_subgroup_predicts_and_the_rest_fall_back():
    fitted = BySubgroup(method(DummyRegressor()), ("tissue", "sex"), min_samples=3, split_above=4).fit(
        TRAIN, Y
    )
    test = sheet(
        [("BLOOD", "m"), ("blood", None), ("colon", "f"), ("skin", "m"), ("liver", "f"), (None, "f")]
    )
    table, everyone = fitted.predict_table(test), Y.mean()
    assert table["prediction"].tolist() == fitted.predict(test).tolist() == [20, 15, 30, *[everyone] * 3]
    assert table["subgroup"].tolist() == ["blood, m", "blood", "colon", "skin", "unknown", "unknown"]
    assert table["fell_back"].tolist() == [False] * 3 + [True] * 3
    assert table["global_prediction"].tolist() == [everyone] * 6
    assert table["mean_prediction"].tolist() == [20, 15, 30, 101, everyone, everyone]


def test_a_subgroup_needs_more_than_the_threshold():
    assert BySubgroup(method(DummyRegressor()), min_samples=4).fit(TRAIN, Y).subgroups_ == [("blood",)]


def test_a_subgroup_may_lack_a_class_and_one_with_a_single_class_falls_back():
    y = np.array(["b", "c", "c", "c"] * 2 + ["a"] * 8)
    fitted = BySubgroup(method(DummyClassifier()), min_samples=3).fit(TRAIN, y)
    p_nc = fitted.predict_proba(sheet([("blood", "f"), ("colon", "f")]))
    np.testing.assert_allclose(p_nc, [[0, 1 / 4, 3 / 4], [1 / 2, 1 / 8, 3 / 8]])


def test_the_column_is_needed_to_fit_but_not_to_predict():
    bare = AnnData(np.zeros((16, 1)), uns={"unit": "ln"})
    strategy = BySubgroup(method(DummyRegressor()), min_samples=3)
    with pytest.raises(UnavailableError, match="no 'tissue' column"):
        strategy.fit(bare, Y)
    assert set(strategy.fit(TRAIN, Y).predict(bare)) == {Y.mean()}


@pytest.mark.parametrize("target", ["age", "diagnosis"])
def test_the_report_sets_subgroups_beside_the_global_model_on_the_same_samples(cohort, target):
    cohort.obs["tissue"] = ["blood"] * 45 + ["colon"] * 38 + ["skin"] * 7
    result = bulkrna.evaluate(
        cohort, target, methods="ridge,ridge_by_tissue", folds=2, min_subgroup=10, audit=False
    )
    table, scores = result.sections[0].table.set_index("Subgroup"), result.scores.set_index("method")
    assert table["Fell back"].to_dict() == {"blood": 0, "colon": 0, "All others": 7, "All samples": 7}
    assert result.sections[0].text.startswith("7 of 90 samples fell back")
    metric, name = ("r2", "R²") if target == "age" else ("auroc", "AUROC")
    assert table.at["All samples", f"{name}, own model"] == pytest.approx(
        scores.at["ridge_by_tissue", metric]
    )
    assert table.at["All samples", f"{name}, global model"] == pytest.approx(scores.at["ridge", metric])
    if target == "age":
        blood = result.predictions.query("method == 'ridge'").iloc[:45]
        assert table.at["blood", "R², global model"] == pytest.approx(
            r2_score(blood["truth"], blood["prediction"])
        )


@pytest.mark.parametrize("flips", [(), ("tissue",), ("sex",), ("tissue", "sex")])
def test_the_partition_that_changes_the_slope_is_chosen(flips):
    rng = np.random.default_rng(0)
    x, codes = (
        rng.normal(size=(240, 16)),
        pd.DataFrame(rng.integers(2, size=(240, 2)), columns=["tissue", "sex"]),
    )
    y = x[:, 0] * (-1) ** codes[list(flips)].sum(axis=1).to_numpy() + rng.normal(0, 0.2, 240)
    best = BestPartition(method(LinearRegression()), min_samples=20).fit(sheet(codes.to_numpy(), x), y)
    assert best.estimator_.columns == flips


def test_the_choice_is_validated_on_other_donors():
    fitted_on = []

    class Spy(DummyRegressor):
        def fit(self, X, y, groups=None):
            fitted_on.append(groups)
            return super().fit(X, y)

    donors = np.arange(16) // 2
    best = BestPartition(method(Spy()), min_samples=99).fit(TRAIN, Y, donors)
    assert len(fitted_on[0]) < 16 and set(np.bincount(fitted_on[0])) <= {0, 2}
    assert best.partitions_ == [()] and set(best.predict_table(TRAIN)["partition"]) == {"none"}
