"""Layers that treat each token alone, and the chunks that keep their work inside the CPU's cache."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from bulkrna.networks.hardware import fast_linear

# Values in a chunk's widest activation. About 6 MB in float32: large enough for matrix
# products to run at full speed, and small enough to stay in cache between them.
CHUNK_VALUES = 1_500_000


def gene_chunk(x_ngd: Tensor, widest: int) -> int:
    """How many genes to work on at once when each token grows to `widest` values."""
    if x_ngd.device.type != "cpu":
        return x_ngd.shape[1]
    return max(32, CHUNK_VALUES // (widest * len(x_ngd)))


def by_chunks(work: Callable[..., Tensor], size: int, x_ngd: Tensor, *others: Tensor) -> Tensor:
    """Return `work(x, *others)`, which treats each token alone, done on `size` genes at a time.

    Where no gradient is kept the result is written over `x`, since fresh memory is slow to come by.
    """
    chunks = zip(*(each.split(size, dim=1) for each in (x_ngd, *others)), strict=True)
    if torch.is_grad_enabled():
        return torch.cat([work(*chunk) for chunk in chunks], dim=1)
    for chunk in chunks:
        chunk[0].copy_(work(*chunk))
    return x_ngd


class Dense(nn.Linear):
    """A linear layer that uses the quickest kernel at hand."""

    def forward(self, x: Tensor) -> Tensor:
        return fast_linear(x, self.weight, self.bias)


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Linear, ReLU, linear."""
    return nn.Sequential(Dense(inputs, hidden), nn.ReLU(inplace=True), Dense(hidden, outputs))
