"""Prior fitting: teaching a network to predict a task's query rows from its labelled rows."""

from typing import Any

import torch
import torch.nn.functional as F
from lightning import LightningModule
from torch import Tensor, nn

from bulkrna.errors import InputError
from bulkrna.modules.soap import Soap


class PriorFitting(LightningModule):
    """Pretrains TabPFN or TabFlex on a stream of synthetic tasks (Müller et al., arXiv 2112.10510).

    The loss is the negative log-likelihood of the query labels. Regression adds the squared error of the
    predicted mean, since that is what gets scored.

    Args:
        network: A `SmallTabPFN` or a `TabFlex`.
        learning_rate: The peak rate.
        sensitive_rate: The peak rate of the network's `sensitive_parameters()`.
        warmup_steps: Steps over which the rates rise from zero.
        cooldown: The share of `trainer.max_steps`, at the end, over which they fall back to zero. Until it
            starts, a run can be resumed with another `max_steps` and ends as if that had been planned.
    """

    def __init__(
        self,
        network: nn.Module,
        learning_rate: float = 1.5e-3,
        sensitive_rate: float = 4e-4,
        warmup_steps: int = 50,
        cooldown: float = 0.5,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(ignore="network")
        self.network: Any = network

    def training_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> Tensor:
        loss = self.loss(*batch)
        self.log("train_loss", loss, on_step=False, on_epoch=True, batch_size=1, sync_dist=True)
        return loss

    def on_train_batch_end(self, *args: Any) -> None:  # type: ignore[override]
        # Lightning validates after a stop but not at `max_steps`, and the last weights are usually the best.
        self.trainer.should_stop |= self.trainer.global_step >= self.trainer.max_steps

    def validation_step(self, batch: tuple[Tensor, Tensor, Tensor]) -> None:
        self.log("val_loss", self.loss(*batch), prog_bar=True, batch_size=1, sync_dist=True)

    def loss(self, x_bnd: Tensor, context_bm: Tensor, query_bqr: Tensor) -> Tensor:
        """Return the mean loss over a batch of `prior.tasks.Tasks`."""
        log_p_bqc = self.network(x_bnd, context_bm).float().log_softmax(dim=-1)
        if self.network.task == "classification":
            known_bqr = query_bqr >= 0
            log_p_bqr = log_p_bqc.gather(2, query_bqr.long().clamp(min=0))
            return -(log_p_bqr * known_bqr).sum() / known_bqr.sum().clamp(min=1)
        borders = self.network.model.regression_borders
        bucket_bqr = torch.bucketize(query_bqr, borders) - 1
        log_density_bqc = log_p_bqc - borders.diff().log()
        mean_bq = (log_p_bqc.exp() * (borders[1:] + borders[:-1]) / 2).sum(dim=2)
        return F.mse_loss(mean_bq, query_bqr.mean(dim=2)) - log_density_bqc.gather(2, bucket_bqr).mean()

    def configure_optimizers(self) -> Any:
        if self.trainer.max_steps < 1:
            raise InputError("Synthetic tasks never run out: set --trainer.max_steps.")
        sensitive = self.network.sensitive_parameters()
        others = [weight for weight in self.parameters() if not any(weight is one for one in sensitive)]
        groups = [{"params": others}, {"params": sensitive, "lr": self.hparams["sensitive_rate"]}]
        optimiser = Soap(groups, lr=self.hparams["learning_rate"])
        schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: self._share_of_peak(step))
        return {"optimizer": optimiser, "lr_scheduler": {"scheduler": schedule, "interval": "step"}}

    def _share_of_peak(self, step: int) -> float:
        left = 1 - step / self.trainer.max_steps
        return min(
            1, (step + 1) / max(self.hparams["warmup_steps"], 1), left / max(self.hparams["cooldown"], 1e-9)
        )
