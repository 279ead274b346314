"""The fully connected network behind every self-supervised objective."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from torch import nn

from bulkrna.errors import InputError


def mlp(widths: Sequence[int], norm: Literal["layer", "batch"], dropout: float) -> nn.Sequential:
    """Join linear layers with normalisation, ReLU and dropout; the last layer stays linear.

    Args:
        widths: The input width, each hidden width, then the output width.
        norm: Layer normalisation comes before the ReLU and batch normalisation after it, as in the paper.
        dropout: Probability of dropping a hidden unit.
    """
    if min(widths) < 1:
        raise InputError(f"Layer widths must be positive, not {list(widths)}.")
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths[:-1]):
        between = (
            [nn.LayerNorm(outputs), nn.ReLU()] if norm == "layer" else [nn.ReLU(), nn.BatchNorm1d(outputs)]
        )
        layers += [nn.Linear(inputs, outputs), *between, nn.Dropout(dropout)]
    return nn.Sequential(*layers, nn.Linear(widths[-2], widths[-1]))
