"""`bulkrna train`: LightningCLI, with our defaults for logs, checkpoints, resuming and export."""

import errno
import logging
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import yaml
from jsonargparse import ActionYesNo, ArgumentError
from lightning import Callback, Trainer
from lightning.pytorch.callbacks import Checkpoint, LambdaCallback
from lightning.pytorch.cli import LightningArgumentParser, LightningCLI, LRSchedulerTypeTuple
from lightning.pytorch.loggers import CSVLogger, WandbLogger
from lightning.pytorch.utilities.exceptions import MisconfigurationException
from torch.optim import Optimizer

from bulkrna.errors import InputError
from bulkrna.files import is_intact, locked
from bulkrna.modules.base import EncoderModule
from bulkrna.training.arguments import for_lightning, in_one_line
from bulkrna.training.checkpoints import BEST, LAST, SaveCheckpoints
from bulkrna.training.data import AnnDataModule
from bulkrna.training.export import FrozenEncoderExport
from bulkrna.training.hardware import fit_to_machine, lone_process_plugins
from bulkrna.training.optimisers import override_optimisers
from bulkrna.training.progress import ProgressLines
from bulkrna.training.quiet import quiet_lightning
from bulkrna.training.run_folder import (
    EMBEDDINGS,
    ClaimFolder,
    checkpoint_to_resume,
    default_folder,
    ended_with_best_alone,
    folder_of,
)
from bulkrna.training.stopping import KeepBest, steps_before_training

logger = logging.getLogger(__name__)


def train(args: Sequence[str]) -> "TrainingCLI":
    """Run a command line such as `["fit", "--config", "configs/mgm.yaml", "--data.path", "a.h5ad"]`."""
    try:
        with quiet_lightning():
            return TrainingCLI(
                args=for_lightning(args),
                seed_everything_default=0,
                trainer_defaults={"devices": 1},
                parser_kwargs={"prog": "bulkrna train", "exit_on_error": False},
                save_config_callback=None,
                auto_configure_optimizers=False,
                load_from_checkpoint_support=False,
            )
    except ArgumentError as error:
        raise InputError(in_one_line(error, args)) from error
    except MisconfigurationException as error:
        raise InputError(f"{' '.join(str(error).split())} Check the --trainer options.") from error
    except ValueError as error:
        # jsonargparse wraps what a constructor raises, once for each level of nesting.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, InputError):
            cause = cause.__cause__
        if cause is None:
            raise
        raise cause from None


class TrainingCLI(LightningCLI):
    """Trains any LightningModule on any DataModule, each named by `class_path`."""

    @staticmethod
    def subcommands() -> dict[str, set[str]]:
        return {name: LightningCLI.subcommands()[name] for name in ("fit", "validate")}

    def add_arguments_to_parser(self, parser: LightningArgumentParser) -> None:
        parser.add_argument("--wandb", action=ActionYesNo, help="Also log to Weights & Biases.")
        parser.add_argument("--compile", action=ActionYesNo, help="Compile the module's networks.")
        parser.add_class_arguments(KeepBest, "stopping")
        parser.add_class_arguments(SaveCheckpoints, "checkpoints")
        parser.add_class_arguments(FrozenEncoderExport, "export")
        parser.add_optimizer_args((Optimizer,))
        parser.add_lr_scheduler_args(LRSchedulerTypeTuple)

    def _parse_ckpt_path(self) -> None:
        """Lightning would let a checkpoint's settings override the user's without a word."""

    def before_instantiate_classes(self) -> None:
        options = self.config[self.subcommand]
        fit_to_machine(options.trainer)
        if self.subcommand == "validate":
            for config in filter(None, options.get("config") or []):
                options.trainer.default_root_dir = folder_of(Path(config), options.trainer.default_root_dir)
        options.trainer.default_root_dir = str(
            options.trainer.default_root_dir or default_folder(self._resolved())
        )
        options.weights_only = True

    def instantiate_trainer(self, **kwargs: Any) -> Trainer:
        options = self.config_init[self.subcommand]
        asked, own = options.trainer, _as_list(options.trainer.callbacks)
        resolved = self._resolved()
        override_optimisers(self.model, resolved.get("optimizer"), resolved.get("lr_scheduler"))
        kwargs |= {
            "plugins": _as_list(asked.plugins) or lone_process_plugins(asked),
            "enable_checkpointing": asked.enable_checkpointing or any(isinstance(c, Checkpoint) for c in own),
            "num_sanity_val_steps": asked.num_sanity_val_steps or steps_before_training(self.model),
            "logger": False,
        }
        if self.subcommand == "fit" and not asked.fast_dev_run:
            # At the end these act in order: best weights back, then saved, then exported.
            callbacks: list[Callback] = [ClaimFolder(resolved), options.stopping, options.checkpoints]
            if isinstance(self.datamodule, AnnDataModule) and isinstance(self.model, EncoderModule):
                callbacks += [options.export] if options.export.enabled else []
            if options.compile:
                callbacks.append(LambdaCallback(on_fit_start=_compile_networks))
            if asked.enable_progress_bar is None and not sys.stdout.isatty():
                callbacks.append(ProgressLines())
                kwargs["enable_progress_bar"] = False
            kwargs["callbacks"] = [*callbacks, *own]
            is_default = asked.logger in (None, True)
            kwargs["logger"] = CSVLogger(asked.default_root_dir, name="logs") if is_default else asked.logger
        try:
            return super().instantiate_trainer(**kwargs)
        except RuntimeError as error:
            if "SLURM" not in str(error):
                raise
            raise InputError(str(error)) from error

    def fit(self, **kwargs: Any) -> None:
        trainer = self.trainer
        with ExitStack() as stack:
            if trainer.is_global_zero:  # the other processes wait for this one before they train
                stack.enter_context(locked(trainer.default_root_dir))
            if kwargs["ckpt_path"] in (None, "last") and self._has_ended():
                return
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
            if self.config_init["fit"].stopping.kept_start:
                logger.warning("Training never beat the starting weights on validation, so those are kept.")
            logger.info("Saved %s.", trainer.default_root_dir / BEST)

    def validate(self, **kwargs: Any) -> None:
        """Print the validation losses of `--ckpt_path`, or of the folder's best weights."""
        path = kwargs["ckpt_path"]
        if path in (None, "best", "last"):
            path = Path(self.trainer.default_root_dir, LAST if path == "last" else BEST)
        if not is_intact(path):
            raise InputError(f"{path} is missing or damaged: train first, or give --ckpt_path a checkpoint.")
        if self.trainer.is_global_zero:
            logger.info("Validating %s.", path)
        self.trainer.validate(**kwargs | {"ckpt_path": path})

    def _has_ended(self) -> bool:
        """Say whether the run has ended and lost its last checkpoint, and tell the user what remains."""
        folder = Path(self.trainer.default_root_dir)
        if not ended_with_best_alone(folder, self._resolved()):
            return False
        if self.config_init["fit"].export in self.trainer.callbacks and not (folder / EMBEDDINGS).exists():  # type: ignore[attr-defined]
            raise InputError(
                f"{folder} finished training, but lacks {EMBEDDINGS} and an intact {LAST}: "
                f"run `bulkrna embed {folder} DATA` for the embeddings."
            )
        logger.warning(
            "This run has finished and %s is intact. Without an intact %s it cannot train for longer.",
            folder / BEST,
            folder / LAST,
        )
        return True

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
        options = yaml.safe_load(self.parser.dump(self.config, skip_none=False))[self.subcommand]
        return options | {"ckpt_path": None}


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _compile_networks(trainer: Trainer, module: Any) -> None:
    for network in module.children():
        if any(True for _ in network.parameters()):
            network.compile()  # in place, so that checkpoints keep their keys
