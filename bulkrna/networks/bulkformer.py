"""BulkFormer (Kang et al., Cell Systems 2026): graph convolutions and Performer layers over genes.

Axes: n samples, g genes, d width.
"""

from typing import Literal, Self

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from bulkrna.networks.gene_graph import GeneGraph
from bulkrna.networks.performer import PerformerLayer
from bulkrna.networks.tokenwise import Dense, by_chunks, gene_chunk, two_layers

Layout = Literal[2025, 2026]

MISSING = -10.0
"""The input for a gene that is masked, or that the cohort lacks."""

DEFAULT_LAYER = 2


class BulkFormer(nn.Module):
    """Turns ln(1 + TPM) into a token for each gene, and tokens back into expression.

    Args:
        n_genes: Size of the vocabulary.
        width: Width of a token.
        blocks: Graph convolutions, each followed by `layers` Performer layers.
        layers: Performer layers in a block.
        heads: Attention heads; must divide `width`.
        identity_width: Width of the vector that identifies a gene (default: `width`).
        layout: 2026 appends three summaries of the sample to each final token, and its head
            corrects masked predictions by their error on the observed genes.
        centred: Read and predict each gene's distance from `mean_g`. The published models do not,
            but a small corpus is then spent on how genes vary instead of on learning their means.
        dropout: Dropout in the Performer layers.
        checkpointing: Recompute each layer in the backward pass instead of storing its activations.
    """

    mean_g: Tensor
    frequencies: Tensor

    def __init__(
        self,
        n_genes: int,
        width: int,
        blocks: int,
        layers: int,
        heads: int,
        identity_width: int | None = None,
        layout: Layout = 2025,
        centred: bool = False,
        dropout: float = 0.0,
        checkpointing: bool = False,
    ) -> None:
        super().__init__()
        self.width, self.layout, self.centred = width, layout, centred
        identity_width = identity_width or width
        self.register_buffer("mean_g", torch.zeros(n_genes))
        self.register_buffer("frequencies", 100.0 ** -(torch.arange(0, width, 2) / width))
        self.gene_vectors = nn.Parameter(0.1 * torch.randn(n_genes, identity_width))
        self.identity = two_layers(identity_width, 4 * width, width)
        self.context = two_layers(n_genes, 4 * width, width)
        self.mixer = two_layers(width, 4 * width, width)
        self.graph = GeneGraph(n_genes)
        self.blocks = nn.ModuleList(
            Block(width, layers, heads, dropout, checkpointing) for _ in range(blocks)
        )
        self.norm = nn.LayerNorm(width)
        self.head = (
            two_layers(width, 4 * width, 1)
            if layout == 2025
            else nn.Sequential(nn.LayerNorm(width + 3), *two_layers(width + 3, width, 1))
        )
        if not centred:  # or the final ReLU may start below zero for every gene, and never learn
            nn.init.ones_(self.head[-1].get_parameter("bias"))
        self._identity_gd: Tensor | None = None
        self.register_load_state_dict_post_hook(BulkFormer._forget_identities)

    def forward(self, x_ng: Tensor, mask_rate: float | None = None) -> Tensor:
        """Predict the expression of every gene (n, g) from those that are not `MISSING`."""
        tokens = self.encode(x_ng, mask_rate=mask_rate)
        chunks = tokens.split(gene_chunk(tokens, 4 * self.width), dim=1)
        predicted_ng = (torch.cat([self.head(chunk) for chunk in chunks], dim=1)[..., 0] + self.mean_g).relu()
        if self.layout == 2025:
            return predicted_ng
        observed_ng = x_ng != MISSING
        return predicted_ng + ~observed_ng * _mean_where(x_ng - predicted_ng, observed_ng)[:, None]

    def embed(self, x_ng: Tensor, pooled: Tensor | None = None, layer: int | None = None) -> Tensor:
        """Average the `pooled` genes' tokens after block `layer` (default: index 2, or the last)."""
        layer = min(DEFAULT_LAYER, len(self.blocks) - 1) if layer is None else layer
        return self.encode(x_ng, layer, keep=pooled).mean(1)

    def encode(
        self, x_ng: Tensor, layer: int = -1, keep: Tensor | None = None, mask_rate: float | None = None
    ) -> Tensor:
        """The tokens (n, g, d) after a block. The last block's are normalised, and in 2026 three wider.

        Args:
            x_ng: ln(1 + TPM), or `MISSING`.
            layer: Index of the last block to run.
            keep: Positions of the genes to return (default: all).
            mask_rate: The first of the 2026 summaries (default: each sample's share of missing genes).
        """
        *earlier, last = self.blocks[: range(len(self.blocks))[layer] + 1]
        tokens = self._tokens(x_ng)
        for block in earlier:
            tokens = block(tokens, self.graph)
        tokens = last(tokens, self.graph, keep)
        if last is not self.blocks[-1]:
            return tokens
        tokens = self.norm(tokens)
        if self.layout == 2025:
            return tokens
        return torch.cat([tokens, _summaries(x_ng, mask_rate)[:, None].expand(-1, tokens.shape[1], -1)], -1)

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._forget_identities()
        return super().train(mode)

    def _tokens(self, x_ng: Tensor) -> Tensor:
        observed_ng = x_ng != MISSING
        whole_ng = x_ng
        if self.centred:
            x_ng = (x_ng - self.mean_g) * observed_ng
            # Unscaled, Adam's steps on thousands of correlated inputs add up and silence the ReLUs.
            whole_ng = x_ng * (self.width / len(self.mean_g)) ** 0.5
        # Once a sample, so float32 is cheaper than a bfloat16 copy of the model's largest matrix.
        with torch.autocast(x_ng.device.type, enabled=False):
            context_n1d = self.context(whole_ng)[:, None]
        size = gene_chunk(x_ng, 4 * self.width)
        tokens = []
        for x, observed, identity in zip(
            x_ng.split(size, 1), observed_ng.split(size, 1), self._identities().split(size), strict=True
        ):
            angle = x[..., None] * self.frequencies
            code = torch.cat([angle.sin(), angle.cos()], dim=-1) * observed[..., None]
            tokens.append(self.mixer(code + identity + context_n1d).to(x_ng.dtype))
        return torch.cat(tokens, dim=1)

    def _identities(self) -> Tensor:
        """Each gene's identity (g, d). It is the same for every sample, so inference computes it once."""
        if self.training or torch.is_grad_enabled():
            self._forget_identities()
            return self.identity(self.gene_vectors)
        if self._identity_gd is None:
            vectors = self.gene_vectors[None]
            chunks = vectors.split(gene_chunk(vectors, 4 * self.width), dim=1)
            with torch.autocast(vectors.device.type, enabled=False):
                self._identity_gd = torch.cat([self.identity(chunk[0]) for chunk in chunks])
        return self._identity_gd.to(self.gene_vectors.device)

    def _forget_identities(self, *_: object) -> None:
        self._identity_gd = None


class Block(nn.Module):
    """A LayerNorm, a graph convolution added to it, then Performer layers."""

    def __init__(self, width: int, layers: int, heads: int, dropout: float, checkpointing: bool) -> None:
        super().__init__()
        self.checkpointing = checkpointing
        self.norm = nn.LayerNorm(width)
        self.convolution = Dense(width, width)
        self.layers = nn.ModuleList(PerformerLayer(width, heads, dropout) for _ in range(layers))

    def forward(self, x_ngd: Tensor, graph: GeneGraph, keep: Tensor | None = None) -> Tensor:
        """Update the tokens, perhaps in place. With `keep`, the last layer works out only those genes."""
        size = gene_chunk(x_ngd, 2 * x_ngd.shape[-1])
        x_ngd = by_chunks(self.norm, size, x_ngd)
        x_ngd = by_chunks(lambda own, linked: own + self.convolution(linked), size, x_ngd, graph(x_ngd))
        for layer in self.layers:
            wanted = keep if layer is self.layers[-1] else None
            if self.checkpointing and torch.is_grad_enabled():
                x_ngd = checkpoint(layer, x_ngd, wanted, use_reentrant=False)
            else:
                x_ngd = layer(x_ngd, wanted)
        return x_ngd


def _summaries(x_ng: Tensor, mask_rate: float | None) -> Tensor:
    """The mask rate, the mean observed value and the share of inputs that are not 0 (n, 3)."""
    observed_ng = x_ng != MISSING
    rate_n = (~observed_ng).float().mean(1) if mask_rate is None else x_ng.new_full((len(x_ng),), mask_rate)
    return torch.stack([rate_n, _mean_where(x_ng, observed_ng), (x_ng != 0).float().mean(1)], dim=1).to(
        x_ng.dtype
    )


def _mean_where(x_ng: Tensor, counted_ng: Tensor) -> Tensor:
    return (x_ng * counted_ng).sum(1) / counted_ng.sum(1).clamp(min=1)
