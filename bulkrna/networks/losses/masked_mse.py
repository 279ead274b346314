"""Squared error on some of the genes."""

from torch import Tensor
from torch.nn import functional


def masked_mse(predicted_ng: Tensor, actual_ng: Tensor, masked_ng: Tensor | None) -> Tensor:
    """Mean squared error over the entries that `masked_ng` marks, or over all; zero if there are none."""
    if masked_ng is None:
        return functional.mse_loss(predicted_ng, actual_ng)
    error_ng = (predicted_ng - actual_ng) * masked_ng
    return error_ng.square().sum() / masked_ng.count_nonzero().clamp(min=1)
