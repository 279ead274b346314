"""The fixed gene graph that a graph convolution (Kipf and Welling, ICLR 2017) spreads tokens over."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class GeneGraph(nn.Module):
    """Gives each gene the weighted sum of its neighbours' tokens. It has no edges until `connect`.

    Edges are plain buffers sorted by receiver, so checkpoints carry them and DDP can broadcast them.
    """

    senders: Tensor
    weights: Tensor
    starts_g: Tensor

    def __init__(self, n_genes: int) -> None:
        super().__init__()
        self.register_buffer("senders", torch.zeros(0, dtype=torch.long))
        self.register_buffer("weights", torch.zeros(0))
        self.register_buffer("starts_g", torch.zeros(n_genes, dtype=torch.long))
        self.register_load_state_dict_pre_hook(_make_room_for_edges)

    def connect(self, edges: Tensor, weights: Tensor) -> None:
        """Replace the edges. Edge k sends from `edges[1, k]` to `edges[0, k]`; no self-loop is added.

        Each weight is divided by the square roots of both ends' weighted in-degrees.
        """
        receivers, senders = edges.to(self.starts_g)
        weights = weights.to(self.weights)
        degree_g = weights.new_zeros(len(self.starts_g)).index_add_(0, receivers, weights)
        scale_g = degree_g.rsqrt().masked_fill(degree_g == 0, 0)
        receivers, order = receivers.sort(stable=True)
        self.senders = senders[order]
        self.weights = scale_g[self.senders] * weights[order] * scale_g[receivers]
        self.starts_g = torch.searchsorted(receivers, torch.arange(len(degree_g), device=receivers.device))

    def forward(self, x_ngd: Tensor) -> Tensor:
        # A bag of embeddings is a sparse matrix product that never holds a token for each edge.
        table = x_ngd.transpose(0, 1).flatten(1)
        summed = F.embedding_bag(
            self.senders, table, self.starts_g, mode="sum", per_sample_weights=self.weights.to(table.dtype)
        )
        return summed.unflatten(1, (len(x_ngd), -1)).transpose(0, 1)


def _make_room_for_edges(graph: GeneGraph, state: dict[str, Tensor], prefix: str, *_: Any) -> None:
    if prefix + "senders" in state:
        count = len(state[prefix + "senders"])
        graph.senders, graph.weights = graph.senders.new_empty(count), graph.weights.new_empty(count)
