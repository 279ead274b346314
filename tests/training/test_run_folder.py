import errno
from pathlib import Path

import pytest
import torch
import yaml
from lightning.pytorch.plugins import TorchCheckpointIO

from bulkrna.commands import main
from bulkrna.errors import InputError
from bulkrna.files import locked
from bulkrna.modules.mgm import MaskedGeneModelling
from bulkrna.training.checkpoints import BEST, LAST, PREVIOUS, load_module
from tests.pretraining import logged, saved, train

QUICK = ("--export.enabled=false", "--checkpoints.every_seconds=0")


@pytest.fixture
def data(cohort, tmp_path):
    return saved(cohort, tmp_path / "cohort.h5ad")


def truncate(path):
    path.write_bytes(path.read_bytes()[:2000])


def test_a_folder_that_another_run_holds_is_refused(data, tmp_path, capsys):
    with locked(tmp_path / "run"):
        assert train(data, tmp_path / "run") == 2
    assert "Another run is writing" in capsys.readouterr().err
    assert not (tmp_path / "run/config.yaml").exists()


def test_a_full_disk_and_truncated_checkpoints_are_named_and_the_run_recovers(
    data, tmp_path, monkeypatch, capsys
):
    assert train(data, tmp_path / "whole", *QUICK, epochs=4) == 0
    expected, run = load_module(tmp_path / "whole" / BEST).state_dict(), tmp_path / "run"
    save = TorchCheckpointIO.save_checkpoint

    def fill_up_in_the_third_epoch(self, checkpoint, path, **options):
        save(self, checkpoint, path, **options)
        if checkpoint["epoch"] == 2:
            truncate(Path(path))
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(TorchCheckpointIO, "save_checkpoint", fill_up_in_the_third_epoch)
        assert train(data, run, *QUICK, epochs=4) == 2
    assert f"Cannot write {run / LAST}: No space" in capsys.readouterr().err

    assert main(["embed", str(run), str(data), "--out", str(tmp_path / "z.h5ad")]) == 2
    assert "is unfinished" in capsys.readouterr().err

    truncate(run / LAST)
    assert train(data, run, *QUICK, epochs=4) == 0
    assert f"{run / LAST} is damaged, so training goes back to {run / PREVIOUS}" in capsys.readouterr().err

    truncate(run / BEST)
    with pytest.raises(InputError, match=r"best\.ckpt is missing, damaged .* repeat the training command"):
        load_module(run / BEST)
    assert train(data, run, *QUICK, epochs=4) == 0
    torch.testing.assert_close(load_module(run / BEST).state_dict(), expected, rtol=0, atol=0)

    truncate(run / LAST)
    best = (run / BEST).read_bytes()
    assert train(data, run, *QUICK, epochs=4) == 0
    assert "This run has finished" in capsys.readouterr().err
    assert (run / BEST).read_bytes() == best
    assert train(data, run, *QUICK, epochs=5) == 2
    assert f"use {run / BEST} as it is" in capsys.readouterr().err


def test_a_run_from_before_the_choice_of_network_resumes_given_that_one_setting(data, tmp_path):
    assert train(data, tmp_path, *QUICK, "--model.network=paper", objective="contrastive", epochs=1) == 0
    config = yaml.safe_load((tmp_path / "config.yaml").read_text())
    for option in ("network", "neighbours"):
        del config["model"]["init_args"][option]
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    again = ["train", "fit", "--config", str(tmp_path / "config.yaml"), "--trainer.max_epochs=2"]
    assert main(again) == 2
    assert main([*again, "--model.network=paper"]) == 0
    assert logged(tmp_path)["train_loss"].count() == 2


@pytest.mark.parametrize("clash", ["filename=best", "save_last=true"])
def test_a_callback_may_not_replace_the_runs_checkpoints(data, tmp_path, capsys, clash):
    options = (f"--trainer.callbacks.{option}" for option in (f"dirpath={tmp_path / 'checkpoints'}", clash))
    assert train(data, tmp_path, *QUICK, "--trainer.callbacks+=ModelCheckpoint", *options) == 2
    assert "give it another dirpath" in capsys.readouterr().err
    assert not list(tmp_path.rglob("*.ckpt"))


def test_validate_reads_the_checkpoint_beside_a_moved_config(data, tmp_path, capsys):
    assert train(data, tmp_path / "old", *QUICK, epochs=1) == 0
    moved = (tmp_path / "old").rename(tmp_path / "moved")
    validate = ["train", "validate", "--config", str(moved / "config.yaml")]
    assert main(validate) == 0
    assert f"Validating {moved / BEST}" in capsys.readouterr().err
    assert main([*validate, f"--trainer.default_root_dir={tmp_path / 'other'}"]) == 2


def test_load_from_checkpoint_refuses_altered_bytes(data, tmp_path):
    assert train(data, tmp_path, *QUICK, epochs=1) == 0
    with (tmp_path / BEST).open("rb") as file:
        module = MaskedGeneModelling.load_from_checkpoint(file)
    weights = max(module.state_dict().values(), key=torch.numel).numpy().tobytes(order="A")
    (tmp_path / BEST).write_bytes((tmp_path / BEST).read_bytes().replace(weights, weights[::-1]))
    with pytest.raises(InputError, match="damaged"):
        MaskedGeneModelling.load_from_checkpoint(tmp_path / BEST)


def test_a_module_without_a_network_says_so():
    with pytest.raises(InputError, match="no network yet"):
        MaskedGeneModelling()(torch.zeros(2, 5))
