"""What every self-supervised objective shares."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import Metric

from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.networks.hardware import seeded

CHECKPOINT_KEY = "bulkrna"
FORMAT_VERSION = 1


class Batch(NamedTuple):
    """Normalised expression, and each sample's position in the corpus."""

    x_ng: Tensor
    row_n: Tensor


class EncoderModule(LightningModule):
    """An encoder and the objective that trains it.

    A subclass sets `name`, makes its networks in `build` and returns its loss from `losses`. Its
    constructor's arguments, which must be plain values, are its config and are kept in checkpoints.

    Args:
        learning_rate: AdamW's step size.
        weight_decay: AdamW's decoupled weight decay.

    Attributes:
        name: Names the export, as in `obsm["X_<name>"]`.
        normaliser_class: Anything with `Normaliser`'s methods; checkpoints keep its state.
        embedding_batch: The most samples embedded at once.
        costly: Whether embedding a sample takes long enough to be worth remembering.
        normaliser: Turns a cohort into the network's input; None until the module has met its data.
        provenance: The samples and donors used for training or early stopping.
        provenance_complete: False if training began from weights whose samples are unknown.
        scores: The torchmetrics that `track` feeds, logged as `val_<key>`.
    """

    name: ClassVar[str]
    normaliser_class: ClassVar[Any] = Normaliser
    embedding_batch = 1024
    costly = False
    encoder: nn.Module

    def __init__(self, learning_rate: float = 5e-4, weight_decay: float = 0.01) -> None:
        super().__init__()
        if learning_rate <= 0 or weight_decay < 0:
            raise InputError(
                f"Need learning_rate > 0 and weight_decay >= 0, not {learning_rate}, {weight_decay}."
            )
        self.save_hyperparameters()
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.normaliser: Any = None
        self.provenance = Provenance()
        self.provenance_complete = True
        self.scores = nn.ModuleDict()
        self._seed = torch.initial_seed()

    def build(self, n_genes: int) -> None:
        """Create `self.encoder` and any other network."""
        raise NotImplementedError

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        """Return the value to minimise as "loss", beside any parts worth logging."""
        raise NotImplementedError

    def batch_losses(self, batch: Batch) -> dict[str, Tensor]:
        """Override this in place of `losses` to know which samples a batch holds."""
        return self.losses(batch.x_ng)

    def embed(self, x_ng: Tensor) -> Tensor:
        """Return the embedding that downstream heads read, samples by width."""
        return self.encoder(x_ng)

    def new_normaliser(self, n_genes: int | None) -> Any:
        """Return an unfitted `normaliser_class` that keeps at most `n_genes` genes."""
        return self.normaliser_class(n_genes=n_genes)

    def study(self, training_blocks: Iterable[np.ndarray]) -> None:
        """Look at the normalised training rows before `build`. Loading a checkpoint skips this."""

    def track(self, name: str, predicted: Tensor, actual: Tensor) -> None:
        """Feed `self.scores[name]` during validation."""
        if not self.training and self._trainer is not None and self.trainer.validating:
            metric: Metric = self.scores[name]  # type: ignore[assignment]
            metric.update(predicted.float(), actual)
            self.log(f"val_{name}", metric)

    @property
    def n_genes(self) -> int:
        return len(self.normaliser.get_feature_names_out())

    @torch.no_grad()
    def embed_array(self, x_ng: np.ndarray) -> np.ndarray:
        """Embed normalised rows in evaluation mode, so that no row depends on another."""
        was_training = self.training
        self.eval()
        try:
            batches = torch.as_tensor(x_ng).split(self.embedding_batch)
            return torch.cat([self.embed(batch.to(self.device)).float().cpu() for batch in batches]).numpy()
        finally:
            self.train(was_training)

    def untrained(self) -> "EncoderModule":
        """Return a twin that reads the same input, with freshly drawn weights."""
        twin = type(self)(**self.hparams)
        twin.normaliser = self.normaliser
        twin.build(self.n_genes)
        return twin

    def training_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # Masks and dropout differ between processes, and a resumed run repeats an unbroken one.
        with seeded(hash((self._seed, self.current_epoch, batch_idx, self.global_rank)), self.device):
            return self._logged("train", self.batch_losses(batch), len(batch.x_ng))

    def validation_step(self, batch: Batch, batch_idx: int) -> Tensor:
        # The same masks and noise every epoch, or early stopping would reward a lucky draw.
        with seeded(batch_idx * self.trainer.world_size + self.global_rank, self.device):
            return self._logged("val", self.batch_losses(batch), len(batch.x_ng))

    def configure_optimizers(self) -> Any:
        return self.adamw(self.parameters())

    def adamw(self, parameters: Any) -> torch.optim.AdamW:
        """AdamW in one fused kernel: with wide layers, the usual one costs more than the backward pass."""
        # Lightning refuses to clip the gradients of a fused optimiser.
        fused = self._trainer is None or not self.trainer.gradient_clip_val
        return torch.optim.AdamW(parameters, self.learning_rate, weight_decay=self.weight_decay, fused=fused)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Not among the hyperparameters, which loggers upload.
        checkpoint[CHECKPOINT_KEY] = {
            "format_version": FORMAT_VERSION,
            "class_path": f"{type(self).__module__}.{type(self).__name__}",
            "normaliser": self.normaliser.state(),
            "provenance": self.provenance.state(),
            "provenance_complete": self.provenance_complete,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        record = checkpoint[CHECKPOINT_KEY]
        self.provenance = Provenance.from_state(record["provenance"])
        self.provenance_complete = record["provenance_complete"]
        if self.normaliser is None:
            self.normaliser = self.normaliser_class.from_state(record["normaliser"])
            self.build(self.n_genes)

    def _logged(self, stage: str, parts: dict[str, Tensor], n_samples: int) -> Tensor:
        named = {f"{stage}_{part}": value for part, value in parts.items()}
        self.log_dict(
            named, on_step=False, on_epoch=True, prog_bar=True, sync_dist=True, batch_size=n_samples
        )
        return parts["loss"]


def check_share(name: str, value: float, *, allow_zero: bool = True) -> float:
    """Return a probability that is below one, or refuse it by name."""
    if not 0 <= value < 1 or (value == 0 and not allow_zero):
        raise InputError(
            f"{name} must be {'at least' if allow_zero else 'above'} 0 and below 1, not {value}."
        )
    return value
