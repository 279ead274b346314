"""A leaked score is our worst fault. These tests guard every way in that we know."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

import bulkrna
from bulkrna.cohort.simulation import simulate
from bulkrna.evaluation.plan import plan_folds
from bulkrna.methods.pipeline import Method
from bulkrna.options import PlanOptions
from bulkrna.report.wording import plan_notes

QUICK = [
    *["tabpfn", "pca_tabpfn", "linear", "ridge", "elastic_net", "metadata_only"],
    {"name": "random_forest", "params": {"head__n_trees": 10}},
    {"name": "xgboost", "params": {"head__n_trees": 10}},
    {"name": "mlp", "params": {"head__max_epochs": 3}},
    {"name": "mgm_ridge", "params": {"encoder__max_epochs": 1, "encoder__options": {"width": 8}}},
]


def evaluate(adata, target, **options):
    return bulkrna.evaluate(adata, target, weights="bundled", audit=False, **options)


class Spy(RegressorMixin, BaseEstimator):
    """Fails the fold if it can see the target or a donor it was trained on."""

    def fit(self, X, y, groups=None):
        assert "age" not in X.obs
        assert pd.crosstab(groups, X.obs["donor"].astype(str).to_numpy()).gt(0).sum().eq(1).all()
        self.donors_ = set(X.obs["donor"])
        return self

    def predict(self, X):
        assert "age" not in X.obs
        assert not self.donors_ & set(X.obs["donor"])
        return np.zeros(X.n_obs)


@pytest.mark.parametrize("options", [{}, {"folds": "study"}, {"folds": "tissue"}, {"test_size": 20}])
def test_no_method_sees_the_target_or_a_tested_donor(cohort, options):
    assert evaluate(cohort, "age", methods={"spy": Method([("spy", Spy())])}, **options).failed == []


def test_the_spy_does_notice_ungrouped_folds(cohort):
    assert evaluate(cohort, "age", methods={"spy": Method([("spy", Spy())])}, group="none").failed == ["spy"]


def test_donors_that_span_given_folds_are_kept_out_of_training_and_counted(cohort):
    design = plan_folds(cohort, "age", PlanOptions(folds="tissue"))
    assert "left out of training" in plan_notes(design)[-1]
    assert sum(len(fold.test) for fold in design.folds) == cohort.n_obs


@pytest.mark.parametrize("target", ["age", "diagnosis"])
def test_changing_a_test_row_changes_no_other_prediction_in_its_fold(cohort, target):
    cohort.obs["fold"] = cohort.obs["donor"].cat.codes % 2
    before = evaluate(cohort, target, methods=QUICK, folds="fold")
    cohort.X[0] = cohort.X[0, ::-1] * 50
    cohort.obs.iloc[0, cohort.obs.columns.get_loc(target)] = (
        300 if target == "age" else cohort.obs[target].iloc[40]
    )
    after = evaluate(cohort, target, methods=QUICK, folds="fold")
    assert before.failed == after.failed == []
    others = (before.predictions["fold"] == "0") & (before.predictions["sample"] != cohort.obs_names[0])
    pd.testing.assert_frame_equal(before.predictions[others], after.predictions[others], atol=1e-5)
    assert not before.predictions[~others].equals(after.predictions[~others])


def test_labels_shuffled_among_donors_score_at_chance():
    adata = simulate(240, 150, seed=1)
    donors = adata.obs["donor"].cat.codes.to_numpy()
    other = np.random.default_rng(0).permutation(np.unique(donors, return_index=True)[1])[donors]
    for column in ("age", "diagnosis"):
        adata.obs[f"shuffled_{column}"] = adata.obs[column].to_numpy()[other]
    methods = ["tabpfn", "pca_tabpfn", "ridge"]
    assert evaluate(adata, "diagnosis", methods=["ridge"]).scores["auroc"].min() > 0.8
    assert evaluate(adata, "shuffled_diagnosis", methods=methods).scores["auroc"].between(0.38, 0.6).all()
    assert evaluate(adata, "shuffled_age", methods=methods).scores["r2"].max() < 0.05


def test_no_metadata_is_a_feature_unless_named(cohort):
    before = evaluate(cohort, "age", methods="ridge,metadata_only").predictions
    cohort.obs["giveaway"] = cohort.obs["age"] * 2
    pd.testing.assert_frame_equal(evaluate(cohort, "age", methods="ridge,metadata_only").predictions, before)


def test_a_seed_repeats_a_run(cohort):
    first, again = (evaluate(cohort, "age", methods=QUICK, folds=2, seed=3) for _ in range(2))
    pd.testing.assert_frame_equal(first.predictions, again.predictions)
    pd.testing.assert_frame_equal(first.scores.drop(columns="seconds"), again.scores.drop(columns="seconds"))
    other = evaluate(cohort, "age", methods="ridge", folds=2, seed=4)
    assert other.predictions["fold"].tolist() != first.predictions["fold"][:90].tolist()
