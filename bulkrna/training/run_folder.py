"""One folder, one run: the same settings resume it, and others are refused."""

import hashlib
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from lightning import Callback, LightningModule, Trainer
from lightning.pytorch.callbacks import ModelCheckpoint

from bulkrna.errors import InputError, some
from bulkrna.files import is_intact, write_text
from bulkrna.training.checkpoints import BEST, LAST, PREVIOUS

logger = logging.getLogger(__name__)

CONFIG = "config.yaml"
EMBEDDINGS = "embeddings.h5ad"
PLOT = "embedding.png"
SCORES = "scores.csv"

# How long, on what and how loudly a run trains may change when it resumes.
_FREE_TRAINER_OPTIONS = (
    "max_epochs max_steps max_time accelerator devices num_nodes strategy sync_batchnorm precision "
    "default_root_dir enable_progress_bar enable_model_summary log_every_n_steps profiler "
    "enable_checkpointing num_sanity_val_steps"
)
_FREE = (
    *(f"trainer.{option}" for option in _FREE_TRAINER_OPTIONS.split()),
    *("ckpt_path", "weights_only", "verbose", "wandb", "compile", "checkpoints", "export.every_n_epochs"),
)


def default_folder(config: dict[str, Any]) -> Path:
    """Name a folder after the settings, so that a repeated command resumes and a sweep's runs part."""
    digest = hashlib.sha256(
        json.dumps([_identity(config), _length(config)], sort_keys=True).encode()
    ).hexdigest()
    return Path("runs", f"{config['model']['class_path'].rpartition('.')[2].lower()}-{digest[:8]}")


def folder_of(config: Path, named: str | None) -> str | None:
    """Return the folder that a run's saved config lies in now, unless the command names another."""
    if config.name != CONFIG or not (config.parent / BEST).parent.is_dir():
        return named
    recorded = yaml.safe_load(config.read_text()).get("trainer", {}).get("default_root_dir")
    return str(config.parent) if named == recorded else named


def ended_with_best_alone(folder: Path, config: dict[str, Any]) -> bool:
    """Say whether this very run has ended, and has lost the checkpoint that it could go on from."""
    if not (folder / CONFIG).exists() or (folder / PREVIOUS).exists():
        return False
    before = yaml.safe_load((folder / CONFIG).read_text()) or {}
    is_repeat = _identity(before) == _identity(config) and _length(before) == _length(config)
    return is_repeat and not is_intact(folder / LAST) and is_intact(folder / BEST)


def checkpoint_to_resume(folder: Path, config: dict[str, Any]) -> Path | None:
    """Return the folder's latest intact checkpoint, or None if the run is yet to start.

    Raises:
        InputError: If the folder holds the results of anything but this run.
    """
    fix = "choose another --trainer.default_root_dir, or delete the folder"
    if not (folder / CONFIG).exists():
        if found := [name for name in (LAST, BEST, EMBEDDINGS, PLOT, SCORES) if (folder / name).exists()]:
            raise InputError(f"{folder} already holds {some(found)} from another run: {fix}.")
        return None
    before, now = _identity(yaml.safe_load((folder / CONFIG).read_text()) or {}), _identity(config)
    if now.get("model.network") == "paper" and "model.network" not in before:
        before = now | before  # a run from when that was the only network lacks the options that came with it
    if changed := sorted(key for key in before | now if before.get(key) != now.get(key)):
        raise InputError(f"{folder} holds a run that differs in {some(changed, 3)}: {fix}.")
    saved = [folder / name for name in (LAST, PREVIOUS) if (folder / name).exists()]
    intact = next(filter(is_intact, saved), None)
    if intact is None and is_intact(folder / BEST):
        state = f"{folder / LAST} is {'damaged' if saved else 'missing'}"
        raise InputError(
            f"{state}, so this finished run cannot go on: use {folder / BEST} as it is, or {fix}."
        )
    if saved and intact != saved[0]:
        logger.warning("%s is damaged, so training goes back to %s.", saved[0], intact or "the start")
    return intact


class ClaimFolder(Callback):
    """Write the resolved config when training starts, and withdraw it if the run fails with nothing saved."""

    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config

    def on_fit_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        """Refuse a user's callback that would write over the run's own checkpoints."""
        own = {Path(trainer.default_root_dir, name).resolve() for name in (BEST, LAST, PREVIOUS)}
        for callback in trainer.checkpoint_callbacks:
            if not isinstance(callback, ModelCheckpoint):
                continue
            names = [callback.filename, *([callback.CHECKPOINT_NAME_LAST] if callback.save_last else [])]
            if clash := own & {Path(callback.format_checkpoint_name({}, name)).resolve() for name in names}:
                raise InputError(
                    f"Your ModelCheckpoint would write {min(clash)}, which the run writes itself: "
                    "give it another dirpath."
                )

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero:
            write_text(Path(trainer.default_root_dir, CONFIG), yaml.safe_dump(self.config, sort_keys=False))

    def on_exception(self, trainer: Trainer, pl_module: LightningModule, exception: BaseException) -> None:
        if trainer.is_global_zero and not any(Path(trainer.default_root_dir, LAST.parent).glob("*.ckpt")):
            Path(trainer.default_root_dir, CONFIG).unlink(missing_ok=True)


def _length(config: dict[str, Any]) -> list[Any]:
    return [config["trainer"][key] for key in ("max_epochs", "max_steps", "max_time")]


def _identity(config: dict[str, Any]) -> dict[str, Any]:
    return dict(_settings(config, ""))


def _settings(config: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if (name := f"{prefix}{key}") in _FREE:
            continue
        if isinstance(value, dict):
            yield from _settings(value, prefix if key == "init_args" else f"{name}.")
        elif value is not None:
            yield name, value
