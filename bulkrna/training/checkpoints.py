"""Writing a run's checkpoints, and reading an encoder back without running the file's code."""

import importlib.util
import inspect
import io
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning import Callback, LightningModule, Trainer

from bulkrna.errors import InputError, some
from bulkrna.files import atomic_path, is_intact, sha256_of
from bulkrna.modules.base import CHECKPOINT_KEY, FORMAT_VERSION, EncoderModule
from bulkrna.modules.fine_tuning import FineTuning
from bulkrna.networks.hardware import seeded
from bulkrna.weights import Weights

LAST = Path("checkpoints/last.ckpt")
PREVIOUS = Path("checkpoints/previous.ckpt")
BEST = Path("checkpoints/best.ckpt")
# Agreeing on the time makes the processes wait for each other, so it is not done every step.
_STEPS_BETWEEN_LOOKS = 20


class SaveCheckpoints(Callback):
    """Keep checkpoints/last.ckpt to resume from, and end with the best weights in checkpoints/best.ckpt.

    Until the end, the checkpoint before the last is kept too, in case the last is damaged.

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
        best = trainer.default_root_dir / BEST
        # Repeating a finished run must not change the hash that earlier scores carry.
        is_saved = (
            trainer.is_global_zero
            and is_intact(best)
            and torch.load(best, "cpu", weights_only=True, mmap=True)["global_step"] == trainer.global_step
        )
        if not trainer.strategy.broadcast(is_saved):
            with _replacing(best, trainer) as scratch:
                trainer.save_checkpoint(scratch, weights_only=True)
        if trainer.is_global_zero:
            (trainer.default_root_dir / PREVIOUS).unlink(missing_ok=True)

    def _save_after(self, seconds: float, trainer: Trainer) -> None:
        if trainer.strategy.broadcast(time.monotonic() - self._saved_at >= seconds):
            last = trainer.default_root_dir / LAST
            with _replacing(last, trainer) as scratch:
                trainer.save_checkpoint(scratch, weights_only=False)
                if trainer.is_global_zero and is_intact(last):
                    last.replace(trainer.default_root_dir / PREVIOUS)
            self._saved_at = time.monotonic()


def _replacing(path: Path, trainer: Trainer) -> Any:
    """Every process takes part in saving, but only the first writes."""
    return atomic_path(path) if trainer.is_global_zero else nullcontext(path)


def checkpoint_weights(path: str | Path) -> Weights:
    """Label a checkpoint for the scores that rest on it, so that it cannot pass for a published model."""
    name, digest = _module_class(_read(path, path), path).name, sha256_of(path)
    return Weights(f"own {name} {digest[:8]}", digest, (Path(path).resolve(),))


def load_module(path: str | Path, **options: Any) -> EncoderModule:
    """Return a checkpoint's module, with its normaliser and provenance, in evaluation mode.

    Args:
        path: A checkpoint from `bulkrna train`.
        options: Constructor arguments to change, such as the VAE's `sampling_seed`.

    Raises:
        InputError: If the file is damaged, holds code, is not an encoder's, or is of a newer format.
    """
    return _rebuild(_read(path, path), path, options)


def module_to_bytes(module: EncoderModule) -> bytes:
    """Serialise a module as tensors and plain values, to embed it in another file."""
    buffer = io.BytesIO()
    torch.save(_as_checkpoint(module), buffer)
    return buffer.getvalue()


def module_from_bytes(data: bytes) -> EncoderModule:
    """Undo `module_to_bytes`, as safely as `load_module`."""
    return _rebuild(_read(io.BytesIO(data), "The saved encoder"), "The saved encoder", {})


def _as_checkpoint(module: EncoderModule) -> dict[str, Any]:
    checkpoint = {"hyper_parameters": module.settled_arguments(), "state_dict": module.state_dict()}
    module.on_save_checkpoint(checkpoint)
    if isinstance(module, FineTuning):
        checkpoint["pretrained"] = _as_checkpoint(module.pretrained)  # shared tensors are stored once
    return checkpoint


def _read(source: Any, path: str | Path) -> dict[str, Any]:
    in_memory = isinstance(source, io.BytesIO)
    if not is_intact(source):
        can_rewrite = (
            not in_memory and Path(path).name == BEST.name and is_intact(Path(path).with_name(LAST.name))
        )
        fix = (
            "repeat the training command, which writes it again" if can_rewrite else f"give an intact {BEST}"
        )
        raise InputError(f"{path} is missing, damaged or not a checkpoint: {fix}.")
    if in_memory:
        source.seek(0)
    try:
        # Mapped, a last.ckpt's optimiser state takes no memory.
        checkpoint = torch.load(source, "cpu", weights_only=True, mmap=not in_memory)
    except (UnpicklingError, RuntimeError, EOFError, OSError) as error:
        raise InputError(f"{path} is damaged or not a file of plain tensors: give a {BEST}.") from error
    if not isinstance(checkpoint, dict) or "class_path" not in checkpoint.get(CHECKPOINT_KEY, ()):
        raise InputError(f"{path} is not an encoder's checkpoint: give a {BEST} from `bulkrna train`.")
    if (version := checkpoint[CHECKPOINT_KEY]["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, newer than {FORMAT_VERSION}: upgrade bulkrna.")
    if not all(weights.isfinite().all() for weights in checkpoint["state_dict"].values()):
        raise InputError(
            f"{path} holds weights that are not numbers: train again with a lower learning rate."
        )
    return checkpoint


def _rebuild(checkpoint: dict[str, Any], path: str | Path, options: dict[str, Any]) -> EncoderModule:
    module_class = _module_class(checkpoint, path)
    if unknown := options.keys() - inspect.signature(module_class).parameters.keys():
        raise InputError(f"{some(sorted(unknown))} does not apply to a {module_class.name} encoder: drop it.")
    with seeded(0):
        module = module_class(**checkpoint["hyper_parameters"] | options)
        if isinstance(module, FineTuning):
            module.attach(
                _rebuild(checkpoint["pretrained"], path, {}), len(checkpoint["state_dict"]["mean_d"])
            )
        module.on_load_checkpoint(checkpoint)
    module.load_state_dict(checkpoint["state_dict"])
    return module.eval()


def _module_class(checkpoint: dict[str, Any], path: str | Path) -> type[EncoderModule]:
    class_path = checkpoint[CHECKPOINT_KEY]["class_path"]
    home, _, name = class_path.rpartition(".")
    # Importing runs code, so a file may only name what is ours or what the user has imported.
    if home.startswith("bulkrna.modules.") and importlib.util.find_spec(home):
        importlib.import_module(home)
    found = getattr(sys.modules.get(home), "__dict__", {}).get(name)
    if not (isinstance(found, type) and issubclass(found, EncoderModule)):
        raise InputError(
            f"{path} was trained with {class_path!r}, which is not loaded: if you trust that code, import it "
            f"first, or pass `bulkrna embed` --import {home}."
        )
    return found
