"""Layers that treat each token alone, and the chunks that keep their work inside the CPU's cache."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Values in a chunk's widest activation. About 6 MB in float32: large enough for matrix
# products to run at full speed, and small enough to stay in cache between them.
CHUNK_VALUES = 1_500_000


def gene_chunk(x_ngd: Tensor, widest: int) -> int:
    """How many genes to work on at once when each token grows to `widest` values."""
    if x_ngd.device.type != "cpu":
        return x_ngd.shape[1]
    return max(32, CHUNK_VALUES // (widest * len(x_ngd)))


class Dense(nn.Linear):
    """A linear layer that uses the quickest kernel at hand."""

    def forward(self, x: Tensor) -> Tensor:
        if _suits_onednn(x):
            return torch.ops.mkldnn._linear_pointwise(x, self.weight, self.bias, "none", [], "")
        return F.linear(x, self.weight, self.bias)


def _suits_onednn(x: Tensor) -> bool:
    # PyTorch sends float32 products to MKL, which runs at half of oneDNN's speed on AMD
    # processors. The oneDNN operator has no gradient and ignores autocast.
    return (
        x.device.type == "cpu"
        and x.dtype == torch.float32
        and not torch.is_grad_enabled()
        and not torch.is_autocast_enabled("cpu")
        and torch.backends.mkl.is_available()
        and torch.backends.mkldnn.is_available()
    )


def two_layers(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Linear, ReLU, linear."""
    return nn.Sequential(Dense(inputs, hidden), nn.ReLU(inplace=True), Dense(hidden, outputs))
