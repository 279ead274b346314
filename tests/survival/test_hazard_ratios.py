import numpy as np
import pandas as pd
import pytest
from statsmodels.duration.hazard_regression import PHReg

import bulkrna
from bulkrna.cohort.survival.risk_sets import log_rank_scores
from bulkrna.tasks.hazard_ratios import between_groups, per_sd


def cross_validated(seed, effect=0.0):
    """Outcomes, and the out-of-fold risks of a linear score."""
    rng, fold_n = np.random.default_rng(seed), np.arange(100) % 5
    x_nd, risk_n = rng.normal(size=(100, 30)), np.zeros(100)
    death_n, lost_n = rng.exponential(np.exp(-effect * x_nd[:, 0])), rng.exponential(2, 100)
    y = bulkrna.outcomes(np.minimum(death_n, lost_n), death_n < lost_n)
    for fold in range(5):
        test_n = fold_n == fold
        risk_n[test_n] = x_nd[test_n] @ (log_rank_scores(y[~test_n]) @ x_nd[~test_n])
    groups = np.where(risk_n > 0, "high", "low")
    return y, pd.DataFrame({"prediction": risk_n, "risk_group": groups, "fold": fold_n})


@pytest.mark.parametrize("ratio", [between_groups, per_sd])
def test_one_interval_in_twenty_excludes_one_in_noise_and_most_do_for_a_signal(ratio):
    noise = [ratio(*cross_validated(seed)) for seed in range(400)]
    assert 0.025 < np.mean([not each.low < 1 < each.high for each in noise]) < 0.075
    assert np.mean([ratio(*cross_validated(seed, effect=1.5)).low > 1 for seed in range(30)]) > 0.7


def test_one_test_set_gets_the_usual_intervals():
    y, predicted = cross_validated(0, effect=1)
    risk_n = predicted["prediction"].to_numpy()
    for ratio, x_n in ((between_groups, 1.0 * (risk_n > 0)), (per_sd, risk_n / risk_n.std())):
        fitted = PHReg(y["time"], x_n[:, None], y["event"]).fit()
        expected = np.exp([fitted.params[0], *fitted.conf_int()[0]])
        assert ratio(y, predicted.assign(fold="test")) == pytest.approx(expected, 1e-3)


def test_the_scale_and_level_of_a_fold_s_risks_do_not_matter():
    y, predicted = cross_validated(0, effect=1)
    moved = predicted.assign(prediction=predicted["prediction"] * 10 ** predicted["fold"] + predicted["fold"])
    assert per_sd(y, moved) == pytest.approx(per_sd(y, predicted), 1e-4)


def test_a_risk_that_never_varies_has_no_ratio():
    y, predicted = cross_validated(0)
    flat = predicted.assign(prediction=0.1, risk_group="high")
    assert np.isnan([per_sd(y, flat), between_groups(y, flat)]).all()
