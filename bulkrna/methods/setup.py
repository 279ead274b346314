"""What the method table needs to know about a run."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path

from bulkrna.encoders import Encoder, load_encoder
from bulkrna.errors import InputError, UnavailableError
from bulkrna.heads.weights import Weights, resolve_weights


@dataclass(frozen=True)
class Setup:
    """The choices that apply to every method of a run. Weights and encoders are loaded once, if needed.

    Attributes:
        task: "regression" or "classification".
        seed: Seeds every random choice.
        weights: TabPFN's weights: "bundled", an official version or a path.
        encoder: A checkpoint, an embeddings file or a folder of BulkFormer's files.
        encoder_layer: The layer of BulkFormer to pool.
        scratch: A folder in which a costly encoder's embeddings are kept for reruns.
    """

    task: str
    seed: int = 0
    weights: str | None = None
    encoder: str | None = None
    encoder_layer: int | None = None
    scratch: Path | None = None

    def __post_init__(self) -> None:
        if self.task not in ("regression", "classification"):
            raise InputError(f"Unknown task {self.task!r}: choose regression or classification.")

    @property
    def regression(self) -> bool:
        return self.task == "regression"

    @cached_property
    def tabpfn_weights(self) -> Weights:
        return resolve_weights(self.weights)

    @cached_property
    def loaded_encoder(self) -> Encoder:
        if self.encoder is None:
            raise UnavailableError("This method needs a pretrained encoder: pass --encoder.")
        cache = self.scratch and self.scratch / "embeddings.sqlite"
        return load_encoder(self.encoder, cache, layer_index=self.encoder_layer)

    def resolved(self) -> dict[str, object]:
        """Return the choices, with default weights replaced by those that were used."""
        choices = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "scratch"}
        if self.weights is None and "tabpfn_weights" in vars(self):
            choices["weights"] = self.tabpfn_weights.name
        return choices
