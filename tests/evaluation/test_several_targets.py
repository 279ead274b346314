import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

import bulkrna
from bulkrna.cohort.metadata import columns_named
from bulkrna.commands import main
from bulkrna.evaluation.targets import plan_targets
from bulkrna.features.gene_statistics import GeneStatistics
from bulkrna.findings import Confounding
from bulkrna.options import EvaluateOptions

QUICK = {"methods": "ridge", "folds": 3, "audit": False}


@pytest.fixture(scope="module")
def cohort():
    adata = bulkrna.simulate(90, 120, n_tissues=1, n_studies=1)
    obs, rng = adata.obs, np.random.default_rng(0)
    obs["wear"] = (12 * obs["age"] + rng.normal(size=90)).mask(rng.random(90) < 0.3)
    obs["noise"], obs["mass, kg"] = rng.normal(size=(2, 90))
    obs["died"] = rng.integers(2, size=90)
    return adata


def test_a_comma_parts_targets_unless_a_column_is_so_named():
    obs = pd.DataFrame(columns=["a", "b", "ab", "mass, kg"])
    assert columns_named(obs, "a, B,a", "--target") == ["a", "b"]
    assert columns_named(obs, "a,b", "--target") == ["a", "b"]
    assert columns_named(obs, ["Mass,kg", "a,b"], "--target") == ["mass, kg", "a", "b"]
    with pytest.raises(bulkrna.InputError, match="No column 'c'"):
        columns_named(obs, "a,c", "--target")


def test_targets_of_any_kind_share_folds_of_whole_donors_and_keep_their_own_labels(cohort):
    options = EvaluateOptions(cohort, ["age", "diagnosis,wear", "sex"], event="died", positive="male")
    plans = plan_targets(cohort, options)
    assert [plan.task.name for plan in plans] == [
        "survival",
        "classification",
        "regression",
        "classification",
    ]
    assert [plan.task.class_of_interest for plan in plans] == [None, None, None, "male"]
    folds = pd.DataFrame(
        {plan.target.name: pd.Series(plan.fold_names(), plan.adata.obs_names) for plan in plans}
    )
    assert (folds.nunique(axis=1) == 1).all()
    assert (folds["age"].groupby(cohort.obs["donor"], observed=True).nunique() == 1).all()
    assert set(folds["wear"].dropna().index) == set(cohort.obs["wear"].dropna().index)
    assert (pd.crosstab(folds["age"], cohort.obs["diagnosis"]) > 0).all(axis=None)
    np.testing.assert_allclose(plans[2].target.y, cohort.obs["wear"].dropna())


class Snoop(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        return self

    def predict_table(self, X):
        return pd.DataFrame({"prediction": np.zeros(X.n_obs), "saw": " ".join(X.obs.columns)})


def test_no_method_sees_any_target_but_the_audit_does(cohort):
    methods = {"snoop": Snoop(), "ridge": None}
    result = bulkrna.evaluate(cohort, "age,wear", methods=methods, folds=3, where="sex=male")
    for run in (each.run_of("snoop") for each in result.values()):
        for seen in {*run.scored["saw"], *run.unscored["saw"]}:
            assert "diagnosis" in seen
            assert not {"age", "wear"} & set(seen.split())
    (screen,) = (found for found in result["wear"].findings if isinstance(found, Confounding))
    assert [each.name for each in screen.confounders if each.notable] == ["age"]
    for option in ("covariates", "folds", "study"):
        with pytest.raises(bulkrna.InputError, match="arget 'sex'"):
            bulkrna.evaluate(cohort, "age,sex", methods="ridge", **{option: "sex"})


def test_each_target_gets_the_predictions_of_a_run_of_its_own_for_one_pass_a_fold(cohort, monkeypatch):
    adata, passes, add = cohort.copy(), [], GeneStatistics.add_cpm
    adata.obs["fold"] = adata.obs["donor"].cat.codes % 3
    monkeypatch.setattr(GeneStatistics, "add_cpm", lambda self, x: (passes.append(len(x)), add(self, x)))
    options = QUICK | {"folds": "fold", "methods": "ridge,stack", "jobs": 1}
    both = bulkrna.evaluate(adata, ["noise", "age"], **options)
    assert sum(passes) == 2 * adata.n_obs
    together = both.predictions.query("target == 'age'").drop(columns="target").reset_index(drop=True)
    pd.testing.assert_frame_equal(together, bulkrna.evaluate(adata, "age", **options).predictions)


def test_one_folder_holds_all_targets_and_resumes(cohort, tmp_path, capsys):
    cohort.write_h5ad(data := tmp_path / "cohort.h5ad")
    command = ["evaluate", str(data), "--methods", "ridge", "--folds", "2", "--out", str(tmp_path / "out")]
    assert main([*command, "--target", "mass, kg", "--target", "diagnosis"]) == 0
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert scores["target"].tolist() == ["mass, kg", "diagnosis"]
    assert scores[["r2", "balanced_accuracy"]].notna().to_numpy().tolist() == [[True, False], [False, True]]
    assert len(pd.read_csv(tmp_path / "out/predictions.csv")) == 2 * cohort.n_obs
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert "Predicting mass, kg" in page
    assert "Predicting diagnosis" in page
    assert main([*command, "--config", str(tmp_path / "out/config.yaml"), "--no-report"]) == 0
    assert "Resuming: 4 finished folds" in capsys.readouterr().err
    assert main([*command, "--target", "age,diagnosis"]) == 2


def test_one_file_predicts_validates_and_adapts_every_target(cohort, tmp_path):
    train, new = cohort[:60].copy(), cohort[62:].copy()
    fitted = bulkrna.fit(train, "age,sex,wear", method="ridge", folds=2, out=tmp_path / "all.model")
    table = bulkrna.predict(tmp_path / "all.model", new, out=tmp_path / "new.csv", key_added="said")
    assert table["target"].unique().tolist() == ["age", "sex", "wear"]
    for target, rows in table.groupby("target"):
        alone = fitted[target].predict(new)
        assert (
            rows["prediction"].tolist() == alone["prediction"].tolist() == new.obs[f"said_{target}"].tolist()
        )
    by_itself = bulkrna.fit(train, "age", method="ridge", folds=2).predict(new)["prediction"]
    np.testing.assert_allclose(new.obs["said_age"], by_itself, rtol=1e-5)

    new = cohort[62:].copy()
    for _ in range(2):  # its own files may be replaced
        checked = bulkrna.validate(tmp_path / "all.model", new, "wear,age", out=tmp_path / "new.csv")
    error = (table.query("target == 'age'")["prediction"].to_numpy(float) - new.obs["age"]).abs().mean()
    assert checked.scores.set_index("target").loc["age", "mae"] == pytest.approx(error)
    with pytest.raises(bulkrna.InputError, match="not plain which is 'noise'"):
        bulkrna.validate(fitted, new, "age,noise")
    bulkrna.adapt(fitted, new, "age", out=tmp_path / "adapted.model")
    adapted = bulkrna.load_model(tmp_path / "adapted.model")
    assert [each.card.adapted_on["labelled_donors"] > 0 for each in adapted.values()] == [True, False, False]
