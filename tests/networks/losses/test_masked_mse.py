import pytest
import torch

from bulkrna.networks.losses.masked_mse import masked_mse


def test_only_masked_entries_count():
    predicted = torch.tensor([[1.0, 100.0], [3.0, 0.0]], requires_grad=True)
    masked = torch.tensor([[True, False], [True, True]])
    loss = masked_mse(predicted, torch.ones(2, 2), masked)
    loss.backward()
    assert loss.item() == pytest.approx((0 + 4 + 1) / 3)
    assert predicted.grad[0, 1] == 0


def test_nothing_masked_is_zero_and_not_nan():
    assert masked_mse(torch.ones(2, 2), torch.zeros(2, 2), torch.zeros(2, 2, dtype=torch.bool)) == 0
