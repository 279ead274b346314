"""Squared error on the hidden genes alone."""

from torch import Tensor


def masked_mse(predicted_ng: Tensor, actual_ng: Tensor, masked_ng: Tensor) -> Tensor:
    """Mean squared error over the entries where ``masked_ng`` is true; zero if there are none."""
    error_ng = (predicted_ng - actual_ng) * masked_ng
    return error_ng.square().sum() / masked_ng.count_nonzero().clamp(min=1)
