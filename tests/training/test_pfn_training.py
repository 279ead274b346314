import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import bulkrna
from bulkrna.errors import InputError
from bulkrna.heads.tabflex import TabFlexClassifier
from bulkrna.heads.tabpfn import TabPFNHeadClassifier, TabPFNHeadRegressor
from bulkrna.training import cli
from bulkrna.training.checkpoints import BEST, load_module
from bulkrna.weights import BUNDLED, read_weights, resolve_weights
from tests.pretraining import ROOT, logged, saved, train

HOME = "bulkrna.training.pfn_weights"


def pfn_args(folder, *extra, configs=("pfn",), steps=4):
    return [
        "fit",
        *(f"--config={ROOT}/configs/{name}.yaml" for name in configs),
        *("--data.prior.rows=[30,40]", "--data.prior.columns=[1,8]", "--data.prior.cells=4000"),
        *("--data.epoch_batches=4", "--data.validation_batches=2", "--trainer.accumulate_grad_batches=2"),
        *(
            f"--trainer.default_root_dir={folder}",
            f"--trainer.max_steps={steps}",
            "--trainer.accelerator=cpu",
        ),
        *extra,
    ]


def exported(folder, name="regressor"):
    return read_weights(folder / "weights" / f"{name}.safetensors")


@pytest.mark.parametrize(
    ("configs", "name", "head"),
    [
        (["pfn"], "regressor", TabPFNHeadRegressor),
        (["pfn", "pfn_classifier"], "classifier", TabPFNHeadClassifier),
        (["tabflex"], "tabflex", TabFlexClassifier),
    ],
)
def test_each_config_exports_weights_like_the_shipped_ones_that_predict(configs, name, head, tmp_path):
    cli.train(pfn_args(tmp_path, configs=configs, steps=2))
    ours, shipped = exported(tmp_path, name), read_weights(BUNDLED / f"{name}.safetensors")
    assert ours | {"state_dict": None} == shipped | {"state_dict": None}
    x = np.random.default_rng(0).normal(size=(60, 2))
    y = x[:, 0] if name == "regressor" else x[:, 0] > 0
    fitted = head(str(tmp_path / "weights" / f"{name}.safetensors")).fit(x[:40], y[:40])
    assert fitted.score(x[40:], y[40:]) > 0.6
    assert fitted.weights_.name.startswith("own ")


def test_training_lowers_the_validation_loss(tmp_path):
    quick = ("--model.warmup_steps=1", "--model.network.layers=1", "--data.validation_batches=4")
    cli.train(pfn_args(tmp_path, *quick, steps=16))
    losses = logged(tmp_path)["val_loss"].dropna()
    assert losses.iloc[-1] < losses.iloc[0]


def test_the_last_weights_are_validated_even_within_an_epoch(tmp_path):
    cli.train(pfn_args(tmp_path, steps=3))
    assert logged(tmp_path)["val_loss"].count() == 2


def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path):
    last = ("--model.cooldown=0.1", "--stopping.monitor=none", "--model.network.layers=1")
    cli.train(pfn_args(tmp_path / "whole", *last, steps=6))
    cli.train(pfn_args(tmp_path / "parts", *last, "--trainer.max_epochs=1", steps=6))
    early = exported(tmp_path / "parts")["state_dict"]
    cli.train(pfn_args(tmp_path / "parts", *last, steps=6))
    whole, parts = (exported(tmp_path / name)["state_dict"] for name in ("whole", "parts"))
    torch.testing.assert_close(parts, whole, rtol=0, atol=0)
    assert not torch.equal(early["x_embed.weight"], whole["x_embed.weight"])


def test_two_processes_draw_different_tasks_and_agree_on_the_weights(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    command = [
        *(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"),
        *(f"--master-port={port}", Path(__file__).with_name("pfn_processes.py")),
        *pfn_args(tmp_path, "--trainer.devices=2", configs=("pfn", "pfn_classifier", "ddp"), steps=3),
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=os.environ | loopback, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in range(2))
    assert (first["batches"], second["batches"]) == ([12, 14], [13, 15])
    torch.testing.assert_close(first["weights"], second["weights"], rtol=0, atol=0)
    written = exported(tmp_path, "classifier")["state_dict"]["x_embed.weight"]
    assert torch.equal(written, second["weights"]["network.model.x_embed.weight"])


def test_pretraining_continues_from_the_bundled_weights_on_a_users_corpus(cohort, tmp_path):
    corpus = f"--data.source.path={saved(cohort, tmp_path / 'cohort.h5ad')}"
    run = cli.train(pfn_args(tmp_path, corpus, configs=("pfn", "pfn_continue"), steps=2))
    assert run.datamodule.source.most_rows == cohort.n_obs
    ours, shipped = (
        exported(tmp_path)["state_dict"],
        read_weights(BUNDLED / "regressor.safetensors")["state_dict"],
    )
    torch.testing.assert_close(ours, shipped, rtol=0, atol=2e-3)
    assert not torch.equal(ours["x_embed.weight"], shipped["x_embed.weight"])


def test_continuing_with_another_size_is_refused(tmp_path):
    start = "--trainer.callbacks+=bulkrna.training.pfn_weights.StartFrom"
    with pytest.raises(InputError, match="another size"):
        cli.train(pfn_args(tmp_path, start, "--model.network.layers=1"))


def test_a_vae_supplies_rows_with_the_corpus_correlations(cohort, tmp_path):
    options = (
        "--export.enabled=false",
        "--model.learning_rate=0.01",
        "--model.beta=1",
        "--stopping.patience=null",
    )
    assert train(saved(cohort, tmp_path / "cohort.h5ad"), tmp_path, *options, objective="vae", epochs=25) == 0
    source = ("--data.source=bulkrna.training.pfn_sources.VAERows", f"--data.source.path={tmp_path / BEST}")
    run = cli.train(pfn_args(tmp_path / "flex", *source, configs=("tabflex", "pfn_continue"), steps=1))
    rows = run.datamodule.source.x_ng
    real = load_module(tmp_path / BEST).normaliser.transform(cohort)
    pairs = np.triu_indices(real.shape[1], 1)
    assert np.corrcoef(np.corrcoef(rows.T)[pairs], np.corrcoef(real.T)[pairs])[0, 1] > 0.3


def test_continued_weights_record_whom_they_saw_and_their_scores_say_so(cohort, tmp_path):
    start = "bundled"
    for name, rows in {"first": slice(0, 45), "second": slice(15, 60)}.items():
        corpus = saved(cohort[rows].copy(), tmp_path / f"{name}.h5ad")
        callbacks = [
            {"class_path": f"{HOME}.StartFrom", "init_args": {"path": start}},
            f"{HOME}.ExportWeights",
        ]
        options = (f"--data.source.path={corpus}", f"--trainer.callbacks={json.dumps(callbacks)}")
        cli.train(pfn_args(tmp_path / name, *options, configs=("pfn", "pfn_continue"), steps=1))
        start = str(tmp_path / name / "weights")
    assert resolve_weights(start).provenance().seen_samples(cohort).tolist() == [True] * 60 + [False] * 30
    result = bulkrna.evaluate(
        cohort, "age", methods="pca_tabpfn,ridge", weights=start, folds=2, audit=False, report=False
    )
    donors = cohort.obs["donor"][:60].nunique()
    assert {run.name: run.note for run in result.runs} == {
        "pca_tabpfn": f"weights saw {donors} of 60 donors",
        "ridge": "",
    }
    assert "has seen 60 of these 90 samples" in str(result)


def test_a_corpus_that_is_too_small_is_refused_in_one_line(cohort, tmp_path):
    corpus = f"--data.source.path={saved(cohort[:20].copy(), tmp_path / 'few.h5ad')}"
    with pytest.raises(InputError, match=r"^20 samples are too few"):
        cli.train(pfn_args(tmp_path, corpus, configs=("pfn", "pfn_continue")))
