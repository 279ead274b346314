import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.dummy import DummyRegressor
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor

import bulkrna
from bulkrna.errors import InputError
from bulkrna.methods.ensemble import Ensemble


class Opinionated(ClassifierMixin, BaseEstimator):
    """Seeds 0 and 1 lean a little to class a, and seeds 2 and 3 are sure of b."""

    def __init__(self, seed=0):
        self.seed = seed

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        return np.tile([0.6, 0.4] if self.seed < 2 else [0.0, 1.0], (len(X), 1))


def test_each_member_gets_its_own_draw_and_the_seed_repeats_them():
    x, y = np.arange(100.0)[:, None], np.arange(100.0)

    def draws(seed):
        members = Ensemble(KNeighborsRegressor(1), members=4, draw_size=30, seed=seed).fit(x, y).members_
        return [frozenset(member.predict(x)) for member in members]

    assert [len(draw) for draw in draws(0)] == [30] * 4
    assert len(set(draws(0))) == 4
    assert draws(0) == draws(0) != draws(9)


def test_the_prediction_after_each_member_is_the_mean_so_far():
    x, y = np.zeros((50, 1)), np.random.default_rng(0).normal(size=50)
    ensemble = Ensemble(DummyRegressor(), members=3, draw_size=10).fit(x, y)
    alone = [member.predict(x[:1])[0] for member in ensemble.members_]
    row = ensemble.predict_table(x[:1]).iloc[0]
    np.testing.assert_allclose(
        row[[f"after_{k}_prediction" for k in (1, 2, 3)]], np.cumsum(alone) / [1, 2, 3]
    )
    assert row["prediction"] == ensemble.predict(x[:1])[0] == pytest.approx(np.mean(alone))


@pytest.mark.parametrize(("members", "vote", "winner"), [(3, False, "b"), (3, True, "a"), (4, True, "b")])
def test_a_majority_beats_a_sure_minority_and_probabilities_settle_a_tie(members, vote, winner):
    x, y = np.zeros((4, 1)), np.array(["a", "b"] * 2)
    ensemble = Ensemble(Opinionated(), members, vote=vote).fit(x, y)
    assert set(ensemble.predict(x)) == set(ensemble.predict_table(x)["prediction"]) == {winner}
    np.testing.assert_allclose(ensemble.predict_proba(x).sum(axis=1), 1)


def test_the_curve_on_a_fixed_test_set_scores_each_running_prediction(cohort):
    result = bulkrna.evaluate(
        cohort, "age", methods="ridge_ensemble", members=11, draw_size=30, test_size=25, audit=False
    )
    curve, truth = result.sections[0].table, result.predictions["truth"]
    expected = [r2_score(truth, result.details[f"after_{count}_prediction"]) for count in range(1, 12)]
    np.testing.assert_allclose(curve["R²"], expected)
    assert curve["R²"].iloc[-1] == pytest.approx(result.scores["r2"].item())


def test_an_ensemble_needs_a_member():
    with pytest.raises(InputError, match="--members"):
        Ensemble(DummyRegressor(), members=0).fit(np.zeros((3, 1)), np.arange(3))


def test_members_that_could_not_differ_are_fitted_once():
    x, y = np.zeros((50, 1)), np.arange(50.0)
    same, drawn = (Ensemble(DummyRegressor(), members=3, draw_size=size).fit(x, y) for size in (50, 20))
    assert [len(set(map(id, each.members_))) for each in (same, drawn)] == [1, 3]
    assert same.predict_table(x[:1]).to_numpy().tolist() == [[24.5] * 4]


def test_one_class_against_the_rest_keeps_the_curve_of_members():
    result = bulkrna.evaluate(
        bulkrna.simulate(60, 40),
        "diagnosis",
        positive="control",
        methods="ridge_ensemble",
        members=2,
        folds=2,
    )
    (curve,) = (each.table for each in result.sections if each.title.endswith("after each member"))
    assert curve["Members"].tolist() == [1, 2]
    assert curve["AUROC"].between(0.5, 1).all()
