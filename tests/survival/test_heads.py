import numpy as np
import pytest
from sklearn.base import clone
from sksurv.linear_model import CoxnetSurvivalAnalysis, CoxPHSurvivalAnalysis

from bulkrna.cohort.survival.outcomes import outcomes
from bulkrna.cohort.survival.risk_sets import RiskSets
from bulkrna.errors import InputError
from bulkrna.heads.cox import ElasticNetCox, RidgeCox, fit_elastic_net_cox
from bulkrna.heads.survival_regressors import CoxBoosting, SurvivalByRegression, SurvivalTrees
from bulkrna.heads.tabpfn import tabpfn_head
from bulkrna.stack.survival import StackSurvival

HEADS = {
    "stack": StackSurvival(),
    "ridge": RidgeCox(),
    "elastic_net": ElasticNetCox(),
    "forest": SurvivalByRegression(SurvivalTrees(n_trees=30)),
    "xgboost": SurvivalByRegression(CoxBoosting(n_trees=80), "signed"),
    "tabpfn": SurvivalByRegression(tabpfn_head("regression", "bundled")),
}
every_head = pytest.mark.parametrize("head", HEADS.values(), ids=HEADS)


def patients(n, n_genes=12, effect=1.0, seed=0):
    """Standardised genes, of which the first two set a hazard of exp(risk) / 10."""
    rng = np.random.default_rng(seed)
    x_ng = rng.standard_normal((n, n_genes))
    risk_n = effect * (x_ng[:, 0] - x_ng[:, 1])
    death, loss = 10 * rng.exponential(np.exp(-risk_n)), rng.uniform(0, 30, n)
    return x_ng, outcomes(np.minimum(death, loss), death < loss), risk_n


@every_head
def test_risks_groups_and_chances_follow_the_true_hazard(head):
    (x_ng, y, _), (new_mg, new_y, risk_m) = patients(240), patients(200, seed=1)
    fitted = clone(head).set_params(horizons=(5, 1000)).fit(x_ng, y)
    table = fitted.predict_table(new_mg)
    assert fitted.score(new_mg, new_y) > 0.7
    assert np.abs(table["survival_5"] - np.exp(-np.exp(risk_m) / 2)).mean() < 0.12
    assert np.mean((table["risk_group"] == "high") == (risk_m > 0)) > 0.8
    assert table["survival_1000"].isna().all()
    assert fitted.predict(new_mg[:1]) == pytest.approx(table["prediction"][0], abs=1e-4)


@every_head
def test_repeated_donors_with_random_outcomes_get_the_cohorts_own_chances(head):
    x_ng, y, _ = patients(70, 60, effect=0)
    donor_n = np.repeat(np.arange(70), 3)
    fitted = clone(head).set_params(horizons=[5]).fit(x_ng[donor_n], y[donor_n], groups=donor_n)
    chance_m = fitted.predict_table(patients(100, 60, seed=1)[0])["survival_5"]
    assert chance_m.std() < 0.08
    assert chance_m.mean() == pytest.approx(np.exp(-0.5), abs=0.1)


@every_head
def test_constant_genes_and_a_single_event_give_finite_answers(head):
    y = outcomes(np.arange(12), np.arange(12) == 0)
    for x_ng in (np.ones((12, 3)), patients(12, 3)[0]):
        table = clone(head).fit(x_ng, y).predict_table(x_ng)
        assert np.isfinite(table.drop(columns="risk_group")).all(axis=None)


def test_estimators_refuse_plain_numbers_and_cohorts_without_events():
    x_ng, y, _ = patients(20)
    with pytest.raises(InputError, match="outcomes"):
        RidgeCox().fit(x_ng, y["time"])
    with pytest.raises(InputError, match="No training sample had the event"):
        StackSurvival().fit(x_ng, outcomes(y["time"], np.zeros(20)))


def test_wide_ridge_is_scikit_survivals_at_one_of_its_penalties():
    x_ng, y, _ = patients(40, 50, effect=1.5)
    coef_g = RidgeCox().fit(x_ng, y).coef_
    # At the optimum, the likelihood's gradient is the penalty times the coefficients.
    penalty = (y["event"] - RiskSets(y).likelihood(x_ng @ coef_g)[1]) @ x_ng @ coef_g / (coef_g @ coef_g)
    expected_g = CoxPHSurvivalAnalysis(alpha=penalty).fit(x_ng, y).coef_
    assert coef_g == pytest.approx(expected_g, abs=0.01 * np.abs(expected_g).max())


def test_the_elastic_net_is_scikit_survivals():
    x_ng, y, _ = patients(100, 150)
    reference = CoxnetSurvivalAnalysis(alphas=[0.2], l1_ratio=0.5, tol=1e-12).fit(x_ng, y)
    coef_g = fit_elastic_net_cox(x_ng, RiskSets(y), 0.2 * len(y), tolerance=1e-5)
    assert coef_g == pytest.approx(reference.coef_[:, 0], abs=1e-3)
    assert 2 <= np.count_nonzero(coef_g) < 50


def test_the_stack_finds_a_few_strong_genes_that_ridge_dilutes():
    (x_ng, y, _), (new_mg, new_y, _) = patients(200, 1500), patients(300, 1500, seed=1)
    stack, ridge = (head().fit(x_ng, y).score(new_mg, new_y) for head in (StackSurvival, RidgeCox))
    assert stack > 0.75 > 0.65 > ridge
