"""Writing a run's checkpoints, and reading an encoder back without running the file's code."""

import importlib.util
import inspect
import sys
import time
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from bulkrna.errors import InputError, some
from bulkrna.modules.base import CHECKPOINT_KEY, FORMAT_VERSION, EncoderModule, seeded

LAST = Path("checkpoints/last.ckpt")
BEST = Path("checkpoints/best.ckpt")
# Agreeing on the time makes the processes wait for each other, so it is not done every step.
_STEPS_BETWEEN_LOOKS = 20


class SaveCheckpoints(Callback):
    """Keep checkpoints/last.ckpt to resume from, and end with the best weights in checkpoints/best.ckpt.

    Args:
        every_seconds: Save at the end of an epoch once this long has passed, or within an epoch after
            twice as long.
    """

    def __init__(self, every_seconds: float = 60) -> None:
        self.every_seconds = every_seconds
        self._saved_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:  # type: ignore[override]
        if trainer.global_step % _STEPS_BETWEEN_LOOKS == 0 and not trainer.is_last_batch:
            self._save_after(2 * self.every_seconds, trainer)

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_after(self.every_seconds, trainer)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._save_after(0, trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        trainer.save_checkpoint(trainer.default_root_dir / BEST, weights_only=True)

    def _save_after(self, seconds: float, trainer: Trainer) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self._saved_at >= seconds):
            trainer.save_checkpoint(trainer.default_root_dir / LAST, weights_only=False)
            self._saved_at = time.monotonic()


def read_checkpoint(path: str | Path) -> dict[str, Any]:
    """Read an encoder's checkpoint as tensors and plain values.

    Raises:
        InputError: If the file is damaged, holds code, is not an encoder's, or is of a newer format.
    """
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True, mmap=True)
    except (UnpicklingError, RuntimeError, EOFError) as error:
        raise InputError(
            f"{path} is damaged or is not a checkpoint of plain tensors: give {BEST}."
        ) from error
    if not isinstance(checkpoint, dict) or CHECKPOINT_KEY not in checkpoint:
        raise InputError(f"{path} is not an encoder's checkpoint: give {BEST} from `bulkrna train`.")
    if (version := checkpoint[CHECKPOINT_KEY]["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than {FORMAT_VERSION}: upgrade bulkrna.")
    return checkpoint


def load_module(path: str | Path, **options: Any) -> EncoderModule:
    """Return a checkpoint's module, with its normaliser and provenance, in evaluation mode.

    Args:
        path: A checkpoint from `bulkrna train`.
        options: Constructor arguments to change, such as the VAE's `sampling_seed`.
    """
    checkpoint = read_checkpoint(path)
    module_class = _module_class(checkpoint[CHECKPOINT_KEY]["class_path"], path)
    if unknown := options.keys() - inspect.signature(module_class).parameters.keys():
        raise InputError(f"{some(sorted(unknown))} does not apply to a {module_class.name} encoder: drop it.")
    with seeded(0):
        module = module_class(**checkpoint["hyper_parameters"] | options)
        module.on_load_checkpoint(checkpoint)
    module.load_state_dict(checkpoint["state_dict"])
    return module.eval()


def _module_class(class_path: str, path: str | Path) -> type[EncoderModule]:
    home, _, name = class_path.rpartition(".")
    # Importing runs code, so a file may only name what is ours or what the user has imported.
    if home.startswith("bulkrna.modules.") and importlib.util.find_spec(home):
        importlib.import_module(home)
    found = getattr(sys.modules.get(home), "__dict__", {}).get(name)
    if not (isinstance(found, type) and issubclass(found, EncoderModule)):
        raise InputError(
            f"{path} was trained with {class_path!r}, which is not loaded: import it first, or put its file "
            "in bulkrna/modules/ before training."
        )
    return found
