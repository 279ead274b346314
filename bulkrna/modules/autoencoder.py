"""The deterministic autoencoder."""

from collections.abc import Sequence

from torch import Tensor
from torch.nn import functional
from torchmetrics import R2Score

from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.networks.mlp import HIDDEN_WIDTHS, mlp


class Autoencoder(EncoderModule):
    """Reconstruct every gene from the embedding, under mean squared error.

    Args:
        width: The embedding's width.
        hidden: The encoder's hidden widths; the decoder mirrors them.
        dropout: Probability of dropping a hidden unit.
    """

    name = "autoencoder"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] = HIDDEN_WIDTHS,
        dropout: float = 0.2,
        learning_rate: float = 5e-4,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        self.widths = [*hidden, width]
        self.dropout = check_share("dropout", dropout)
        self.scores["r2"] = R2Score()

    def build(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.widths], "batch", self.dropout)
        self.decoder = mlp([*self.widths[::-1], n_genes], "batch", self.dropout)

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        predicted_ng = self.decoder(self.encoder(x_ng))
        self.track("r2", predicted_ng.flatten(), x_ng.flatten())
        return {"loss": functional.mse_loss(predicted_ng, x_ng)}
