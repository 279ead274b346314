"""The deterministic autoencoder."""

from collections.abc import Sequence

from torch import Tensor
from torchmetrics import R2Score

from bulkrna.modules.dense import DenseObjective, Network
from bulkrna.networks.components import ComponentEncoder, silent_mlp
from bulkrna.networks.losses.masked_mse import masked_mse
from bulkrna.networks.mlp import mlp


class Autoencoder(DenseObjective):
    """Reconstruct every gene from the embedding, under mean squared error.

    The arguments are those of `DenseObjective`. The decoder mirrors the hidden widths.
    """

    name = "autoencoder"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] | None = None,
        dropout: float = 0.2,
        learning_rate: float | None = None,
        weight_decay: float = 0.01,
        network: Network = "pca",
    ) -> None:
        super().__init__(width, hidden, dropout, learning_rate, weight_decay, network)
        self.scores["r2"] = R2Score()

    def build_paper(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.hidden, self.width], "batch", self.dropout)
        self.decoder = mlp([self.width, *self.hidden[::-1], n_genes], "batch", self.dropout)

    def build_on_components(self, n_genes: int, n_components: int) -> None:
        self.decoder = silent_mlp([n_components, *self.hidden[::-1], n_genes], self.dropout)

    def losses(self, x_ng: Tensor, measured_ng: Tensor | None = None) -> dict[str, Tensor]:
        code = self.encoder(x_ng)
        predicted_ng = self.decoder(code)
        if isinstance(self.encoder, ComponentEncoder):
            predicted_ng = predicted_ng + self.encoder.to_genes(code)
        self.track("r2", predicted_ng, x_ng, measured_ng)
        return {"loss": masked_mse(predicted_ng, x_ng, measured_ng)}
