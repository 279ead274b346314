import pandas as pd
import pytest

from bulkrna.commands import main
from bulkrna.errors import UnavailableError
from bulkrna.evaluation.cluster import dask_cluster
from bulkrna.paper.run import run_experiments

distributed = pytest.importorskip("distributed")

# TCP, so that every task is serialised as it would be for another machine.
LOOPBACK = {"protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}


def test_a_dask_cluster_runs_the_folds_and_gives_the_same_predictions(cohort, tmp_path):
    cohort.write_h5ad(tmp_path / "cohort.h5ad")
    (tmp_path / "config.yaml").write_text("experiments: [{name: a, methods: [ridge, ridge_by_tissue]}]")
    command = ["evaluate", f"{tmp_path}/cohort.h5ad", "--config", f"{tmp_path}/config.yaml", "--no-audit"]
    command += [
        "--target",
        "age",
        "--min-subgroup",
        "9",
        "--protocols",
        "grouped",
        "--out",
        f"{tmp_path}/out",
    ]
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **LOOPBACK) as cluster,
        distributed.Client(cluster, set_as_default=False) as watcher,
    ):
        assert main([*command, "--dask", cluster.scheduler_address]) == 0
        (executed,) = watcher.run(lambda dask_worker: dask_worker.state.executed_count).values()
    assert executed >= 10
    experiments = [{"name": "a", "methods": ["ridge", "ridge_by_tissue"]}]
    local = run_experiments(cohort, "age", experiments, protocols="grouped", min_subgroup=9, audit=False).main
    remote = pd.read_csv(tmp_path / "out/grouped/predictions.csv")
    assert remote["prediction"].to_numpy() == pytest.approx(
        local.predictions["prediction"].to_numpy(), rel=1e-4
    )


def test_work_that_the_cluster_drops_ends_in_one_line():
    with (
        distributed.LocalCluster(n_workers=1, processes=False, **LOOPBACK) as cluster,
        pytest.raises(UnavailableError, match="stopped before the work was done"),
        dask_cluster(cluster.scheduler_address),
    ):
        waiting = distributed.default_client().submit(abs, 1, resources={"absent": 1})
        cluster.close()
        waiting.result(60)
