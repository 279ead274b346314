"""What a model learns about its genes before training, when it does not start from the authors' files."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from bulkrna.networks.bulkformer import MISSING
from bulkrna.networks.gene_graph import GeneGraph

# Enough to know a correlation to within about 0.02.
MOST_SAMPLES = 4096
# Rows of the correlation matrix held at once: 80 MB at 20,000 genes, where the whole is 1.6 GB.
GENES_AT_ONCE = 1024


class Genes(NamedTuple):
    """Each gene's mean and variance over its observed values, and the co-expression graph."""

    mean_g: Tensor
    variance_g: Tensor
    graph: GeneGraph


def spread_sample(blocks: Iterable[np.ndarray], most: int = MOST_SAMPLES) -> Tensor:
    """Keep at most `most` evenly spaced rows of a stream, since a corpus is often sorted by study."""
    kept: list[np.ndarray] = []
    step, seen = 1, 0
    for block in blocks:
        kept += [row.copy() for row in block[-seen % step :: step]]
        seen += len(block)
        while len(kept) > most:
            kept, step = kept[::2], 2 * step
    return torch.from_numpy(np.stack(kept))


def describe_genes(x_ng: Tensor, neighbours: int) -> Genes:
    """Measure the genes, and link each to the `neighbours` others that correlate most with it."""
    observed_ng = x_ng != MISSING
    count_g = observed_ng.sum(0).clamp(min=1)
    # In float64 the mean of a constant gene is exact, so rounding cannot pass for correlation.
    mean_g = ((x_ng * observed_ng).sum(0, dtype=torch.float64) / count_g).float()
    deviation_ng = (x_ng - mean_g) * observed_ng
    graph = GeneGraph(len(mean_g))
    graph.connect(*_strongest_edges(F.normalize(deviation_ng.T, dim=1), neighbours))
    return Genes(mean_g, deviation_ng.square().sum(0) / count_g, graph)


def _strongest_edges(unit_gn: Tensor, neighbours: int) -> tuple[Tensor, Tensor]:
    edges, weights = [], []
    for receivers in torch.arange(len(unit_gn)).split(GENES_AT_ONCE):
        correlation = (unit_gn[receivers] @ unit_gn.T).scatter_(1, receivers[:, None], 0.0)
        best, senders = correlation.topk(min(neighbours, len(unit_gn)), dim=1)
        # The convolution adds neighbours up, so a gene that moves the other way would cancel them.
        positive = best > 0
        edges.append(torch.stack([receivers[:, None].expand_as(senders)[positive], senders[positive]]))
        weights.append(best[positive])
    return torch.cat(edges, dim=1), torch.cat(weights)
