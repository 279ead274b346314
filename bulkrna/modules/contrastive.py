"""Contrastive learning between noisy views of a sample, or of a sample and its neighbour."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor
from torch.nn import functional

from bulkrna.bulkformer.coexpression import spread_sample
from bulkrna.errors import InputError
from bulkrna.modules.base import check_share
from bulkrna.modules.batch import AnyBatch
from bulkrna.modules.dense import DenseObjective, Network
from bulkrna.networks.components import ComponentEncoder
from bulkrna.networks.losses.info_nce import info_nce
from bulkrna.networks.mlp import mlp

_TEMPERATURES = {"pca": 0.5, "paper": 0.1}


class Contrastive(DenseObjective):
    """Bring two views together on the unit sphere, and those of other samples apart.

    With the paper's network both views are of one sample. Components already tell such pairs from the
    rest, so there the second view is of a neighbour (Dwibedi et al., 2021), which teaches the network
    the clusters that no straight axis shows. The arguments not listed here are those of `DenseObjective`.

    Args:
        noise: Standard deviation of the Gaussian noise added to each value.
        gene_dropout: Probability that a value becomes 0, the gene's training mean.
        scaling: The range of the one factor that multiplies a whole view.
        temperature: InfoNCE's temperature: by default 0.5 for pca and 0.1 for paper.
        neighbours: For pca, draw the second view from this many nearest of up to 4,096 training samples.
            0 takes the sample itself.
    """

    name = "contrastive"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] | None = None,
        dropout: float = 0.2,
        noise: float = 0.1,
        gene_dropout: float = 0.1,
        scaling: tuple[float, float] = (0.8, 1.2),
        temperature: float | None = None,
        learning_rate: float | None = None,
        weight_decay: float = 0.01,
        network: Network = "pca",
        neighbours: int = 10,
    ) -> None:
        super().__init__(width, hidden, dropout, learning_rate, weight_decay, network)
        self.temperature = _TEMPERATURES[network] if temperature is None else temperature
        if self.temperature <= 0 or neighbours < 0:
            raise InputError(f"Need temperature > 0 and neighbours >= 0, not {temperature}, {neighbours}.")
        self.gene_dropout = check_share("gene_dropout", gene_dropout)
        self.noise, self.scaling, self.neighbours = noise, scaling, neighbours

    def build_paper(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.hidden, self.width], "batch", self.dropout)

    def observe(self, training: Iterable[AnyBatch], study_n: Tensor | None) -> None:
        if self.neighbours and isinstance(self.encoder, ComponentEncoder):
            rows_mg = spread_sample(batch.x_ng.float().cpu().numpy() for batch in training).to(self.device)
            self.observed = {"rows_mg": rows_mg, "direction_mk": self._directions(rows_mg)}

    def embed(self, x_ng: Tensor) -> Tensor:
        if isinstance(self.encoder, ComponentEncoder):  # a sample's distance from the mean is information
            return super().embed(x_ng)
        return functional.normalize(self.encoder(x_ng).float(), dim=1)

    def augment(self, x_ng: Tensor) -> Tensor:
        """Add noise, drop genes and rescale, independently for each row."""
        view_ng = torch.randn_like(x_ng).mul_(self.noise).add_(x_ng)
        view_ng *= torch.rand_like(x_ng).ge_(self.gene_dropout)
        return view_ng.mul_(x_ng.new_empty(len(x_ng), 1).uniform_(*self.scaling))

    def partners(self, x_ng: Tensor) -> Tensor:
        """Return, for each row, the sample that its second view is made from."""
        if not self.observed:
            return x_ng
        rows_mg, direction_mk = (self.observed[name].to(x_ng.device) for name in ("rows_mg", "direction_mk"))
        # A training sample is its own nearest, so that one is passed over.
        skipped = int(self.training)
        count = min(skipped + self.neighbours, len(rows_mg))
        nearest_nj = (self._directions(x_ng) @ direction_mk.T).topk(count).indices
        drawn_n1 = torch.randint(skipped, count, (len(x_ng), 1), device=x_ng.device)
        return rows_mg[nearest_nj.gather(1, drawn_n1)[:, 0]].to(x_ng.dtype)

    def losses(self, x_ng: Tensor, measured_ng: Tensor | None = None) -> dict[str, Tensor]:
        pairs_ng = torch.cat([x_ng, self.partners(x_ng)])
        views_ng = self.augment(pairs_ng)
        if measured_ng is not None:  # an unmeasured value is exactly 0, and gets no noise
            views_ng *= pairs_ng != 0
        first_nd, second_nd = self.encoder(views_ng).chunk(2)
        return {"loss": info_nce(first_nd, second_nd, self.temperature)}

    def _directions(self, x_ng: Tensor) -> Tensor:
        axes_gk: Tensor = self.encoder.axes_gk  # type: ignore[assignment]
        return functional.normalize((x_ng.to(axes_gk) @ axes_gk).float(), dim=1)
