"""An encoder that starts as principal components, so that training only has to improve on them.

Axes: n samples, g genes, k components, s spare components, d the embedding's width.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from bulkrna.networks.mlp import mlp

# Adam moves every number at one pace, and a log-scale factor has much further to go than a weight.
_PACE_OF_FACTORS = 10


class Factors(nn.Module):
    """Multiplies each column by a learned positive number that starts at one."""

    def __init__(self, n_columns: int) -> None:
        super().__init__()
        self.logs = nn.Parameter(torch.zeros(n_columns))

    def forward(self, x: Tensor) -> Tensor:
        return x * (_PACE_OF_FACTORS * self.logs).exp()


def silent_mlp(widths: Sequence[int], dropout: float) -> nn.Sequential:
    """Return a network whose output is zero until it is trained."""
    network = mlp(widths, "layer", dropout)
    for parameter in network[-1].parameters():
        nn.init.zeros_(parameter)
    return network


class ComponentEncoder(nn.Module):
    """Weighs the genes, projects them on fixed axes, rescales the scores and adds a small network's output.

    The axes are never trained: thousands of free weights for each would lose the weak directions that
    often carry a label. They are parameters only because DDP would send buffers at every step.

    Args:
        n_genes: The input's width.
        n_components: How many axes training works on.
        n_spare: Further axes, which only `embed` uses.
        width: The embedding's width, at least the number of all axes.
        hidden: The hidden widths of the added network.
        dropout: Probability of dropping one of its hidden units.
    """

    spread_k: Tensor
    unit: Tensor

    def __init__(
        self, n_genes: int, n_components: int, n_spare: int, width: int, hidden: Sequence[int], dropout: float
    ) -> None:
        super().__init__()
        self.axes_gk = _fixed(torch.zeros(n_genes, n_components))
        self.spare_axes_gs = _fixed(torch.zeros(n_genes, n_spare))
        self.rotation = _fixed(torch.zeros(n_components + n_spare, width))
        self.register_buffer("spread_k", torch.ones(n_components))
        self.register_buffer("unit", torch.tensor(1.0))
        self.gene_weights, self.gains = Factors(n_genes), Factors(n_components)
        self.residual = silent_mlp([n_components, *hidden, n_components], dropout)

    @torch.no_grad()
    def start_at(self, axes_gk: Tensor, spread_k: Tensor, spare_axes_gs: Tensor) -> None:
        """Take unit axes, and the root mean square of the training rows' scores on them."""
        self.axes_gk.copy_(axes_gk)
        self.spare_axes_gs.copy_(spare_axes_gs)
        self.unit.fill_(float(spread_k.square().mean().sqrt()) or 1.0)
        self.spread_k.copy_((spread_k / self.unit).clamp(min=1e-3))
        nn.init.orthogonal_(self.rotation)

    def fixed_state(self) -> dict[str, Tensor]:
        """Return what `start_at` set, which training leaves alone."""
        return dict(self.named_parameters(recurse=False)) | dict(self.named_buffers(recurse=False))

    def forward(self, x_ng: Tensor) -> Tensor:
        """Return the code (n, k) that objectives train."""
        score_nk = self.gene_weights(x_ng) @ self.axes_gk / self.unit
        return self.gains(score_nk) + self.residual(score_nk)

    def to_genes(self, code_nk: Tensor) -> Tensor:
        """Undo the projection."""
        return (code_nk * self.unit) @ self.axes_gk.T

    def embed(self, x_ng: Tensor, code_nk: Tensor) -> Tensor:
        """Append the spare scores to a code, and spread them all evenly over the embedding's columns.

        A later step that standardises columns then keeps the distances; on bare components it would
        blow the weakest up to the size of the strongest.
        """
        spare_ns = self.gene_weights(x_ng) @ self.spare_axes_gs / self.unit
        return torch.cat([code_nk, spare_ns], dim=1) @ self.rotation


def _fixed(values: Tensor) -> nn.Parameter:
    return nn.Parameter(values, requires_grad=False)
