import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, precision_score

from bulkrna.tasks.events import Event


def event(n=400, slope=1.0, shift=0.0, seed=0, copies=1):
    rng = np.random.default_rng(seed)
    odds = rng.normal(-1, 1.5, n)
    happened, odds = np.tile(rng.random(n) < expit(slope * odds + shift), copies), np.tile(odds, copies)
    return Event(happened, expit(odds), odds > -1, np.tile(np.arange(n), copies), np.ones(n * copies))


def test_the_numbers_equal_scikit_learns():
    made = event(slope=0.6)
    numbers = made.rates() | made.calibration()
    line = LogisticRegression(C=1e9, tol=1e-10).fit(logit(made.p)[:, None], made.happened)
    assert numbers["calibration_slope"][0] == pytest.approx(line.coef_.item(), abs=1e-4)
    assert expit(logit(made.p) + numbers["calibration_intercept"][0]).sum() == pytest.approx(
        made.happened.sum()
    )
    assert numbers["brier"][0] == pytest.approx(brier_score_loss(made.happened, made.p))
    assert numbers["ppv"][0] == pytest.approx(precision_score(made.happened, made.called))
    assert numbers["npv"][0] == pytest.approx(precision_score(~made.happened, ~made.called))


def test_intervals_cover_the_truth_and_repeats_do_not_narrow_them():
    slopes = np.array([event(150, 0.7, seed=seed).calibration()["calibration_slope"] for seed in range(200)])
    assert 0.9 <= np.mean((slopes[:, 1] < 0.7) & (slopes[:, 2] > 0.7)) <= 0.99
    once, thrice = (each.rates() | each.calibration() for each in (event(), event(copies=3)))
    assert np.array(list(thrice.values())) == pytest.approx(np.array(list(once.values())))


def test_a_stated_prevalence_gives_what_such_a_population_would():
    population = event(200_000, seed=1)
    # A case-control study keeps every case and few controls, and its model learns their odds.
    kept = population.happened | (np.arange(200_000) % 8 == 0)
    p = expit(population.log_odds[kept] + np.log(8))
    study = Event(population.happened[kept], p, population.called[kept], np.arange(len(p)), np.ones(len(p)))
    assert study.rates(population.prevalence)["ppv"][0] == pytest.approx(
        population.rates()["ppv"][0], abs=0.01
    )
    curve = study.at_prevalence(population.prevalence, study.prevalence).decision_curve().iloc[14]
    acted, odds = population.p >= curve["threshold"], curve["threshold"] / (1 - curve["threshold"])
    worth = np.where(population.happened, 1, -odds)
    assert [curve["net_benefit"], curve["acting_on_all"]] == pytest.approx(
        [np.mean(worth * acted), worth.mean()], abs=0.005
    )


def test_a_perfect_record_has_no_slope_and_earns_no_certainty():
    happened = np.arange(40) < 10
    perfect = Event(happened, np.where(happened, 0.9, 0.1), happened, np.arange(40), np.ones(40))
    assert np.isnan(perfect.calibration()["calibration_slope"]).all()
    value, low, _ = perfect.rates(0.01)["ppv"]
    assert value == 1
    assert low < 0.2


def test_bins_show_that_a_class_is_over_predicted():
    bins = event(4000, shift=-1).bins()
    assert (bins["high"] < bins["predicted"]).all()


def test_noise_has_no_clear_net_benefit():
    curves = [event(60, slope=0, seed=seed).decision_curve() for seed in range(40)]
    assert np.mean([curve["beats_all_and_none"].any() for curve in curves]) <= 0.05
    assert event().decision_curve()["beats_all_and_none"].sum() > 10
