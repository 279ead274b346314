"""Contrastive learning between two noisy views of each sample."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from bulkrna.errors import InputError
from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.networks.losses.info_nce import info_nce
from bulkrna.networks.mlp import HIDDEN_WIDTHS, mlp


class Contrastive(EncoderModule):
    """Bring two augmented views of a sample together on the unit sphere, and other samples apart.

    Args:
        width: The embedding's width.
        hidden: The encoder's hidden widths.
        dropout: Probability of dropping a hidden unit.
        noise: Standard deviation of the Gaussian noise added to each value.
        gene_dropout: Probability that a value becomes 0, the gene's training mean.
        scaling: The range of the one factor that multiplies a whole view.
        temperature: InfoNCE's temperature.
    """

    name = "contrastive"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] = HIDDEN_WIDTHS,
        dropout: float = 0.2,
        noise: float = 0.1,
        gene_dropout: float = 0.1,
        scaling: tuple[float, float] = (0.8, 1.2),
        temperature: float = 0.1,
        learning_rate: float = 5e-4,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        if temperature <= 0:
            raise InputError(f"temperature must be above 0, not {temperature}.")
        self.widths = [*hidden, width]
        self.dropout = check_share("dropout", dropout)
        self.gene_dropout = check_share("gene_dropout", gene_dropout)
        self.noise, self.scaling, self.temperature = noise, scaling, temperature

    def build(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.widths], "batch", self.dropout)

    def embed(self, x_ng: Tensor) -> Tensor:
        return functional.normalize(self.encoder(x_ng).float(), dim=1)

    def augment(self, x_ng: Tensor) -> Tensor:
        """Add noise, drop genes and rescale, independently for each row."""
        view_ng = torch.randn_like(x_ng).mul_(self.noise).add_(x_ng)
        view_ng *= torch.rand_like(x_ng).ge_(self.gene_dropout)
        return view_ng.mul_(x_ng.new_empty(len(x_ng), 1).uniform_(*self.scaling))

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        first_nd, second_nd = self.embed(self.augment(x_ng.repeat(2, 1))).chunk(2)
        return {"loss": info_nce(first_nd, second_nd, self.temperature)}
