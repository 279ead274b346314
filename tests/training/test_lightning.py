"""What a user of Lightning takes for granted."""

import sys

import anndata
import numpy as np
import pytest
import torch
from lightning import LightningModule, Trainer
from torch.utils.data import DataLoader, TensorDataset

from bulkrna.commands import main
from bulkrna.encoders import load_encoder
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.modules.contrastive import Contrastive
from bulkrna.modules.mgm import MaskedGeneModelling
from bulkrna.training import cli
from bulkrna.training.checkpoints import BEST, LAST, load_module
from bulkrna.training.data import AnnDataModule
from tests.pretraining import ROOT, TINY, logged, saved, train, train_args

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
NO_EXPORT = "--export.enabled=false"


@pytest.fixture
def data(cohort, tmp_path):
    return saved(cohort, tmp_path / "cohort.h5ad")


def trainer():
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": False}
    return Trainer(accelerator="cpu", max_epochs=2, logger=False, **quiet)


def test_the_data_module_works_alone_and_under_a_plain_module(cohort):
    class Plain(LightningModule):
        def __init__(self):
            super().__init__()
            self.level = torch.nn.Parameter(torch.ones(30))

        def training_step(self, batch):
            return (batch.x_ng - self.level).square().mean(dim=0).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.3)

    data = AnnDataModule(cohort, n_genes=30, batch_size=16)
    data.setup("fit")
    loader = data.train_dataloader()
    (x, rows), (_, next_rows) = next(iter(loader)), next(iter(loader))
    expected = Normaliser(n_genes=30).fit(cohort[data.rows("train")]).transform(cohort)
    np.testing.assert_allclose(x, expected[rows], atol=1e-5)
    assert rows.tolist() != next_rows.tolist()
    trainer().fit(plain := Plain(), datamodule=AnnDataModule(cohort, n_genes=30, batch_size=16))
    assert plain.level.abs().mean() < 0.3  # the genes' mean is 0


@pytest.mark.parametrize("objective", [MaskedGeneModelling, Contrastive])
def test_a_module_trains_on_a_users_loader_predicts_and_reloads(objective, cohort, tmp_path):
    x = torch.from_numpy(Normaliser().fit_transform(cohort))
    module, fitter = objective(**TINY), trainer()
    fitter.fit(module, DataLoader(TensorDataset(x, x[:, 0]), 16, shuffle=True), DataLoader(x, 16))
    z = torch.cat(fitter.predict(module, DataLoader(x.double(), 16)))
    assert module.encoder.residual[-1].weight.any()
    torch.testing.assert_close(z, module.eval()(x))
    fitter.save_checkpoint(path := tmp_path / "own.ckpt")
    torch.testing.assert_close(objective.load_from_checkpoint(path).eval()(x), z)
    with pytest.raises(InputError, match="names no genes"):
        load_encoder(path)


def test_predict_serves_any_cohort_in_order_with_the_checkpoints_genes(cohort, data, tmp_path):
    assert train(data, tmp_path) == 0
    expected = anndata.read_h5ad(tmp_path / "embeddings.h5ad").obsm["X_mgm"]
    for rows in ([5], list(range(89, 20, -1))):
        new = AnnDataModule(cohort[rows, ::-1].copy(), batch_size=16)
        z = trainer().predict(MaskedGeneModelling(**TINY), datamodule=new, ckpt_path=tmp_path / BEST)
        np.testing.assert_allclose(torch.cat(z), expected[rows], atol=1e-4)


def test_optimiser_scheduler_model_checkpoint_and_validate(data, tmp_path):
    options = (
        *(
            "--optimizer=SGD",
            "--optimizer.lr=0.5",
            "--lr_scheduler=ExponentialLR",
            "--lr_scheduler.gamma=0.1",
        ),
        *(
            "--trainer.callbacks+=ModelCheckpoint",
            f"--trainer.callbacks.dirpath={tmp_path / 'mine'}",
            NO_EXPORT,
        ),
    )
    args = train_args(data, tmp_path, *options, objective="contrastive")
    (optimiser,) = cli.train(args).trainer.optimizers
    assert (type(optimiser), optimiser.param_groups[0]["lr"]) == (torch.optim.SGD, pytest.approx(0.005))
    assert load_module(next((tmp_path / "mine").iterdir())).name == "contrastive"
    validated = cli.train(["validate", "--config", str(tmp_path / "config.yaml")]).trainer.callback_metrics
    assert validated["val_loss"] == pytest.approx(logged(tmp_path)["best_val_loss"].max())


def test_a_checkpoints_settings_do_not_override_the_command_line(data, tmp_path):
    assert train(data, tmp_path / "a", NO_EXPORT, epochs=1) == 0
    options = (NO_EXPORT, f"--ckpt_path={tmp_path / 'a' / LAST}", "--model.mask_share=0.3")
    assert cli.train(train_args(data, tmp_path / "b", *options)).model.mask_share == 0.3


@pytest.mark.parametrize("objective", ["contrastive", "vae", "invariant", "paper/mgm", "bulkformer"])
def test_true_bfloat16_trains_and_exports_what_its_checkpoint_computes(objective, cohort, tmp_path):
    data = saved(cohort := cohort[:30, :20].copy(), tmp_path / "small.h5ad")
    args = [
        arg
        for arg in train_args(data, tmp_path, objective=objective, epochs=1)
        if "hidden=[" not in arg or objective != "bulkformer"
    ]
    assert main(["train", *args, "--trainer.precision=bf16-true"]) == 0
    module = load_module(tmp_path / BEST)
    exported = anndata.read_h5ad(tmp_path / "embeddings.h5ad").obsm[f"X_{module.name}"]
    np.testing.assert_allclose(exported, module.embed_array(module.normaliser.transform(cohort)), atol=1e-4)


def test_embed_imports_an_outside_objective_only_when_told_to(data, tmp_path, monkeypatch, capsys):
    source = (
        "from bulkrna.modules.mgm import MaskedGeneModelling\nclass Mine(MaskedGeneModelling): name = 'mine'"
    )
    (tmp_path / "my_objective.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    assert train(data, tmp_path / "run", "--model=my_objective.Mine", NO_EXPORT, epochs=1) == 0
    del sys.modules["my_objective"]
    embed = ["embed", str(tmp_path / "run"), str(data), "--out", str(tmp_path / "e.h5ad")]
    assert main(embed) == 2
    assert "--import my_objective" in capsys.readouterr().err
    assert main([*embed, "--import", "my_objective"]) == 0
    assert anndata.read_h5ad(tmp_path / "e.h5ad").obsm["X_mine"].shape == (90, 8)


def test_a_slurm_job_of_several_tasks_trains_on_one_device_and_says_what_several_need(
    data, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("SLURM_NTASKS", "8")
    monkeypatch.setenv("SLURM_JOB_NAME", "pretrain")
    assert train(data, tmp_path / "a", NO_EXPORT, epochs=1) == 0
    assert train(data, tmp_path / "b", "--config", ROOT / "configs/ddp.yaml") == 2
    assert "--ntasks-per-node=8" in capsys.readouterr().err
