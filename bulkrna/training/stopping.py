"""Early stopping that ends on the best weights."""

from typing import Any

from lightning import Callback, LightningModule, Trainer
from torch import Tensor

from bulkrna.errors import InputError
from bulkrna.training.progress import log_now


class KeepBest(Callback):
    """Stop when a validation loss has ceased to fall, and leave the module with its best weights.

    The best weights wait in memory: a small cohort's epoch is shorter than writing them to disk.

    Args:
        monitor: The logged value to minimise. If it is never logged, the last weights are kept.
        patience: Validation runs without improvement before stopping; null never stops early.
    """

    def __init__(self, monitor: str = "val_loss", patience: int | None = 15) -> None:
        self.monitor = monitor
        self.patience = patience
        self.best = float("inf")
        self.waited = 0
        self.kept_start = False
        self.weights: dict[str, Tensor] = {}

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self._stop_if_due(trainer)  # a resumed run may have stopped already

    def on_validation_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # A check of the whole validation set before training scores the starting weights.
        is_partial = trainer.sanity_checking and trainer.num_sanity_val_steps != float("inf")
        if is_partial or self.monitor not in trainer.callback_metrics:
            return
        # All processes must take the same decision, whether or not the module synchronised the value.
        loss = trainer.strategy.broadcast(float(trainer.callback_metrics[self.monitor]))
        self.waited += 1
        if loss < self.best:
            self.best, self.waited, self.kept_start = loss, 0, trainer.sanity_checking
            self._remember(pl_module.state_dict())
        self._stop_if_due(trainer)

    def on_fit_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if self.weights:
            pl_module.load_state_dict(self.weights)
            log_now(trainer, {f"best_{self.monitor}": self.best})
        elif self.waited:
            raise InputError(f"Training diverged: {self.monitor} was never finite. Lower the learning rate.")

    def state_dict(self) -> dict[str, Any]:
        return {
            "best": self.best,
            "waited": self.waited,
            "weights": self.weights,
            "kept_start": self.kept_start,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.best, self.waited, self.weights = (state_dict[key] for key in ("best", "waited", "weights"))
        self.kept_start = state_dict.get("kept_start", False)

    def _remember(self, current: dict[str, Tensor]) -> None:
        for name, value in current.items():
            if name in self.weights:
                self.weights[name].copy_(value)  # ten times cheaper than fresh memory
            else:
                self.weights[name] = value.to("cpu", copy=True)

    def _stop_if_due(self, trainer: Trainer) -> None:
        if self.patience is not None and self.waited >= max(self.patience, 1):
            trainer.should_stop = True


def steps_before_training(module: LightningModule) -> int:
    """Return the Trainer's `num_sanity_val_steps`: all, if `KeepBest` should weigh the starting weights."""
    return -1 if getattr(module, "starts_useful", False) else 0
