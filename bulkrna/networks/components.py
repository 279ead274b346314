"""Encoders that start as principal components, so that training only has to improve on them.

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


class OnFixedAxes(nn.Module):
    """An encoder whose linear path is a projection on axes that are never trained.

    Thousands of free weights for each axis would lose the weak directions that often carry a label. The
    axes are parameters only because DDP would send buffers at every step.

    Args:
        n_genes: The input's width.
        n_components: How many axes training works on.
        n_spare: Further axes, which only the embedding uses.
        width: The embedding's width, which is at least that of all its parts.
        n_added: The width of any further part of the embedding.
    """

    spread_k: Tensor
    unit: Tensor

    def __init__(self, n_genes: int, n_components: int, n_spare: int, width: int, n_added: int = 0) -> None:
        super().__init__()
        self.axes_gk = _fixed(torch.zeros(n_genes, n_components))
        self.spare_axes_gs = _fixed(torch.zeros(n_genes, n_spare))
        self.rotation = _fixed(torch.zeros(n_components + n_added + n_spare, width))
        self.register_buffer("spread_k", torch.ones(n_components))
        self.register_buffer("unit", torch.tensor(1.0))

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

    def project(self, x_ng: Tensor) -> Tensor:
        """Return the scores (n, k), at a mean square of about one."""
        return x_ng @ self.axes_gk / self.unit

    def to_genes(self, score_nk: Tensor) -> Tensor:
        """Undo the projection."""
        return (score_nk * self.unit) @ self.axes_gk.T

    def embed(self, x_ng: Tensor) -> Tensor:
        """Return the embedding (n, d)."""
        raise NotImplementedError

    def _rotated(self, x_ng: Tensor, *parts: Tensor) -> Tensor:
        """Join some parts and the spare scores, and spread them evenly over the embedding's columns.

        A later step that standardises columns then keeps the distances; on bare components it would
        blow the weakest up to the size of the strongest.
        """
        return torch.cat([*parts, x_ng @ self.spare_axes_gs / self.unit], dim=1) @ self.rotation


class ComponentEncoder(OnFixedAxes):
    """Weighs the genes, projects them, rescales the scores, and adds a small network's output to them.

    `hidden` and `dropout` are that network's.
    """

    def __init__(
        self, n_genes: int, n_components: int, n_spare: int, width: int, hidden: Sequence[int], dropout: float
    ) -> None:
        super().__init__(n_genes, n_components, n_spare, width)
        self.gene_weights, self.gains = Factors(n_genes), Factors(n_components)
        self.residual = silent_mlp([n_components, *hidden, n_components], dropout)

    def forward(self, x_ng: Tensor) -> Tensor:
        """Return the code (n, k) that objectives train."""
        score_nk = self.project(self.gene_weights(x_ng))
        return self.gains(score_nk) + self.residual(score_nk)

    def embed(self, x_ng: Tensor, code_nk: Tensor | None = None) -> Tensor:
        """Return the embedding, of the rows' own code or of another."""
        return self._rotated(self.gene_weights(x_ng), self(x_ng) if code_nk is None else code_nk)


class ExtendedComponents(OnFixedAxes):
    """Leaves the scores as they are, and sets a small network's `n_added` outputs beside them.

    It suits a loss that cares only for the strongest structure, and would let the rest decay.
    """

    def __init__(
        self,
        n_genes: int,
        n_components: int,
        n_spare: int,
        width: int,
        hidden: Sequence[int],
        dropout: float,
        n_added: int,
    ) -> None:
        super().__init__(n_genes, n_components, n_spare, width, n_added)
        self.n_added = n_added
        self.residual = silent_mlp([n_components, *hidden, n_added], dropout)

    def forward(self, score_nk: Tensor) -> Tensor:
        """From `project`'s scores, return the code that is trained: the leading ones plus the outputs."""
        return nn.functional.pad(score_nk, (0, self.n_added))[:, : self.n_added] + self.residual(score_nk)

    def embed(self, x_ng: Tensor) -> Tensor:
        score_nk = self.project(x_ng)
        return self._rotated(x_ng, score_nk, self.residual(score_nk))


def _fixed(values: Tensor) -> nn.Parameter:
    return nn.Parameter(values, requires_grad=False)
