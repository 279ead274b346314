import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, RegressorMixin

import bulkrna
from bulkrna.cohort.sharing import Memo, once
from bulkrna.commands import main
from bulkrna.devices import on_device
from bulkrna.features.gene_statistics import GeneStatistics
from bulkrna.findings import PermutationTest


@pytest.fixture(scope="module")
def small():
    return bulkrna.simulate(60, 120, n_studies=1)


def test_only_what_the_memo_holds_is_shared_and_nobody_can_change_it():
    held, other = np.ones(3), np.ones(3)
    with Memo(held).in_use():
        doubled = once([held], "double", lambda: 2 * held)
        assert once([held], "double", lambda: 3 * held) is doubled
        assert once([other], "double", lambda: 3 * other)[0] == 3
        assert once([doubled], "sum", doubled.sum) == once([doubled], "sum", list) == 6
        assert not doubled.flags.writeable
    assert once([held], "double", lambda: 4 * held)[0] == 4


def test_what_only_one_method_reads_is_let_go_with_all_that_came_of_it():
    memo = Memo(held := np.ones(3))
    with memo.in_use():
        public = once([held], "public", held.copy)
        private = once([held], "private", held.copy, private=True)
        derived = weakref.ref(once([private], "derived", private.copy))
        assert derived() is not None
        memo.forget_private()
        assert derived() is None
        assert once([held], "public", list) is public
        assert once([held], "private", list) == []


def test_methods_share_a_folds_statistics_and_predict_as_if_fitted_alone(small, monkeypatch):
    passes, add = [], GeneStatistics.add_logs
    monkeypatch.setattr(GeneStatistics, "add_logs", lambda self, x: (passes.append(len(x)), add(self, x)))
    methods = ["stack", "ridge", "pca_ridge", "variable_ridge"]
    result = bulkrna.evaluate(small, "age", methods=methods, folds=2, audit=False, jobs=1)
    assert passes == [len(fold.train) for fold in result.cohort.folds]
    for name in methods:
        fold, plan = result.cohort.folds[1], result.cohort
        train, test = plan.adata[fold.train].copy(), plan.adata[fold.test].copy()
        alone = bulkrna.make_method(name, "regression")
        alone.fit(train, plan.target.y[fold.train], groups=plan.donors.codes[fold.train])
        shared = result.run_of(name).scored.loc[fold.test, "prediction"]
        np.testing.assert_allclose(shared, alone.predict(test), rtol=1e-5)


class Vandal(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        X.X[:] = 1
        return self

    def predict_table(self, X):
        X.X[:] = 1
        return pd.DataFrame({"prediction": np.zeros(X.n_obs)})


def test_an_estimator_that_changes_its_input_harms_no_other(small):
    options = {"folds": 2, "audit": False}
    after = bulkrna.evaluate(small, "age", methods={"vandal": Vandal(), "ridge": None}, **options)
    alone = bulkrna.evaluate(small, "age", methods="ridge", **options)
    assert not after.failed
    pd.testing.assert_frame_equal(after.run_of("ridge").scored, alone.run_of("ridge").scored)


def test_a_cluster_gets_every_shuffles_folds_and_gives_the_same_test(small, monkeypatch):
    distributed = pytest.importorskip("distributed")
    from bulkrna.evaluation import schedule

    options = {"methods": "ridge", "folds": 2, "audit": False, "permutations": 4}
    local = bulkrna.evaluate(small, "age", **options).findings
    batches, parallel = [], schedule.Parallel
    monkeypatch.setattr(schedule, "Parallel", lambda *a, **k: (batches.append(a), parallel(*a, **k))[1])
    loopback = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as watcher,
    ):
        remote = bulkrna.evaluate(small, "age", dask=cluster.scheduler_address, **options).findings
        (executed,) = watcher.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert len(batches) == 2
    assert executed >= 2 + 4 * 2
    remote, local = (
        next(each for each in found if isinstance(each, PermutationTest)) for found in (remote, local)
    )
    np.testing.assert_allclose(remote.shuffled, local.shuffled, rtol=1e-4)


def test_a_device_that_is_not_here_is_refused_in_one_line(small, tmp_path, capsys):
    small.write_h5ad(data := tmp_path / "cohort.h5ad")
    fit = ["fit", str(data), "--target", "age", "--method", "ridge", "--out", str(tmp_path / "model")]
    assert main([*fit, "--device", "cuda:63"]) == 2
    assert main([*fit, "--device", "cpu"]) == 0
    predict = ["predict", str(tmp_path / "model"), str(data), "--out", str(tmp_path / "new.csv")]
    assert main([*predict, "--device", "tpu"]) == 2
    said = capsys.readouterr().err
    assert "not cuda:63" in said
    assert "Unknown device 'tpu'" in said


def test_folds_that_run_at_once_take_the_gpus_in_turn(monkeypatch):
    from bulkrna.networks import hardware

    monkeypatch.setattr(hardware.torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(hardware.torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(hardware, "_runs_kernels", lambda name: True)
    for name, turn, expected in [("auto", 0, 0), ("auto", 3, 1), ("cuda", 1, 1), ("cuda:0", 1, 0)]:
        with on_device(name, turn):
            assert str(hardware.best_device()) == f"cuda:{expected}"
