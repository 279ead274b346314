"""Masked gene modelling."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torchmetrics import R2Score

from bulkrna.modules.base import check_share
from bulkrna.modules.dense import DenseObjective, Network
from bulkrna.networks.components import ComponentEncoder, Factors
from bulkrna.networks.losses.masked_mse import masked_mse
from bulkrna.networks.mlp import mlp

_MASK_SHARES = {"pca": 0.5, "paper": 0.15}


class MaskedGeneModelling(DenseObjective):
    """Hide some genes and predict them from the rest, through the embedding.

    The arguments not listed here are those of `DenseObjective`.

    Args:
        mask_share: The share of values hidden: by default 0.5 for pca, and 0.15 for paper. A hidden
            value becomes 0, the gene's training mean.
    """

    name = "mgm"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] | None = None,
        dropout: float = 0.2,
        mask_share: float | None = None,
        learning_rate: float | None = None,
        weight_decay: float = 0.01,
        network: Network = "pca",
    ) -> None:
        super().__init__(width, hidden, dropout, learning_rate, weight_decay, network)
        share = _MASK_SHARES[network] if mask_share is None else mask_share
        self.mask_share = check_share("mask_share", share, allow_zero=False)
        self.scores["r2"] = R2Score()

    def build_paper(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.hidden, self.width], "layer", self.dropout)
        self.decoder = mlp([self.width, *self.hidden[::-1], n_genes], "layer", self.dropout)

    def build_on_components(self, n_genes: int, n_components: int) -> None:
        # A linear decoder leaves every bend to the encoder, where a linear head can use it.
        self.decoder = Factors(n_components)  # type: ignore[assignment]

    def losses(self, x_ng: Tensor, measured_ng: Tensor | None = None) -> dict[str, Tensor]:
        masked_ng = torch.rand_like(x_ng) < self.mask_share
        if isinstance(self.encoder, ComponentEncoder):
            # Scaled so that the scores are as large as those of the whole samples that get embedded.
            code_nk = self.encoder(x_ng * ~masked_ng / (1 - self.mask_share))
            predicted_ng = self.encoder.to_genes(self.decoder(code_nk))
        else:
            predicted_ng = self.decoder(self.encoder(x_ng * ~masked_ng))
        scored_ng = masked_ng if measured_ng is None else masked_ng & measured_ng
        self.track("r2", predicted_ng, x_ng, scored_ng)
        return {"loss": masked_mse(predicted_ng, x_ng, scored_ng)}
