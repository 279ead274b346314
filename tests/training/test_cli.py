import anndata
import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from sklearn.metrics import r2_score

from bulkrna.commands import main
from bulkrna.files import sha256_of
from bulkrna.heads.tabpfn import tabpfn_head
from bulkrna.modules.base import EncoderModule
from bulkrna.modules.mgm import MaskedGeneModelling
from bulkrna.training import checkpoints, cli
from bulkrna.training.checkpoints import BEST, LAST, load_module
from tests.pretraining import ROOT, logged, saved, train, train_args


@pytest.fixture
def data(cohort, tmp_path):
    return saved(cohort, tmp_path / "cohort.h5ad")


def embeddings(folder, name="mgm"):
    return anndata.read_h5ad(folder / "embeddings.h5ad").obsm[f"X_{name}"]


@pytest.mark.parametrize("objective", ["mgm", "contrastive", "vae", "autoencoder", "invariant"])
def test_each_config_learns_and_exports_what_its_checkpoint_computes(objective, cohort, data, tmp_path):
    assert train(data, tmp_path, "--model.learning_rate=0.01", objective=objective, epochs=6) == 0
    losses = logged(tmp_path)["val_loss"].dropna()
    assert losses.iloc[-1] < losses.iloc[0]
    exported, module = anndata.read_h5ad(tmp_path / "embeddings.h5ad"), load_module(tmp_path / BEST)
    pd.testing.assert_frame_equal(exported.obs.drop(columns="pretraining_part"), cohort.obs)
    expected = module.embed_array(module.normaliser.transform(cohort))
    np.testing.assert_allclose(exported.obsm[f"X_{objective}"], expected, atol=1e-5)
    assert not (tmp_path / "wandb").exists()


def test_tabpfn_is_scored_on_held_out_donors_and_its_weights_are_named(data, tmp_path):
    assert train(data, tmp_path, "--data.target=age", "--export.every_n_epochs=2") == 0
    exported = anndata.read_h5ad(tmp_path / "embeddings.h5ad")
    held = (exported.obs["pretraining_part"] == "held_out").to_numpy()
    z, age = exported.obsm["X_mgm"], exported.obs["age"]
    expected = r2_score(
        age[held], tabpfn_head("regression", "bundled").fit(z[~held], age[~held]).predict(z[held])
    )
    scores = pd.read_csv(tmp_path / "scores.csv").iloc[0]
    assert (scores["r2"], scores["weights"]) == (pytest.approx(expected), "bundled")
    assert logged(tmp_path)["tabpfn_bundled/r2"].count() == 1


def test_held_out_values_change_nothing_that_is_trained(cohort, data, tmp_path):
    options = ("--data.target=diagnosis", "--export.enabled=false")
    first = cli.train(train_args(data, tmp_path / "a", *options))
    cohort.X[first.datamodule.rows("held_out"), ::2] *= 50
    second = cli.train(train_args(saved(cohort, data), tmp_path / "b", *options))
    torch.testing.assert_close(first.model.state_dict(), second.model.state_dict(), rtol=0, atol=0)


def test_gradients_can_be_clipped_in_mixed_precision(data, tmp_path):
    options = (
        "--trainer.precision=bf16-mixed",
        "--trainer.gradient_clip_val=1e-12",
        "--model.weight_decay=0",
    )
    assert train(data, tmp_path, *options, "--export.enabled=false") == 0
    first, second = logged(tmp_path)["val_loss"].dropna()
    assert second == pytest.approx(first, abs=1e-3)


def test_stops_early_and_exports_the_best_epoch(data, tmp_path):
    options = ("--model.network=paper", "--model.learning_rate=0.1", "--stopping.patience=2")
    assert train(data, tmp_path / "long", *options, epochs=99) == 0
    losses = logged(tmp_path / "long")["val_loss"].dropna().to_numpy()
    assert len(losses) == losses.argmin() + 3 < 99
    assert train(data, tmp_path / "short", *options, epochs=losses.argmin() + 1) == 0
    np.testing.assert_array_equal(embeddings(tmp_path / "long"), embeddings(tmp_path / "short"))

    digest = sha256_of(tmp_path / "long" / BEST)
    assert train(data, tmp_path / "long", *options, epochs=99) == 0
    assert logged(tmp_path / "long")["val_loss"].count() == len(losses)
    assert sha256_of(tmp_path / "long" / BEST) == digest


def watch_steps(monkeypatch, crash_at=None):
    steps, step = [], EncoderModule.training_step

    def watched(self, batch, index):
        if self.global_step == crash_at:
            raise MemoryError
        steps.append(batch.row_n.tolist())
        return step(self, batch, index)

    monkeypatch.setattr(MaskedGeneModelling, "training_step", watched)
    return steps


@pytest.mark.parametrize("within_epoch", [False, True])
def test_an_interrupted_run_resumes_where_it_was_saved(data, tmp_path, monkeypatch, within_epoch):
    monkeypatch.setattr(checkpoints, "_STEPS_BETWEEN_LOOKS", 1 if within_epoch else 1000)
    unbroken = watch_steps(monkeypatch)
    train(data, tmp_path / "whole", epochs=3)
    per_epoch = len(unbroken) // 3
    watch_steps(monkeypatch, crash_at=per_epoch + 2)
    with pytest.raises(MemoryError):
        train(data, tmp_path / "broken", "--checkpoints.every_seconds=0", epochs=3)
    resumed = watch_steps(monkeypatch)
    assert train(data, tmp_path / "broken", epochs=3) == 0
    assert resumed == unbroken[per_epoch + 2 * within_epoch :]
    np.testing.assert_array_equal(embeddings(tmp_path / "broken"), embeddings(tmp_path / "whole"))


def test_another_run_is_refused_and_the_folder_is_left_as_it_was(cohort, data, tmp_path, capsys):
    run = tmp_path / "run"
    train(data, run)
    before = {path: sha256_of(path) for path in run.rglob("*") if path.is_file()}
    assert train(data, run, "--model.mask_share=0.3") == 2
    assert "differs in 'model.mask_share'" in capsys.readouterr().err
    cohort.X[-2, 3] += 1
    assert train(saved(cohort, data), run, epochs=3) == 2
    assert "trained on other samples or values" in capsys.readouterr().err
    assert {path: sha256_of(path) for path in run.rglob("*") if path.is_file()} == before
    (run / "config.yaml").unlink()
    assert train(data, run) == 2
    assert "from another run" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--data.target=agee", "No column 'agee'"),
        ("--data.target=donor", "classes"),
        ("--model.learning_rate=-1", "learning_rate > 0"),
        ("--data.path=null", "pass --data.path FILE"),
        ("--data.batch_size=1", "batch_size of 2 or more"),
        ("--model.dropout=2", "dropout must be at least 0 and below 1"),
        ("--model.depth=2", "depth"),
        ("--ckpt_path=last", "no checkpoint to resume"),
    ],
)
def test_bad_input_gives_one_line_and_claims_no_folder(data, tmp_path, capsys, option, message):
    assert train(data, tmp_path / "run", option) == 2
    (line,) = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Samples:")]
    assert message in line
    assert not (tmp_path / "run" / "config.yaml").exists()


def test_each_point_of_the_sweep_is_a_valid_command_with_its_own_folder(data, tmp_path, monkeypatch):
    sweep = yaml.safe_load((ROOT / "configs/sweep.yaml").read_text())
    fixed = [part for part in sweep["command"] if "$" not in part and part != "--wandb"]
    fixed = [str(ROOT / part) if part.startswith("configs/") else part for part in fixed]
    monkeypatch.chdir(tmp_path)
    for end, index in (("min", 0), ("max", -1)):
        point = {
            name: space[end] if end in space else space.get("values", [space.get("value")])[index]
            for name, space in sweep["parameters"].items()
        }
        point |= {"data.path": data, "trainer.max_epochs": 1, "model.hidden": [8], "export.enabled": "false"}
        assert main(["train", *fixed, *(f"--{name}={value}" for name, value in point.items())]) == 0
    runs = list((tmp_path / "runs").iterdir())
    assert len(runs) == 2
    assert all(sweep["metric"]["name"] in logged(run) and (run / LAST).exists() for run in runs)


def test_the_option_that_a_message_asks_for_works(cohort, tmp_path, capsys):
    cohort.to_df().T.to_csv(tmp_path / "counts.csv")
    assert train(tmp_path / "counts.csv", tmp_path / "run", "--data.target", "age") == 2
    assert "for --target: the data has no sample sheet; pass --samples" in capsys.readouterr().err
    cohort.obs.to_csv(sheet := tmp_path / "sheet.csv")
    advised = ("--target=age", "--samples", sheet, "--export.enabled=false")
    assert train(tmp_path / "counts.csv", tmp_path / "run", *advised) == 0
