"""Masked gene modelling."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import R2Score

from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.networks.losses.masked_mse import masked_mse
from bulkrna.networks.mlp import HIDDEN_WIDTHS, mlp


class MaskedGeneModelling(EncoderModule):
    """Hide some genes and predict them from the rest, through the embedding.

    Args:
        width: The embedding's width.
        hidden: The encoder's hidden widths; the decoder mirrors them.
        dropout: Probability of dropping a hidden unit.
        mask_share: The share of values hidden. A hidden value becomes 0, the gene's training mean.
    """

    name = "mgm"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] = HIDDEN_WIDTHS,
        dropout: float = 0.2,
        mask_share: float = 0.15,
        learning_rate: float = 5e-4,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        self.widths = [*hidden, width]
        self.dropout = check_share("dropout", dropout)
        self.mask_share = check_share("mask_share", mask_share, allow_zero=False)
        self.scores["r2"] = R2Score()

    def build(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.widths], "layer", self.dropout)
        self.decoder = mlp([*self.widths[::-1], n_genes], "layer", self.dropout)

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        masked_ng = torch.rand_like(x_ng) < self.mask_share
        predicted_ng = self.decoder(self.encoder(x_ng * ~masked_ng))
        if not self.training:
            self.track("r2", predicted_ng[masked_ng], x_ng[masked_ng])
        return {"loss": masked_mse(predicted_ng, x_ng, masked_ng)}
