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
from bulkrna.networks.components import ExtendedComponents
from bulkrna.networks.losses.info_nce import info_nce
from bulkrna.networks.mlp import mlp

_TEMPERATURES = {"pca": 0.5, "paper": 0.1}
_MOST_CANDIDATES = 16_384


class Contrastive(DenseObjective):
    """Bring two views together on the unit sphere, and those of other samples apart.

    With the paper's network both views are of one sample. Components already tell such pairs from the
    rest, so there the second view is of a neighbour (Dwibedi et al., 2021), which teaches the network
    the clusters that no straight axis shows. They take a tenth of the embedding's width.
    The arguments not listed here are those of `DenseObjective`.

    Args:
        noise: Standard deviation of the Gaussian noise added to each value.
        gene_dropout: Probability that a value becomes 0, the gene's training mean.
        scaling: The range of the one factor that multiplies a whole view.
        temperature: InfoNCE's temperature: by default 0.5 for pca and 0.1 for paper.
        neighbours: For pca, draw the second view from this many nearest of up to 16,384 training samples.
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
        self.n_added = max(2, width // 10)

    def build_paper(self, n_genes: int) -> None:
        self.encoder = mlp([n_genes, *self.hidden, self.width], "batch", self.dropout)

    def component_encoder(self, n_genes: int, n_components: int, n_spare: int) -> ExtendedComponents:
        return ExtendedComponents(
            n_genes, n_components, n_spare, self.width, self.hidden, self.dropout, self.n_added
        )

    def observe(self, training: Iterable[AnyBatch], study_n: Tensor | None) -> None:
        if self.neighbours and isinstance(encoder := self.encoder, ExtendedComponents):
            scores = (
                encoder.project(batch.x_ng.to(encoder.axes_gk)).float().cpu().numpy() for batch in training
            )
            self.observed = {"score_mk": spread_sample(scores, _MOST_CANDIDATES)}

    def embed(self, x_ng: Tensor) -> Tensor:
        if isinstance(self.encoder, ExtendedComponents):  # a sample's distance from the mean is information
            return super().embed(x_ng)
        return functional.normalize(self.encoder(x_ng).float(), dim=1)

    def augment(self, x_ng: Tensor) -> Tensor:
        """Add noise, drop genes and rescale, independently for each row."""
        view_ng = torch.randn_like(x_ng).mul_(self.noise).add_(x_ng)
        view_ng *= torch.rand_like(x_ng).ge_(self.gene_dropout)
        return view_ng.mul_(x_ng.new_empty(len(x_ng), 1).uniform_(*self.scaling))

    def neighbours_of(self, score_nk: Tensor) -> Tensor:
        """Draw for each row the scores of one of its nearest training samples, by cosine."""
        score_mk = self.observed["score_mk"] = self.observed["score_mk"].to(score_nk.device)
        # A training sample is its own nearest, so that one is passed over.
        skipped = int(self.training)
        count = min(skipped + self.neighbours, len(score_mk))
        nearest_nj = (
            (score_nk.float() @ score_mk.T / score_mk.norm(dim=1).clamp(min=1e-6)).topk(count).indices
        )
        drawn_n1 = torch.randint(skipped, count, (len(score_nk), 1), device=score_nk.device)
        return score_mk[nearest_nj.gather(1, drawn_n1)[:, 0]].to(score_nk.dtype)

    def losses(self, x_ng: Tensor, measured_ng: Tensor | None = None) -> dict[str, Tensor]:
        n_copies = 1 if self.observed else 2
        views = self.augment(x_ng.repeat(n_copies, 1))
        if measured_ng is not None:
            views *= measured_ng.repeat(n_copies, 1)
        if isinstance(self.encoder, ExtendedComponents):
            views = self.encoder.project(views)
        if self.observed:
            views = torch.cat([views, self.neighbours_of(views)])
        first_nd, second_nd = self.encoder(views).chunk(2)
        return {"loss": info_nce(first_nd, second_nd, self.temperature)}
