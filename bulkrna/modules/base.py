"""What every self-supervised objective shares."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
import torch
from lightning import LightningModule
from torch import Tensor, nn
from torchmetrics import Metric

from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.files import is_intact
from bulkrna.modules.batch import AnyBatch, as_batch
from bulkrna.networks.hardware import best_device, seeded

CHECKPOINT_KEY = "bulkrna"
FORMAT_VERSION = 2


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
        starts_useful: Whether the starting weights are worth keeping if training does not beat them.
        normaliser: Turns a cohort into the network's input; None until an `AnnDataModule` fits it.
        observed: What `observe` noted. It may be people's expression, so it is never saved.
        provenance: The samples and donors used for training or early stopping.
        provenance_complete: False if training began from weights whose samples are unknown.
        scores: The torchmetrics that `track` feeds, logged as `val_<key>`.
    """

    name: ClassVar[str]
    normaliser_class: ClassVar[Any] = Normaliser
    embedding_batch = 1024
    costly = False
    starts_useful = False
    encoder: nn.Module

    def __init__(self, learning_rate: float = 5e-4, weight_decay: float = 0.01) -> None:
        super().__init__()
        if learning_rate <= 0 or weight_decay < 0:
            raise InputError(
                f"Need learning_rate > 0 and weight_decay >= 0, not {learning_rate}, {weight_decay}."
            )
        self.save_hyperparameters(ignore=_arguments_of_parents_only(type(self)))
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.normaliser: Any = None
        self.provenance = Provenance()
        self.provenance_complete = True
        self.scores = nn.ModuleDict()
        self.observed: dict[str, Tensor] = {}
        self._n_inputs: int | None = None
        self._validating = False
        self._seed = torch.initial_seed()

    def build(self, n_genes: int) -> None:
        """Create `self.encoder` and any other network."""
        raise NotImplementedError

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        """Return the value to minimise as "loss", beside any parts worth logging."""
        raise NotImplementedError

    def batch_losses(self, batch: AnyBatch) -> dict[str, Tensor]:
        """Override this in place of `losses` to know a batch's samples, or which values were measured."""
        return self.losses(batch.x_ng)

    def embed(self, x_ng: Tensor) -> Tensor:
        """Return the embedding that downstream heads read, samples by width."""
        return self.encoder(x_ng)

    def forward(self, x_ng: Tensor) -> Tensor:
        """Embed normalised rows."""
        self._require_built()
        return self.embed(x_ng)

    def new_normaliser(self, n_genes: int | None) -> Any:
        """Return an unfitted `normaliser_class` that keeps at most `n_genes` genes."""
        return self.normaliser_class(n_genes=n_genes)

    def prepare(self, training: Iterable[AnyBatch], validation: Iterable[AnyBatch]) -> None:
        """Look at the rows, once each, before `build`. Loading a checkpoint skips this."""

    def observe(self, training: Iterable[AnyBatch], study_n: Tensor | None) -> None:
        """Put in `observed` what the loss needs to know of the corpus, before training or validating.

        Args:
            study_n: A number for the study of each row of the corpus, if there are several.
        """

    def track(self, name: str, predicted: Tensor, actual: Tensor, counted: Tensor | None = None) -> None:
        """Feed `self.scores[name]` during validation, with all values or those that `counted` marks."""
        if self._validating:
            chosen = ... if counted is None else counted
            metric: Metric = self.scores[name]  # type: ignore[assignment]
            metric.update(predicted[chosen].flatten().float(), actual[chosen].flatten().float())
            self.log(f"val_{name}", metric)

    @property
    def n_genes(self) -> int:
        return self._n_inputs or len(self.normaliser.get_feature_names_out())

    @property
    def is_built(self) -> bool:
        return next(self.parameters(), None) is not None

    def build_for(self, n_genes: int) -> None:
        """Call `build`, and remember the input's width."""
        self._n_inputs = n_genes
        self.build(n_genes)

    def setup(self, stage: str) -> None:
        """Meet a user's own DataLoader, which names neither genes nor samples."""
        if stage == "fit" and self._has_own_loader():
            self.provenance_complete = False
            self.trainer.fit_loop.setup_data()
            if not self.is_built:
                self.prepare(self._own_batches(), ())
                self.build_for(next(self._own_batches()).x_ng.shape[1])

    def on_fit_start(self) -> None:
        if self._has_own_loader():  # by now the weights are restored, and the same in all processes
            self.observe(self._own_batches(), None)

    def teardown(self, stage: str) -> None:
        self.observed = {}

    @torch.no_grad()
    def embed_array(self, x_ng: np.ndarray) -> np.ndarray:
        """Embed normalised rows in evaluation mode, so that no row depends on another."""
        self._require_built()
        was_training = self.training
        self.eval()
        try:
            # Copied, since torch cannot hold an array that is read-only.
            parts = np.split(x_ng, range(self.embedding_batch, len(x_ng), self.embedding_batch))
            batches = (torch.tensor(np.asarray(part)).to(self.dtype) for part in parts)
            z_nd = torch.cat([self.embed(batch.to(self.device)).float().cpu() for batch in batches])
        finally:
            self.train(was_training)
        if not z_nd.isfinite().all():
            raise InputError(f"The {self.name} encoder gives values that are not numbers: train it again.")
        return z_nd.numpy()

    def embed_on_best_device(self, x_ng: np.ndarray) -> np.ndarray:
        """Do as `embed_array` on a GPU if there is one, and end on the CPU, where pickling is safe."""
        try:
            return self.to(best_device()).embed_array(x_ng)
        finally:
            self.cpu()

    def settled_arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments, with any that followed the hardware as they turned out."""
        return dict(self.hparams)

    def untrained(self) -> "EncoderModule":
        """Return a twin that reads the same input, with freshly drawn weights."""
        twin = type(self)(**self.hparams)
        twin.normaliser = self.normaliser
        twin.build_for(self.n_genes)
        return twin

    def training_step(self, batch: Any, batch_idx: int) -> Tensor:
        # Masks and dropout differ between processes, and a resumed run repeats an unbroken one.
        with seeded(hash((self._seed, self.current_epoch, batch_idx, self.global_rank)), self.device):
            return self._logged("train", as_batch(batch))

    def validation_step(self, batch: Any, batch_idx: int) -> Tensor:
        self._validating = True
        try:
            # The same masks and noise every epoch, or early stopping would reward a lucky draw.
            with seeded(batch_idx * self.trainer.world_size + self.global_rank, self.device):
                return self._logged("val", as_batch(batch))
        finally:
            self._validating = False

    def predict_step(self, batch: Any, batch_idx: int = 0) -> Tensor:
        return torch.cat([self(x_ng).float() for x_ng in as_batch(batch).x_ng.split(self.embedding_batch)])

    def configure_optimizers(self) -> Any:
        return self.adamw(self.parameters())

    def adamw(self, parameters: Any) -> torch.optim.AdamW:
        """AdamW in one fused kernel: with wide layers, the usual one costs more than the backward pass."""
        try:
            fused = not self.trainer.gradient_clip_val  # Lightning refuses to clip for a fused optimiser
        except RuntimeError:  # no Trainer
            fused = True
        return torch.optim.AdamW(parameters, self.learning_rate, weight_decay=self.weight_decay, fused=fused)

    @classmethod
    def load_from_checkpoint(cls, checkpoint_path: Any, *args: Any, **kwargs: Any) -> Self:  # type: ignore[override]
        """Load as Lightning does, once a local file has matched its checksums."""
        if "://" not in str(checkpoint_path) and not is_intact(checkpoint_path):
            raise InputError(
                f"{checkpoint_path} is missing, damaged or not a checkpoint: give an intact one."
            )
        if hasattr(checkpoint_path, "seek"):
            checkpoint_path.seek(0)
        return super().load_from_checkpoint(checkpoint_path, *args, **kwargs)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        # Not among the hyperparameters, which loggers upload.
        checkpoint[CHECKPOINT_KEY] = {
            "format_version": FORMAT_VERSION,
            "class_path": f"{type(self).__module__}.{type(self).__name__}",
            "normaliser": None if self.normaliser is None else self.normaliser.state(),
            "n_genes": self.n_genes,
            "provenance": self.provenance.state(),
            "provenance_complete": self.provenance_complete,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        record = checkpoint[CHECKPOINT_KEY]
        self.provenance = Provenance.from_state(record["provenance"])
        self.provenance_complete = record["provenance_complete"]
        if self.normaliser is None and record["normaliser"] is not None:
            self.normaliser = self.normaliser_class.from_state(record["normaliser"])
        if not self.is_built:
            self.build_for(record.get("n_genes") or self.n_genes)

    def _require_built(self) -> None:
        if not self.is_built:
            raise InputError(
                f"This {type(self).__name__} has no network yet: fit it, open a trained one with "
                "load_from_checkpoint, or call build_for(n_genes)."
            )

    def _has_own_loader(self) -> bool:
        return not hasattr(getattr(self.trainer, "datamodule", None), "corpus")  # as an `AnnDataModule` has

    def _own_batches(self) -> Iterator[AnyBatch]:
        return map(as_batch, self.trainer.train_dataloader or ())

    def _logged(self, stage: str, batch: AnyBatch) -> Tensor:
        parts = self.batch_losses(batch)
        named = {f"{stage}_{part}": value for part, value in parts.items()}
        self.log_dict(
            named, on_step=False, on_epoch=True, prog_bar=True, sync_dist=True, batch_size=len(batch.x_ng)
        )
        return parts["loss"]


def _arguments_of_parents_only(cls: type[EncoderModule]) -> list[str]:
    """Lightning would record these too, and the class could not be made again from the record."""
    own = inspect.signature(cls).parameters
    if any(argument.kind is argument.VAR_KEYWORD for argument in own.values()):
        return []
    parents = [parent for parent in cls.__mro__ if issubclass(parent, EncoderModule)]
    return [name for parent in parents for name in inspect.signature(parent).parameters if name not in own]


def check_share(name: str, value: float, *, allow_zero: bool = True) -> float:
    """Return a probability that is below one, or refuse it by name."""
    if not 0 <= value < 1 or (value == 0 and not allow_zero):
        raise InputError(
            f"{name} must be {'at least' if allow_zero else 'above'} 0 and below 1, not {value}."
        )
    return value
