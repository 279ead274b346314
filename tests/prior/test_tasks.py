import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from bulkrna.errors import InputError
from bulkrna.prior.samples import ExpressionTable, Simulator
from bulkrna.prior.tasks import KINDS, Prior


def batches(task, count, kind=None, source=None, **options):
    odds = {name: float(name == kind) for name in KINDS} if kind else {}
    prior = Prior(**{"rows": (100, 100), "columns": (1, 64), "cells": 1} | odds | options)
    return [prior.draw(np.random.default_rng(seed), source or Simulator(), task) for seed in range(count)]


@pytest.mark.parametrize("kind", KINDS)
def test_ridge_finds_tasks_from_hopeless_to_easy(kind):
    scores = []
    for x, context, query in batches("regression", 25, kind):
        assert context.mean() == pytest.approx(0, abs=0.02)
        ridge = RidgeCV(np.logspace(-2, 4, 7)).fit(x[0, :100], context[0])
        scores.append(ridge.score(x[0, 100:], query[0, :, 0]))
    assert min(scores) < 0.15 < 0.5 < max(scores) < 0.99


def test_components_are_fitted_on_the_context_alone():
    for x, _, _ in batches("regression", 5, "components"):
        covariance = np.cov(x[0, :100].T)
        np.testing.assert_allclose(covariance, np.diag(np.diag(covariance)), atol=1e-4)
        assert (np.diff(np.diag(covariance)) < 0).all()


def test_classes_are_unbalanced_up_to_ten_and_numbered_without_gaps():
    drawn = batches("classification", 80, rows=(120, 200))
    counts = [np.bincount(context[0].astype(int)) for _, context, _ in drawn]
    assert all(count.all() for count in counts)
    assert {2, 3, 10} <= {len(count) for count in counts} <= set(range(1, 11))
    assert np.mean([count.max() > 3 * count.min() for count in counts]) > 0.15
    assert all(np.isfinite(x).all() and query.max() <= context.max() for x, context, query in drawn)


def test_no_donor_is_in_both_context_and_query():
    drawn = [Simulator().draw(np.random.default_rng(seed), 30, 10) for seed in range(20)]
    assert any(len(set(samples.donor_n)) < 40 for samples in drawn)
    assert not any(set(samples.donor_n[:30]) & set(samples.donor_n[30:]) for samples in drawn)


def test_a_users_table_supplies_its_own_values_and_never_repeats_a_row():
    table = np.random.default_rng(0).normal(size=(60, 8)).astype(np.float32)
    for x, context, _ in batches("regression", 5, "genes", ExpressionTable(table)):
        assert context.shape == (1, 40)
        assert np.isin(np.abs(x), np.abs(table)).all()
        assert len(np.unique(x[0], axis=0)) == 60


def test_impossible_settings_are_refused():
    for options in ({"rows": (500, 30)}, {"genes": 0, "components": 0, "predictions": 0}):
        with pytest.raises(InputError, match="prior's"):
            Prior(**options)
    with pytest.raises(InputError, match="at least 45"):
        ExpressionTable(np.eye(20))
