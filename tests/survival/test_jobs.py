import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr, zscore
from sklearn.base import BaseEstimator
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.nonparametric import kaplan_meier_estimator
from statsmodels.duration.hazard_regression import PHReg

import bulkrna
from bulkrna.commands import main
from bulkrna.errors import InputError
from bulkrna.heads.cox import RidgeCox
from bulkrna.predictor.storage import read_model_file, write_model_file
from tests.pretraining import train

OUTCOME = {"target": "months", "event": "status"}


def harrell_c(rows):
    return concordance_index_censored(rows["event"] == 1, rows["truth"], rows["prediction"])[0]


@pytest.fixture(scope="module")
def result(patients):
    methods = {"stack": "stack", "ridge": "ridge", "ours": RidgeCox(), "theirs": CoxPHSurvivalAnalysis(100)}
    return bulkrna.evaluate(patients, **OUTCOME, horizons=24, methods=methods, folds=3, permutations=2)


@pytest.fixture(scope="module")
def saved(patients, tmp_path_factory):
    """A model of half of the donors, and the other half."""
    first_n = patients.obs["donor"].astype("category").cat.codes % 2 == 0
    model = bulkrna.fit(patients[first_n].copy(), **OUTCOME, folds=2, study="none")
    model.save(path := tmp_path_factory.mktemp("survival") / "os.model")
    return model, path, patients[~first_n].copy()


def test_scores_are_means_over_folds_of_independent_scores(result):
    by_fold = result.predictions.groupby(["method", "fold"]).apply(harrell_c, include_groups=False)
    scores = result.scores.set_index("method").sort_index()
    assert scores["harrell_c"].to_numpy() == pytest.approx(by_fold.groupby("method").mean().to_numpy())
    assert (scores["harrell_c_low"] > 0.5).all()
    assert "AUROC at 24" in result.leaderboard()
    assert "'Dead' in 'status'" in result.notes[0]


def test_estimators_of_your_own_run_and_those_without_chances_have_no_brier_score(result):
    scores = result.scores.set_index("method")
    assert scores.loc["ours", "brier"] == pytest.approx(scores.loc["ridge", "brier"])
    assert scores.loc["theirs", ["brier", "hazard_ratio"]].isna().all()


def test_the_hazard_ratio_is_that_of_the_out_of_fold_groups(patients):
    once = patients[~patients.obs["donor"].duplicated()].copy()
    result = bulkrna.evaluate(once, **OUTCOME, methods="ridge", folds=2, audit=False, labelled=[40])
    rows = result.predictions.query("method == 'ridge'")
    fitted = PHReg(rows["truth"], (rows[["risk_group"]] == "high").astype(float), rows["event"]).fit()
    scores = result.scores.set_index("method")
    found = scores.loc["ridge"].filter(like="hazard_ratio").to_numpy(float)
    share = (rows["risk_group"] == "high").corr(rows.groupby("fold")["prediction"].transform(zscore)) ** 2
    reach = np.array([0, -1.96, 1.96]) * fitted.bse[0] * np.sqrt(1 + share)
    assert found == pytest.approx(np.exp(fitted.params[0] + reach), 1e-3)
    assert scores.loc["ridge@40", "brier"] > 0


def test_no_outcome_of_a_test_fold_changes_its_risks_groups_or_chances(patients):
    def first_fold(cohort):
        result = bulkrna.evaluate(cohort, **OUTCOME, methods="stack", folds="fold", horizons=9, audit=False)
        return result.predictions.query("fold == '0'")[["prediction", "risk_group", "survival_9"]]

    cohort = patients.copy()
    cohort.obs["fold"] = cohort.obs["donor"].astype("category").cat.codes % 2
    changed = cohort.copy()
    changed.obs.loc[cohort.obs["fold"] == 0, "status"] = "Dead"
    pd.testing.assert_frame_equal(first_fold(cohort), first_fold(changed))


def test_methods_see_neither_times_nor_events(patients):
    class Snoop(BaseEstimator):
        def fit(self, X, y):
            assert not {"months", "status"} & set(X.obs)
            return self

        def predict_table(self, X):
            return pd.DataFrame({"prediction": X.obs["age"].to_numpy(float)})

    result = bulkrna.evaluate(patients, **OUTCOME, methods={"snoop": Snoop()}, folds=2, audit=False)
    assert result.scores.loc[0, "harrell_c"] > 0.7


def test_a_saved_model_gives_chances_at_the_times_asked_for(saved):
    model, path, new = saved
    table = bulkrna.predict(path, new, horizons="12,30.5")
    assert list(table) == ["sample", "prediction", "risk_group", "survival_12", "survival_30.5", "unusual"]
    assert table["prediction"].to_numpy() == pytest.approx(model.predict(new)["prediction"].to_numpy())
    assert (table["survival_12"] > table["survival_30.5"]).all()
    assert table["survival_12"].corr(table["prediction"], "spearman") == pytest.approx(-1)
    assert "survival_12" not in model.predict(new)
    with pytest.raises(InputError, match="holds 365"):
        bulkrna.predict(model, new, horizons=365)


def test_the_cut_between_groups_is_not_moved_by_the_new_cohort(saved):
    model, _, new = saved
    high_n = (model.predict(new)["risk_group"] == "high").to_numpy()
    assert 0.3 < high_n.mean() < 0.7
    assert set(model.predict(new[high_n].copy())["risk_group"]) == {"high"}


def test_validation_with_times_in_another_unit_scores_only_the_order(saved):
    model, _, new = saved
    in_days = new.copy()
    in_days.obs["months"] *= 30
    same, other = (bulkrna.validate(model, cohort, "months").scores.iloc[0] for cohort in (new, in_days))
    assert same["harrell_c"] == other["harrell_c"] > 0.6
    assert same["brier"] < 0.25
    assert other[["brier", "auroc"]].isna().all()


def test_the_command_line_validates_and_draws_the_report(saved, tmp_path, monkeypatch):
    _, path, new = saved
    new.write_h5ad(data := tmp_path / "new.h5ad")
    outcome = ["--target", "months", "--event", "status", "--event-value", "Dead", "--horizons", "24"]
    main(["predict", str(path), str(data), *outcome, "--out", str(tmp_path / "new.csv")])
    page = (tmp_path / "new.csv.report.html").read_text(encoding="utf-8")
    assert all(f"{caption}: stack" in page for caption in ("Risk groups", "Hazard ratios", "Calibration"))
    assert "survival_24" in pd.read_csv(tmp_path / "new.csv")


@pytest.mark.parametrize("method", ["elastic_net", "linked_ridge", "random_forest", "xgboost", "pca_tabpfn"])
def test_every_head_is_saved_and_predicts_the_same(method, saved, tmp_path):
    cohort = saved[2][:60].copy()
    estimator = bulkrna.make_method(method, "survival", weights="bundled")
    estimator.set_params(**{key: 10 for key in estimator.get_params() if key.endswith("n_trees")})
    estimator.fit(cohort, bulkrna.outcomes(cohort.obs["months"], cohort.obs["status"] == "Dead"))
    write_model_file(tmp_path / "head.model", {}, {}, {"estimator": estimator})
    loaded = read_model_file(tmp_path / "head.model")[2]["estimator"]
    pd.testing.assert_frame_equal(loaded.predict_table(cohort), estimator.predict_table(cohort))


def test_options_of_survival_are_refused_for_other_targets(patients):
    with pytest.raises(InputError, match="is for survival, and this is regression"):
        bulkrna.evaluate(patients, "age", horizons=12)


def test_pretraining_scores_its_encoder_on_survival(patients, tmp_path):
    patients.write_h5ad(data := tmp_path / "cohort.h5ad")
    outcome = ["--target", "months", "--event", "status", "--event-value", "Dead"]
    assert train(data, tmp_path / "run", *outcome, epochs=1) == 0
    scores = pd.read_csv(tmp_path / "run" / "scores.csv").iloc[0]
    assert scores["harrell_c"] > 0.5
    assert 0 < scores["brier"] < 0.3


def test_covariates_join_the_genes_in_a_model_that_gives_chances(saved):
    cohort = saved[2]
    model = bulkrna.fit(cohort, **OUTCOME, covariates="age", folds=2, study="none")
    table = bulkrna.predict(model, cohort, horizons=24)
    # Age is the true risk here, so the genes have little to add.
    assert spearmanr(table["survival_24"], cohort.obs["age"]).statistic < -0.85


def test_adapting_with_outcomes_learns_that_a_cohort_fares_worse(saved, tmp_path):
    model, _, new = saved
    worse = new.copy()
    worse.obs["months"] /= 3
    options = {"horizons": 10, "study": "none"}
    bulkrna.adapt(model, worse, "months", out=tmp_path / "worse.model", **options)
    blind = bulkrna.adapt(model, worse, **options).predict(worse)
    told = bulkrna.load_model(tmp_path / "worse.model").predict(worse)
    times, share_t = kaplan_meier_estimator(worse.obs["status"] == "Dead", worse.obs["months"])
    errors = [abs(table["survival_10"].mean() - share_t[times <= 10][-1]) for table in (told, blind)]
    assert errors[0] < errors[1] / 2
    assert told["prediction"].corr(blind["prediction"]) == pytest.approx(1)


@pytest.mark.parametrize("folds", [80, "donor"])
def test_folds_too_small_to_be_scored_alone_are_refused(patients, folds):
    with pytest.raises(InputError, match=r"too few to score \d+ folds: lower"):
        bulkrna.evaluate(patients, **OUTCOME, folds=folds)
