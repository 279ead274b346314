import os
import socket
import subprocess
import sys
from pathlib import Path

import anndata
import numpy as np
import pytest
import torch

from bulkrna.cohort.simulation import simulate
from bulkrna.training.checkpoints import BEST, load_module
from tests.pretraining import ROOT, logged, saved, train_args
from tests.training.two_processes import losses_and_gradients


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The results of two real processes, started with torchrun."""
    folder = tmp_path_factory.mktemp("ddp")
    data = saved(simulate(91, 60), folder / "odd.h5ad")
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    overlay = ("--config", ROOT / "configs/ddp.yaml", "--trainer.devices=2", "--data.stream=true")
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"),
        *("--master-addr=127.0.0.1", f"--master-port={port}", Path(__file__).with_name("two_processes.py")),
        *(folder, "train", *train_args(data, folder / "run", *overlay, objective="contrastive")),
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return folder


def test_two_processes_compute_the_losses_and_gradients_of_one(folder):
    alone = losses_and_gradients(devices=1)
    for rank in range(2):
        torch.testing.assert_close(torch.load(folder / f"rank{rank}.pt"), alone, rtol=1e-3, atol=1e-5)


def test_the_export_holds_each_of_an_odd_number_of_samples_once_and_in_order(folder):
    cohort, exported = (anndata.read_h5ad(folder / name) for name in ("odd.h5ad", "run/embeddings.h5ad"))
    module = load_module(folder / "run" / BEST)
    assert list(exported.obs_names) == list(cohort.obs_names)
    expected = module.embed_array(module.normaliser.transform(cohort))
    np.testing.assert_allclose(exported.obsm["X_contrastive"], expected, atol=1e-5)
    # About 82 training rows in global batches of 2 x 16 are three steps an epoch; one process takes six.
    assert logged(folder / "run")["step"].max() == 2 * 3
