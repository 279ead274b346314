"""A new kind of target is one file. This one is a toy: the hour of the day, in which 23 is close to 0."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

import bulkrna
from bulkrna.methods.table import HEADS
from bulkrna.tasks import Metric, Target, Task


def on_the_dial(hours):
    angle = np.asarray(hours, float) * np.pi / 12
    return np.column_stack([np.cos(angle), np.sin(angle)])


def as_hours(dial):
    return np.arctan2(dial[:, 1], dial[:, 0]) * 12 / np.pi % 24


@dataclass(frozen=True)
class Hour(Task):
    name = "hour"
    metrics = (Metric("closeness", "Closeness", chance=0.0),)

    @classmethod
    def read(cls, obs, column, options):
        return Target((column,), cls(), obs[column].notna().to_numpy(), obs[column].dropna().to_numpy(float))

    def weighted_scores(self, truth, predicted, weight_bn):
        closeness = (on_the_dial(truth) * on_the_dial(predicted["prediction"])).sum(axis=1)
        return {"closeness": weight_bn @ closeness / weight_bn.sum(axis=1)}

    def as_numbers(self, y):
        return on_the_dial(y)

    def predicted_numbers(self, y, predicted):
        return on_the_dial(predicted["prediction"])

    def predictions_from(self, y, number_nk):
        return pd.DataFrame({"prediction": as_hours(number_nk)})

    def figures(self, name, truth, predicted):
        return {"round the clock": lambda axes: axes.scatter(truth, predicted["prediction"])}


class DialRidge(Ridge):
    def fit(self, X, y):
        return super().fit(X, on_the_dial(y))

    def predict(self, X):
        return as_hours(super().predict(X))


@pytest.fixture
def timed(cohort, monkeypatch):
    monkeypatch.setitem(HEADS["ridge"].builders, "hour", lambda s: DialRidge(30))
    cohort.obs["hour"] = hours = np.random.default_rng(0).uniform(0, 24, cohort.n_obs)
    cohort.X = (cohort.X * np.exp(np.tile(on_the_dial(hours), 60) * (np.arange(120) < 40))).round()
    return cohort


def test_a_toy_task_runs_through_evaluate_and_its_report(timed, tmp_path):
    result = bulkrna.evaluate(timed, "hour", task="hour", methods="ridge,xgboost", out=tmp_path)
    scores = result.scores.set_index("method")
    error = (result.predictions["prediction"] - result.predictions["truth"]) * np.pi / 12
    assert 0.8 < scores.at["ridge", "closeness"] == pytest.approx(np.cos(error).mean())
    assert scores.at["xgboost", "status"] == "not run"
    assert "this target is for hour" in scores.at["xgboost", "note"]
    page = (tmp_path / "report.html").read_text()
    for part in ("with closeness 0.", "Round the clock", "<h3>Confounding", "With each study held out"):
        assert part in page


def test_a_toy_task_runs_through_fit_and_predict(timed):
    new = (timed.obs["donor"].cat.codes % 4 == 0).to_numpy()
    model = bulkrna.fit(timed[~new], "hour", task="hour", method="ridge")
    assert list(bulkrna.predict(model, timed[new])) == ["sample", "prediction", "unusual"]
    assert bulkrna.validate(model, timed[new], "hour").scores.loc[0, "closeness"] > 0.8
