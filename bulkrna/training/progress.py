"""Progress for logs and batch jobs, where a bar would fill the file."""

import logging
import time
from typing import Any

from lightning import Callback, LightningModule, Trainer

logger = logging.getLogger(__name__)

_EVERY_SECONDS = 15


class ProgressLines(Callback):
    """Log the step and the latest losses every few seconds, and at the end."""

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._shown_at = time.monotonic()

    def on_train_batch_end(self, trainer: Trainer, *args: Any) -> None:  # type: ignore[override]
        if time.monotonic() - self._shown_at > _EVERY_SECONDS:
            self._show(trainer, f"Epoch {trainer.current_epoch + 1}")

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._show(trainer, f"Stopped after epoch {trainer.current_epoch}")

    def _show(self, trainer: Trainer, when: str) -> None:
        self._shown_at = time.monotonic()
        values = "".join(f", {name} {value:.4g}" for name, value in trainer.progress_bar_metrics.items())
        if trainer.is_global_zero:
            logger.info("%s, step %d%s.", when, trainer.global_step, values)


def log_now(trainer: Trainer, values: dict[str, float], prefix: str = "") -> None:
    """Hand values straight to the loggers. Unlike `self.log`, this hides them from other callbacks."""
    named = {f"{prefix}{name}": value for name, value in values.items()}
    for tracker in trainer.loggers:
        tracker.log_metrics(named | {"epoch": trainer.current_epoch}, trainer.global_step)
        tracker.save()
