import numpy as np
import pytest
from sksurv import metrics, nonparametric
from sksurv.linear_model import CoxPHSurvivalAnalysis
from statsmodels.duration.hazard_regression import PHReg

from bulkrna.cohort.survival.cox import fit_cox, hazard_ratio
from bulkrna.cohort.survival.horizons import round_times
from bulkrna.cohort.survival.outcomes import inner_splits, outcomes
from bulkrna.cohort.survival.risk_sets import RiskSets, kaplan_meier, log_rank_scores
from bulkrna.cohort.survival.scores import Scorer
from bulkrna.errors import InputError


def sample(tied, n=150):
    rng = np.random.default_rng(0)
    x_nd = rng.standard_normal((n, 3))
    death, loss = 10 * rng.exponential(np.exp(-x_nd @ [1, -0.5, 0])), rng.exponential(15, n)
    time = np.minimum(death, loss)
    return x_nd, outcomes(np.ceil(time) if tied else time, death < loss)


def chances(risk_n, time_t):
    return np.exp(-np.outer(np.exp(risk_n), time_t) / 10)


@pytest.mark.parametrize("tied", [False, True])
def test_harrells_c_is_scikit_survivals(tied):
    x_nd, y = sample(tied)
    risk_n = x_nd[:, 0].round(1)
    expected = metrics.concordance_index_censored(y["event"], y["time"], risk_n)[0]
    assert Scorer(y, np.ones((1, len(y)))).harrell_c(risk_n) == pytest.approx([expected])


def test_scores_that_allow_for_censoring_are_scikit_survivals():
    x_nd, y = sample(tied=False)
    risk_n, time_t, both = x_nd[:, 0].round(1), np.array([2.0, 4, 5, 12]), (y, y)
    scorer = Scorer(y, np.ones((1, len(y))))
    assert scorer.uno_c(risk_n, 12) == pytest.approx([metrics.concordance_index_ipcw(*both, risk_n, 12)[0]])
    assert scorer.auroc(risk_n, 5) == pytest.approx(metrics.cumulative_dynamic_auc(*both, risk_n, [5])[0])
    expected = metrics.integrated_brier_score(*both, chances(risk_n, time_t), time_t)
    assert scorer.integrated_brier(chances(risk_n, time_t), time_t) == pytest.approx([expected])


def test_with_tied_times_the_brier_score_of_the_cohorts_own_curve_is_its_variance():
    _, y = sample(tied=True)
    times, (share_t,) = kaplan_meier(y, np.ones((1, len(y))))
    assert share_t == pytest.approx(nonparametric.kaplan_meier_estimator(y["event"], y["time"])[1])
    brier_t = Scorer(y, np.ones((1, len(y)))).brier(np.tile(share_t[:9], (len(y), 1)), times[:9])[0]
    assert brier_t == pytest.approx(share_t[:9] * (1 - share_t[:9]))


def test_a_weight_is_as_many_copies_of_the_sample():
    x_nd, y = sample(tied=True)
    count_bn, time_t = np.random.default_rng(1).poisson(1, (3, len(y))), np.array([2.0, 5, 9])

    def scores(rows, weight_bn):
        scorer, risk_n = Scorer(y[rows], weight_bn.astype(float)), x_nd[rows, 0]
        ranks = scorer.harrell_c(risk_n), scorer.uno_c(risk_n, 9), scorer.auroc(risk_n, 5)
        return np.array([*ranks, scorer.integrated_brier(chances(risk_n, time_t), time_t)])

    copies = [np.repeat(np.arange(len(y)), count_n) for count_n in count_bn]
    expected = np.hstack([scores(rows, np.ones((1, len(rows)))) for rows in copies])
    assert scores(np.arange(len(y)), count_bn) == pytest.approx(expected)


def test_scores_without_an_event_or_beyond_the_follow_up_are_undefined():
    risk_n, ones = np.array([3.0, 2, 1]), np.ones((1, 3))
    assert np.isnan(Scorer(outcomes([1, 2, 3], [0, 0, 0]), ones).harrell_c(risk_n))
    scorer = Scorer(outcomes([1, 2, 3], [1, 0, 0]), ones)
    assert np.isnan(scorer.auroc(risk_n, 5))
    assert np.isnan(scorer.brier(np.full((3, 2), 0.5), np.array([2.0, 5]))).tolist() == [[False, True]]


def test_cox_coefficients_and_baseline_are_scikit_survivals():
    x_nd, y = sample(tied=True)
    penalty_d = np.array([0, 5.0, 50])
    reference = CoxPHSurvivalAnalysis(alpha=penalty_d).fit(x_nd, y)
    coef_d = fit_cox(x_nd, RiskSets(y), penalty_d)
    assert coef_d == pytest.approx(reference.coef_, abs=1e-4)
    assert RiskSets(y).cumulative_hazard(x_nd @ coef_d) == pytest.approx(
        reference.cum_baseline_hazard_.y, 1e-3
    )


def test_an_offset_and_a_hazard_ratio_are_those_of_statsmodels():
    x_nd, y = sample(tied=True)
    with_offset = PHReg(y["time"], x_nd[:, 1:], y["event"], offset=x_nd[:, 0]).fit()
    assert fit_cox(x_nd[:, 1:], RiskSets(y), offset_n=x_nd[:, 0]) == pytest.approx(
        with_offset.params, abs=1e-4
    )
    high_n = (x_nd[:, 0] > 0).astype(float)
    alone = PHReg(y["time"], high_n[:, None], y["event"]).fit()
    expected = np.exp([alone.params[0], *alone.conf_int()[0]])
    assert hazard_ratio(high_n, RiskSets(y)) == pytest.approx(expected, 1e-3)


def test_a_group_without_events_or_samples_has_no_hazard_ratio():
    _, y = sample(tied=False)
    for group_n in (y["event"].astype(float), np.zeros(len(y))):
        assert np.isnan(hazard_ratio(group_n, RiskSets(y))).all()


def test_log_rank_scores_are_events_less_the_hazard_lived_through():
    expected = [1 - 1 / 4, -1 / 4, 1 - 3 / 4, -3 / 4]
    assert log_rank_scores(outcomes([1, 2, 3, 4], [1, 0, 1, 0])) == pytest.approx(expected)


def test_inner_folds_spread_the_events_and_keep_donors_whole():
    y, donor_n = outcomes(np.repeat(np.arange(50), 2), np.arange(100) < 10), np.repeat(np.arange(50), 2)
    splits = inner_splits(y, donor_n, 5, seed=0)
    assert [y["event"][test].sum() for _, test in splits] == [2] * 5
    assert not any(np.isin(donor_n[test], donor_n[train]).any() for train, test in splits)


@pytest.mark.parametrize(("longest", "expected"), [(0.8, (0.1, 0.7)), (80, (10, 70)), (3000, (500, 2500))])
def test_round_times_suit_any_unit(longest, expected):
    times = round_times(outcomes(np.linspace(0, longest, 101), np.ones(101)))
    assert (times[0], times[-1]) == expected


@pytest.mark.parametrize(("time", "event"), [([1, 2], [1, 2]), ([1, -2], [1, 0]), ([1, np.nan], [1, 0])])
def test_outcomes_refuse_other_codes_and_impossible_times(time, event):
    with pytest.raises(InputError, match="must be"):
        outcomes(time, event)
