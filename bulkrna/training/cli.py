"""`bulkrna train`: LightningCLI, with our defaults for logs, checkpoints, resuming and export."""

import errno
import logging
import re
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ActionYesNo, ArgumentError
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import LambdaCallback
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException

from bulkrna.errors import InputError
from bulkrna.files import locked
from bulkrna.modules.base import EncoderModule
from bulkrna.training.checkpoints import BEST, SaveCheckpoints, is_intact
from bulkrna.training.export import FrozenEncoderExport
from bulkrna.training.hardware import best_precision, uses_gpu
from bulkrna.training.progress import ProgressLines
from bulkrna.training.quiet import quiet_lightning
from bulkrna.training.run_folder import ClaimFolder, checkpoint_to_resume, default_folder
from bulkrna.training.stopping import KeepBest

logger = logging.getLogger(__name__)

# The reader's messages name the options of `bulkrna evaluate`, which here belong to the DataModule.
_DATA_OPTION = re.compile(r"--(samples|target|task|unit|layer|group)(?![\w-])")


def train(args: Sequence[str]) -> "TrainingCLI":
    """Run a command line such as `["fit", "--config", "configs/mgm.yaml", "--data.path", "a.h5ad"]`."""
    try:
        with quiet_lightning():
            return TrainingCLI(
                args=list(args),
                seed_everything_default=0,
                trainer_defaults={"devices": 1, "enable_checkpointing": False, "num_sanity_val_steps": 0},
                parser_kwargs={"prog": "bulkrna train", "exit_on_error": False},
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
    except ArgumentError as error:
        raise InputError(_in_one_line(error, args)) from error
    except MisconfigurationException as error:
        raise InputError(f"{' '.join(str(error).split())} Check the --trainer options.") from error
    except ValueError as error:
        # jsonargparse wraps what a constructor raises.
        cause = error if isinstance(error, InputError) else error.__cause__
        if not isinstance(cause, InputError):
            raise
        raise type(cause)(_DATA_OPTION.sub(r"--data.\1", str(cause))) from None


class TrainingCLI(LightningCLI):
    """Trains any LightningModule on any DataModule, each named by `class_path`."""

    @staticmethod
    def subcommands() -> dict[str, set[str]]:
        return {"fit": LightningCLI.subcommands()["fit"]}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--wandb", action=ActionYesNo, help="Also log to Weights & Biases.")
        parser.add_argument("--compile", action=ActionYesNo, help="Compile the module's networks.")
        parser.add_class_arguments(KeepBest, "stopping")
        parser.add_class_arguments(SaveCheckpoints, "checkpoints")
        parser.add_class_arguments(FrozenEncoderExport, "export")

    def _parse_ckpt_path(self) -> None:
        """Lightning would let a checkpoint's settings override the user's without a word."""

    def before_instantiate_classes(self) -> None:
        options = self.config["fit"]
        trainer = options.trainer
        trainer.precision = trainer.precision or best_precision(trainer.accelerator)
        trainer.sync_batchnorm &= uses_gpu(trainer.accelerator)  # torch cannot do it on CPUs
        trainer.default_root_dir = str(trainer.default_root_dir or default_folder(self._resolved()))
        options.weights_only = True

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        options = self.config_init["fit"]
        own = _as_list(options.trainer.callbacks)
        # At the end these act in order: best weights back, then saved, then exported.
        callbacks: list[Callback] = [options.stopping, options.checkpoints]
        if options.trainer.fast_dev_run:
            return super().instantiate_trainer(logger=False)
        if isinstance(self.model, EncoderModule) and options.export.enabled:
            callbacks.append(options.export)
        if options.compile:
            callbacks.append(LambdaCallback(on_fit_start=_compile_networks))
        loggers = options.trainer.logger
        if loggers in (None, True):
            loggers = CSVLogger(options.trainer.default_root_dir, name="logs")
        if options.trainer.enable_progress_bar is None and not sys.stdout.isatty():
            callbacks.append(ProgressLines())
            kwargs["enable_progress_bar"] = False
        callbacks = [ClaimFolder(self._resolved()), *callbacks, *own]
        return super().instantiate_trainer(callbacks=callbacks, logger=loggers, **kwargs)

    def fit(self, **kwargs: Any) -> None:
        trainer = self.trainer
        with ExitStack() as stack:
            if trainer.is_global_zero:  # the other processes wait for this one before they train
                stack.enter_context(locked(trainer.default_root_dir))
            kwargs["ckpt_path"] = self._checkpoint_to_resume(kwargs["ckpt_path"])
            resuming = bool(kwargs["ckpt_path"])
            if trainer.is_global_zero and resuming:
                logger.info("Resuming from %s.", kwargs["ckpt_path"])
            if self.config["fit"].wandb:
                from bulkrna.training.tracking import start_run

                folder, run = trainer.default_root_dir, None
                if trainer.is_global_zero:
                    run = stack.enter_context(start_run(folder, self._resolved(), "train", resuming))
                trainer.loggers = [*trainer.loggers, WandbLogger(experiment=run, save_dir=folder)]
            try:
                trainer.fit(**kwargs)
            except OSError as error:
                if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                    raise
                reason = " ".join(str(error.strerror).split())
                raise InputError(
                    f"The disk is full in {trainer.default_root_dir} ({reason}): "
                    "make room and repeat the command, which resumes from the last checkpoint."
                ) from error
        if trainer.is_global_zero and not trainer.fast_dev_run:  # type: ignore[attr-defined]
            logger.info("Saved %s.", trainer.default_root_dir / BEST)

    def _checkpoint_to_resume(self, asked: str | None) -> str | None:
        folder = Path(self.trainer.default_root_dir)
        last = checkpoint_to_resume(folder, self._resolved())
        if asked == "last" and last is None:
            raise InputError(f"{folder} holds no checkpoint to resume: drop --ckpt_path to start the run.")
        if asked in (None, "last"):
            return None if last is None else str(last)
        if not is_intact(asked):
            raise InputError(f"{asked} is missing or damaged: give --ckpt_path another checkpoint.")
        return asked

    def _resolved(self) -> dict[str, Any]:
        options = yaml.safe_load(self._parser("fit").dump(self.config["fit"], skip_none=False))
        return options | {"ckpt_path": None}


def _in_one_line(error: ArgumentError, args: Sequence[str]) -> str:
    if not any(arg.startswith(("-c", "--config", "--model=")) or arg == "--model" for arg in args):
        return "Start with a config: `bulkrna train fit --config configs/mgm.yaml --data.path FILE`."
    # Every optional value is a union to jsonargparse, which reports on each of its types in turn.
    noise = (
        "Does not validate",
        "Subtypes:",
        "Errors:",
        "Given value type",
        "- Expected a <class 'NoneType'>",
    )
    lines = (line.strip() for line in str(error).splitlines())
    return (
        " ".join(line for line in lines if not line.startswith(noise)) + " (see `bulkrna train fit --help`)."
    )


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _compile_networks(trainer: Trainer, module: Any) -> None:
    for network in module.children():
        if any(True for _ in network.parameters()):
            network.compile()  # in place, so that checkpoints keep their keys
