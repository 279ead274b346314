import threading
import warnings

import numpy as np
import pandas as pd
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import bulkrna
from bulkrna.cores import in_lane, only_lanes_if_small, room_for, side_by_side
from bulkrna.evaluation import schedule
from bulkrna.features.normaliser import Normaliser
from bulkrna.stack import StackRegressor, stack


@pytest.fixture
def two_cores():
    with threadpool_limits(2, "blas"):
        yield


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_items_run_at_once_on_a_share_of_the_cores_and_come_back_in_order(two_cores):
    both_started = threading.Barrier(2, timeout=60)

    def work(item):
        both_started.wait()
        return item, blas_threads(), list(side_by_side(lambda _: threading.get_ident(), "ab"))

    items, threads, nested = zip(*side_by_side(work, range(4)), strict=True)
    assert items == (0, 1, 2, 3)
    assert threads == ({1},) * 4
    assert all(len(set(idents)) == 1 for idents in nested)
    assert blas_threads() == {2}


def test_a_user_who_allows_one_thread_gets_one():
    with threadpool_limits(1, "blas"):
        assert not any(side_by_side(lambda _: in_lane(), range(4)))


def test_an_error_is_raised_and_the_cores_are_given_back(two_cores):
    with pytest.raises(ZeroDivisionError):
        list(side_by_side(lambda item: 1 / item, [1, 0, 2]))
    assert blas_threads() == {2}
    assert all(side_by_side(lambda _: in_lane(), range(4)))


def test_a_small_fit_keeps_blas_to_one_thread_and_still_has_lanes(two_cores):
    with only_lanes_if_small(100):
        assert blas_threads() == {1}
        assert all(side_by_side(lambda _: in_lane(), range(4)))
        assert blas_threads() == {1}
    assert blas_threads() == {2}
    with only_lanes_if_small(10_000):
        assert blas_threads() == {2}


def test_large_cohorts_are_fitted_one_at_a_time():
    assert room_for(500, 20_000) > 4
    assert room_for(5000, 20_000) < 2


def test_runs_of_rows_give_the_same_fit_on_any_number_of_cores():
    cohort, said = bulkrna.simulate(150, 9000), []
    cohort.X = cohort.X.astype(np.float32)
    cohort.X[::7, ::11] = np.nan
    for cores in (1, 2):
        with threadpool_limits(cores, "blas"):
            model = stack("regression").fit(cohort, cohort.obs["age"])
            said.append((Normaliser().fit_transform(cohort), model.predict(cohort)))
    np.testing.assert_array_equal(said[0][0], said[1][0])
    np.testing.assert_allclose(said[0][1], said[1][1], atol=0.01)


@pytest.mark.parametrize("target", ["age", "diagnosis"])
def test_folds_side_by_side_predict_as_in_turn_and_leave_no_trace(cohort, target, two_cores, monkeypatch):
    lanes, fit_together = [], schedule.fit_together
    monkeypatch.setattr(
        schedule, "fit_together", lambda *given: lanes.append(in_lane()) or fit_together(*given)
    )
    in_turn = bulkrna.evaluate(cohort, target, weights="bundled", jobs=1).predictions
    assert not any(lanes)
    lanes.clear()
    with warnings.catch_warnings(record=True) as shown:
        before = list(warnings.filters), torch.get_num_threads()
        at_once = bulkrna.evaluate(cohort, target, weights="bundled").predictions
        assert (warnings.filters, torch.get_num_threads()) == before
    assert all(lanes)
    assert not shown
    pd.testing.assert_frame_equal(at_once, in_turn, atol=1e-3)


def test_a_method_that_fails_in_a_lane_stops_alone(cohort, two_cores, monkeypatch):
    monkeypatch.setattr(StackRegressor, "fit", lambda *_, **__: 1 / 0)
    result = bulkrna.evaluate(cohort, "age", methods="stack,ridge,random_forest", audit=False)
    assert [run.status for run in result.runs] == ["failed", "ok", "ok"]
