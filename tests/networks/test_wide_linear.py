import copy

import pytest
import torch
from torch import nn

from bulkrna.networks.wide_linear import WideLinear


@pytest.mark.parametrize(("uses", "accumulate"), [(1, False), (2, False), (1, True)])
def test_trains_as_a_linear_layer_under_autocast(uses, accumulate):
    torch.manual_seed(0)
    ours, plain = WideLinear(16, 16), nn.Linear(16, 16)
    plain.load_state_dict(ours.state_dict())
    for x in torch.randn(3, 5, 16):
        results = []
        for layer in (ours, plain):
            output = start = x.clone().requires_grad_()
            with torch.autocast("cpu", torch.bfloat16, cache_enabled=False):
                for _ in range(uses):
                    output = layer(output)
            if not accumulate:
                layer.zero_grad()
            output.float().square().sum().backward()
            with torch.no_grad():
                layer.weight -= 0.01 * layer.weight.grad
            results.append([output, start.grad, layer.weight.grad, layer.bias.grad])
        torch.testing.assert_close(*results, rtol=0.02, atol=0.02)


def test_reuses_the_memory_of_its_gradient_and_leaves_it_out_of_copies():
    layer, addresses = WideLinear(16, 4), []
    for _ in range(3):
        with torch.autocast("cpu", torch.bfloat16):
            loss = layer(torch.ones(2, 16)).sum()
        layer.zero_grad()
        loss.backward()
        addresses.append(layer.weight.grad.untyped_storage())
    assert len({storage.data_ptr() for storage in addresses}) == 1
    assert not copy.deepcopy(layer)._kept
