import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import bulkrna
from bulkrna.methods.calibrated import Calibrated
from bulkrna.predictor.intervals import Intervals


def errors(n, seed, novelty=1.0, inflation=1.0):
    rng = np.random.default_rng(seed)
    prediction = rng.uniform(20, 80, n)
    truth = prediction + inflation * prediction / 10 * rng.normal(size=n)
    novelty = novelty * rng.lognormal(0, 0.1, n)
    return pd.DataFrame({"truth": truth, "prediction": prediction, "novelty": novelty, "donor": range(n)})


def test_intervals_cover_new_donors(clock, new):
    table = bulkrna.predict(clock, new)
    assert (
        0.86 <= new.obs["age"].reset_index(drop=True).between(table["lower"], table["upper"]).mean() <= 0.95
    )


def test_the_width_follows_the_error():
    tested = errors(20_000, 1)
    covered = Intervals().fit(errors(2000, 0)).covers(tested)
    for band in (tested["prediction"] < 35, tested["prediction"] > 65):
        assert covered[band].mean() == pytest.approx(0.9, abs=0.03)


def test_other_labs_get_wider_intervals_and_familiar_samples_do_not():
    intervals = Intervals().fit(errors(1500, 0), errors(1500, 1, novelty=2, inflation=2))
    assert intervals.covers(errors(9000, 2, novelty=2, inflation=2)).mean() == pytest.approx(0.9, abs=0.025)
    assert intervals.covers(errors(9000, 3)).mean() == pytest.approx(0.91, abs=0.025)


def test_a_small_cohort_is_not_undercovered():
    tested = errors(2000, 99)
    assert np.mean([Intervals().fit(errors(25, seed)).covers(tested).mean() for seed in range(30)]) >= 0.89


def rare_class(n, seed):
    rng = np.random.default_rng(seed)
    sick = rng.random(n) < 0.15
    x = rng.normal(1.5 * sick, 1)[:, None]
    true_p = 1 / (1 + 0.85 / 0.15 * np.exp(1.125 - 1.5 * x[:, 0]))
    return x, np.where(sick, "sick", "well"), true_p


class Timid(LogisticRegression):
    def decision_function(self, X):
        return super().decision_function(X) / 4


def test_timid_class_balanced_probabilities_become_the_true_ones():
    x, y, _ = rare_class(3000, 0)
    timid = Timid(class_weight="balanced")
    x_new, _, true_p = rare_class(500, 1)
    assert np.abs(timid.fit(x, y).predict_proba(x_new)[:, 0] - true_p).mean() > 0.2
    assert np.abs(Calibrated(timid).fit(x, y).predict_proba(x_new)[:, 0] - true_p).mean() < 0.02


def test_the_threshold_lies_where_the_classes_are_equally_likely_to_give_the_value():
    x, y, _ = rare_class(6000, 0)
    fitted = Calibrated(LogisticRegression(), positive="sick").fit(x, y)
    assert fitted.predict([[0.45], [1.05]]).tolist() == ["well", "sick"]
