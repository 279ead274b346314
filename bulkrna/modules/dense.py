"""What the objectives on fully connected networks share: the choice of network."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
import torch
from torch import Tensor

from bulkrna.errors import InputError
from bulkrna.features.streamed_axes import streamed_axes
from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.modules.batch import AnyBatch, measured_in
from bulkrna.networks.components import ComponentEncoder, OnFixedAxes

Network = Literal["pca", "paper"]

# The paper gives four layers and the two ends, 10,000 and 500, but not the widths between.
_HIDDEN_WIDTHS = {"pca": (256,), "paper": (1024, 768, 512)}
_LEARNING_RATES = {"pca": 1e-3, "paper": 5e-4}


class DenseObjective(EncoderModule):
    """An objective for an encoder that starts at the principal components, or for the paper's.

    Args:
        width: The embedding's width.
        hidden: The hidden widths. By default 256 for pca, and 1024, 768, 512 for paper.
        dropout: Probability of dropping a hidden unit.
        learning_rate: AdamW's step size. By default 1e-3 for pca, and 5e-4 for paper.
        network: pca starts at the training rows' principal components; paper starts at random.

    Attributes:
        n_added: How much of the width `component_encoder` needs for other things than components.
    """

    n_added = 0

    def __init__(
        self,
        width: int,
        hidden: Sequence[int] | None,
        dropout: float,
        learning_rate: float | None,
        weight_decay: float,
        network: Network,
    ) -> None:
        if network not in _HIDDEN_WIDTHS:
            raise InputError(f"Unknown network {network!r}: choose pca or paper.")
        if width < 1:
            raise InputError(f"Layer widths must be positive, not {width}.")
        super().__init__(_LEARNING_RATES[network] if learning_rate is None else learning_rate, weight_decay)
        self.width, self.network = width, network
        self.hidden = list(_HIDDEN_WIDTHS[network] if hidden is None else hidden)
        self.dropout = check_share("dropout", dropout)
        # The arguments of `OnFixedAxes.start_at`, from `prepare` until `build`.
        self._start: tuple[Tensor, Tensor, Tensor] | None = None
        self._n_components, self._n_spare = 0, 0

    def build_paper(self, n_genes: int) -> None:
        """Create the paper's encoder and any other network."""
        raise NotImplementedError

    def component_encoder(self, n_genes: int, n_components: int, n_spare: int) -> OnFixedAxes:
        """Return the encoder for the pca network."""
        return ComponentEncoder(n_genes, n_components, n_spare, self.width, self.hidden, self.dropout)

    def build_on_components(self, n_genes: int, n_components: int) -> None:
        """Create any network that goes with that encoder."""

    def losses(self, x_ng: Tensor, measured_ng: Tensor | None = None) -> dict[str, Tensor]:
        """Return the loss and its parts, counting only the values that `measured_ng` marks."""
        raise NotImplementedError

    def batch_losses(self, batch: AnyBatch) -> dict[str, Tensor]:
        measured_ng = measured_in(batch)
        return self.losses(batch.x_ng) if measured_ng is None else self.losses(batch.x_ng, measured_ng)

    @property
    def starts_useful(self) -> bool:  # type: ignore[override]
        return self.network == "pca"

    def prepare(self, training: Iterable[AnyBatch], validation: Iterable[AnyBatch]) -> None:
        if self.network == "paper":
            return
        if self.width <= self.n_added:
            raise InputError(f"This objective needs a width above {self.n_added}, not {self.width}.")
        axes_gk, spread_k = streamed_axes(map(_values, training), self.width - self.n_added)
        spare_gs = axes_gk[:, :0]
        # A small cohort leaves columns free. They get what only the validation rows span, which the
        # loss never sees, so that the embedding loses no direction to early stopping.
        if (n_free := self.width - self.n_added - len(spread_k)) and len(spread_k) < len(axes_gk):
            left = [x_ng - x_ng @ axes_gk @ axes_gk.T for x_ng in map(_values, validation)]
            if left:
                spare_gs, spare_spread_s = streamed_axes(left, n_free)
                spare_gs = spare_gs[:, spare_spread_s > 1e-3 * spread_k[0]]
        self._start = torch.tensor(axes_gk), torch.tensor(spread_k), torch.tensor(spare_gs)
        self._n_components, self._n_spare = len(spread_k), spare_gs.shape[1]

    def build(self, n_genes: int) -> None:
        if self.network == "paper":
            self.build_paper(n_genes)
            return
        self._n_components = self._n_components or self.width - self.n_added
        self.encoder = self.component_encoder(n_genes, self._n_components, self._n_spare)
        if self._start is not None:
            self.encoder.start_at(*self._start)
            self._start = None
        self.build_on_components(n_genes, self._n_components)

    def embed(self, x_ng: Tensor) -> Tensor:
        return self.encoder.embed(x_ng) if isinstance(self.encoder, OnFixedAxes) else self.encoder(x_ng)

    def untrained(self) -> Self:
        """Return a twin as it was before training: for pca, the same components with nothing learned."""
        twin = type(self)(**self.hparams)
        twin.normaliser, twin._n_components, twin._n_spare = (
            self.normaliser,
            self._n_components,
            self._n_spare,
        )
        twin.build_for(self.n_genes)
        if isinstance(self.encoder, OnFixedAxes):
            twin.encoder.load_state_dict(self.encoder.fixed_state(), strict=False)
        return twin

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        state = checkpoint["state_dict"]
        if "encoder.axes_gk" in state:
            built = self._n_components, self._n_spare
            self._n_components = state["encoder.axes_gk"].shape[1]
            self._n_spare = state["encoder.spare_axes_gs"].shape[1]
            # Rounding on another machine may have found an axis more or fewer.
            if self.is_built and built != (self._n_components, self._n_spare):
                self.build(self.n_genes)
        elif "network" not in checkpoint["hyper_parameters"]:  # format 1 knew only the paper's network
            self.network = "paper"
            if "network" in self.hparams:
                self.hparams["network"] = "paper"
        super().on_load_checkpoint(checkpoint)


def _values(batch: AnyBatch) -> np.ndarray:
    return batch.x_ng.float().cpu().numpy()
