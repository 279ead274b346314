import socket
import struct

import pandas as pd
import pytest
import wandb

from tests.pretraining import logged, saved, train
from tests.wandb_files import read_run


def test_wandb_gets_losses_scores_plot_and_config_but_no_names_or_values(cohort, tmp_path, monkeypatch):
    for name in ("CONFIG", "CACHE", "DATA"):
        monkeypatch.setenv(f"WANDB_{name}_DIR", str(tmp_path / "home"))
    monkeypatch.setattr(socket, "gethostname", lambda: "ward-7-workstation")
    cohort.X[0, 0] = 7654321
    data = saved(cohort, tmp_path / "sim_sample_00000_and_others.h5ad")
    try:
        assert train(data, tmp_path, "--wandb", "--data.target=diagnosis", "--export.every_n_epochs=2") == 0
    finally:
        wandb.teardown()
    run = read_run(tmp_path)
    history, local = pd.DataFrame(run.history), logged(tmp_path)
    for key in ("train_loss", "val_loss", "val_r2", "tabpfn_bundled/auroc", "tabpfn_bundled/final_auroc"):
        assert history[key].dropna().tolist() == pytest.approx(local[key].dropna().tolist())
    assert run.config["model"]["init_args"]["width"] == 8
    assert run.config["data"]["init_args"]["target"] == "diagnosis"
    assert [path.suffix for path in run.files] == [".png"]
    assert b"ward-7" not in run.outgoing
    for private in (b"sim_sample", b"sim_donor", b"SIM000", b"7654321,", struct.pack("<f", 7654321)):
        assert private not in run.outgoing
