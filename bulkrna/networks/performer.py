"""A Performer layer: softmax attention in linear time (Choromanski et al., ICLR 2021).

Axes: n samples, g genes, d width, h heads, e head width, m random features.
"""

import math

import torch
from torch import Tensor, nn

from bulkrna.networks.tokenwise import Dense, by_chunks, gene_chunk

# Added to every random feature, as in performer-pytorch, with which the published weights were trained.
FEATURE_FLOOR = 1e-4


class PerformerLayer(nn.Module):
    """Pre-norm FAVOR+ attention, then a pre-norm feed-forward network, each with a residual.

    Genes are visited twice, a chunk at a time: first to sum all keys and values into one small
    memory, then to let each gene query it. No tensor of genes by random features is ever whole.

    Args:
        width: Width of a token.
        heads: Attention heads; must divide `width`.
        dropout: Dropout on both residual branches.
    """

    def __init__(self, width: int, heads: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width)
        self.attention = FavorAttention(width, heads)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), Dense(width, 4 * width), nn.GELU(), Dense(4 * width, width)
        )
        self.dropout = nn.Dropout(dropout)
        self.widest = max(4 * width, heads * len(self.attention.directions_me))

    def forward(self, x_ngd: Tensor, keep: Tensor | None = None) -> Tensor:
        """Update the tokens. With `keep`, all genes are attended to but only those are returned.

        The input may be overwritten, as in `by_chunks`.
        """
        size = gene_chunk(x_ngd, self.widest)
        memory = self.attention.combine(
            [self.attention.summarise(self.attention_norm(chunk)) for chunk in x_ngd.split(size, dim=1)]
        )
        wanted = x_ngd if keep is None else x_ngd[:, keep]
        return by_chunks(lambda chunk: self._update(chunk, memory), size, wanted)

    def _update(self, x_ngd: Tensor, memory: Tensor) -> Tensor:
        x_ngd = x_ngd + self.dropout(self.attention(self.attention_norm(x_ngd), memory))
        return x_ngd + self.dropout(self.feed_forward(x_ngd))


class FavorAttention(nn.Module):
    """Attention through positive random features: `summarise` chunks, `combine` them, then query."""

    directions_me: Tensor

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.out = (Dense(width, width) for _ in range(4))
        self.register_buffer("directions_me", orthogonal_directions(width // heads))

    def summarise(self, x_ngd: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Sum a chunk's values, weighted by each random feature of its keys.

        Returns:
            The weighted sums (n, h, m, e + 1), the plain sums (n, h, 1, e + 1), and the base-2
            exponent that was taken out of the features (n, h, 1, 1). The extra column sums ones,
            and becomes the softmax's denominator.
        """
        features_nhgm, peak = self._features(self.key(x_ngd), over=(-2, -1))
        value_nhge = nn.functional.pad(self._split_heads(self.value(x_ngd)), (0, 1), value=1.0)
        weighted = (value_nhge.mT @ features_nhgm).mT
        return weighted, value_nhge.sum(-2, keepdim=True, dtype=torch.float32), peak

    @staticmethod
    def combine(summaries: list[tuple[Tensor, Tensor, Tensor]]) -> Tensor:
        """Join the chunks' sums into a memory (n, h, m, e + 1), as if they had shared one exponent."""
        weighted, plain, peaks = zip(*summaries, strict=True)
        peak_cnh11 = torch.stack(peaks).float()
        memory = FEATURE_FLOOR * torch.stack(plain).sum(0)
        for sums, scale in zip(weighted, (peak_cnh11 - peak_cnh11.amax(0)).exp2(), strict=True):
            memory = memory + scale * sums
        # Any common factor cancels between numerator and denominator; this one keeps float16 finite.
        return memory / memory[..., -1:].sum(-2, keepdim=True).detach()

    def forward(self, x_ngd: Tensor, memory: Tensor) -> Tensor:
        """Attend from these genes to all the genes in `memory`."""
        features_nhgm, _ = self._features(self.query(x_ngd), over=(-1,))
        read = features_nhgm @ memory.to(features_nhgm.dtype) + FEATURE_FLOOR * memory.sum(-2, keepdim=True)
        numerator, denominator = read.split([read.shape[-1] - 1, 1], dim=-1)
        return self.out((numerator / denominator).to(x_ngd.dtype).transpose(1, 2).flatten(2))

    def _features(self, x_ngd: Tensor, over: tuple[int, ...]) -> tuple[Tensor, Tensor]:
        """exp(w·x - |x|²/2 - peak) for each direction w, where peak is the largest w·x along `over`."""
        x_nhge = self._split_heads(x_ngd).contiguous()
        scale = x_nhge.shape[-1] ** -0.25
        # Exponents are in base 2 because exp2 is several times quicker than exp on a CPU.
        to_base_2 = math.log2(math.e)
        exponent_nhgm = x_nhge @ (self.directions_me.T * (scale * to_base_2)).to(x_nhge.dtype)
        peak = exponent_nhgm.detach().amax(over, keepdim=True)
        offset = x_nhge.square().sum(-1, keepdim=True) * (scale**2 * to_base_2 / 2) + peak
        return exponent_nhgm.sub_(offset).exp2_(), peak

    def _split_heads(self, x_ngd: Tensor) -> Tensor:
        return x_ngd.unflatten(-1, (self.heads, -1)).transpose(1, 2)


def orthogonal_directions(head_width: int) -> Tensor:
    """Draw e·ln(e) Gaussian directions that are orthogonal within each run of e."""
    count = max(1, int(head_width * math.log(head_width)))
    bases = [nn.init.orthogonal_(torch.empty(head_width, head_width)) for _ in range(0, count, head_width)]
    return torch.cat(bases)[:count] * torch.randn(count, head_width).norm(dim=1, keepdim=True)
