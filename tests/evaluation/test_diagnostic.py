import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.linear_model import LogisticRegression

import bulkrna
from bulkrna.cohort.survival.outcomes import outcomes
from bulkrna.errors import InputError
from bulkrna.evaluation.learning_curve import extended
from bulkrna.findings import Agreement, Diagnostic, DoubledSamples
from bulkrna.methods.calibrated import Calibrated
from bulkrna.tasks.regression import R2
from bulkrna.tasks.survival import Survival

QUICK = {"methods": "ridge", "folds": 3, "audit": False}


def patients(n=450, seed=0):
    rng = np.random.default_rng(seed)
    sick = rng.random(n) < 0.15
    x = rng.normal(8, 1, (n, 12)) + 0.8 * np.outer(sick, np.arange(12) < 4)
    obs = pd.DataFrame(
        {"state": np.where(sick, "case", "healthy")}, [f"{seed}x{index}" for index in range(n)]
    )
    return AnnData(x.astype(np.float32), obs, uns={"unit": "log2"})


def numbers_of(result):
    return result.finding(Diagnostic).numbers.set_index("measure")["value"]


def test_balanced_probabilities_are_judged_at_the_training_shares():
    result = bulkrna.evaluate(patients(), "state", **QUICK)
    assert result.predictions["p_case"].mean() > 0.3
    assert abs(numbers_of(result)["calibration_intercept"]) < 0.4
    assert result.verdict[1].startswith("It calls case with sensitivity")
    own = bulkrna.evaluate(patients(), "state", **QUICK | {"methods": {"own": LogisticRegression()}})
    assert abs(numbers_of(own)["calibration_intercept"]) < 0.4


@pytest.mark.parametrize("rate", ["sensitivity", "specificity"])
def test_a_required_rate_holds_on_new_samples_on_average(rate):
    rng, reached = np.random.default_rng(0), []
    y = np.repeat(["no", "yes"], 24)
    for _ in range(40):
        x = rng.normal(size=(48, 1)) + (y == "yes")[:, None]
        fitted = Calibrated(LogisticRegression(), "yes", **{rate: 0.9}).fit(x, y)
        label = "yes" if rate == "sensitivity" else "no"
        reached.append(np.mean(fitted.predict(rng.normal(label == "yes", size=(500, 1))) == label))
    assert 0.89 < np.mean(reached) < 0.95


def test_a_model_keeps_its_threshold_and_validation_finds_a_changed_prevalence(tmp_path):
    model = bulkrna.fit(patients(), "state", method="ridge", positive="case", sensitivity="90%", folds=3)
    model.save(tmp_path / "model")
    new = patients(900, seed=1)
    new = new[(new.obs["state"] == "case") | (np.arange(900) < 150)].copy()
    result = bulkrna.validate(tmp_path / "model", new, "state", prevalence=0.02)
    (row,) = result.scores.itertuples()
    assert row.sensitivity > 0.85
    assert row.ppv == pytest.approx(row.sensitivity / (row.sensitivity + 49 * (1 - row.specificity)))
    assert "set for a sensitivity of at least 0.9" in result.verdict[1]
    assert "At a prevalence of 2%" in result.verdict[2]
    assert any("probabilities of case are too low" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensitivity": 0.9}, "name that class"),
        ({"prevalence": 0.1}, "must name"),
        ({"positive": "case", "prevalence": 5}, "above 0 and below 1"),
        ({"positive": "case", "sensitivity": 0.9, "specificity": 0.9}, "cannot promise both"),
        ({"positive": "case", "sensitivity": 0.99}, "takes 99 training samples"),
    ],
)
def test_what_cannot_be_given_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        bulkrna.fit(patients(150), "state", method="ridge", **options)


def test_censoring_does_not_bias_the_share_with_the_event():
    rng = np.random.default_rng(0)
    ended, lost = rng.exponential(10, (2, 20_000))
    table = pd.DataFrame({"survival_5": np.exp(-0.5), "risk_group": "low", "donor": np.arange(20_000)})
    (event,) = Survival(middle=5).events(outcomes(np.minimum(ended, lost), ended < lost), table).values()
    assert event.prevalence == pytest.approx(np.mean(ended <= 5), abs=0.01)
    assert event.calibration()["calibration_intercept"][0] == pytest.approx(0, abs=0.05)


def test_a_number_gets_its_line_and_a_learning_curve():
    cohort = patients(90)
    cohort.obs["age"] = cohort.X[:, :10].sum(axis=1) + np.random.default_rng(1).normal(0, 2, 90)
    result = bulkrna.evaluate(cohort, "age", labelled="15,30", **QUICK)
    rows = result.predictions.query("method == 'ridge'")
    slope = np.polyfit(rows["prediction"], rows["truth"], 1)[0]
    assert result.finding(Agreement).numbers.at["calibration_slope", "value"] == pytest.approx(slope)
    doubled, r2 = result.finding(DoubledSamples), result.scores.set_index("method").at["ridge", "r2"]
    assert doubled.samples == 60
    assert doubled.score[1] < doubled.score[0] < doubled.score[2]
    assert doubled.score[0] > r2
    assert "twice the samples (120)" in repr(result)


@pytest.mark.parametrize("power", [0.25, 0.5, 0.9])
def test_the_extrapolation_brackets_a_power_law(power):
    sizes = np.array([25, 50, 100, 200])
    low, high = np.quantile(extended(sizes, np.tile(0.9 - sizes**-power, (500, 1)), R2, 0), [0.025, 0.975])
    assert low < 0.9 - 400**-power < high


def test_a_steep_curve_is_not_extended_to_a_perfect_score():
    assert extended(np.array([10, 20, 40]), np.array([[0.5, 0.75, 0.96]]), R2, 0) == pytest.approx(0.98)
