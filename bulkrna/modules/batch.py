"""What a module is trained on."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from bulkrna.errors import InputError


class Batch(NamedTuple):
    """Normalised expression, and each sample's position in the corpus."""

    x_ng: Tensor
    row_n: Tensor


class BatchWithGaps(NamedTuple):
    """A `Batch` in which some values were not measured. They are 0, the gene's training mean."""

    x_ng: Tensor
    row_n: Tensor
    measured_ng: Tensor


AnyBatch = Batch | BatchWithGaps


def batch_of(x_ng: Tensor, row_n: Tensor) -> AnyBatch:
    """Make a batch from values in which NaN marks what was not measured."""
    if not x_ng.sum().isnan():
        return Batch(x_ng, row_n)
    return BatchWithGaps(x_ng.nan_to_num(0), row_n, ~x_ng.isnan())


def as_batch(given: Any) -> AnyBatch:
    """Accept what any DataLoader yields: samples by genes, alone or first in a tuple."""
    if isinstance(given, AnyBatch):
        return given
    x_ng = given[0] if isinstance(given, tuple | list) else given
    if not isinstance(x_ng, Tensor) or x_ng.ndim != 2:
        raise InputError("A batch must be a tensor of samples by genes, or a tuple that starts with one.")
    return batch_of(x_ng.float() if x_ng.dtype == torch.float64 else x_ng, torch.arange(len(x_ng)))


def measured_in(batch: AnyBatch) -> Tensor | None:
    """Mark the measured values, or return None if all are."""
    return batch.measured_ng if isinstance(batch, BatchWithGaps) else None
