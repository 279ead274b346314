import math

import pytest
import torch
import torch.nn.functional as F

from bulkrna.modules.pfn import PriorFitting
from bulkrna.modules.soap import Soap
from bulkrna.networks.tabflex import TabFlex
from bulkrna.networks.tabpfn import SmallTabPFN


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_the_class_loss_is_cross_entropy_over_the_known_labels():
    network, x, context = TabFlex(8, layers=1), torch.randn(2, 15, 4), torch.arange(20).view(2, 10) % 3
    query = torch.randint(-1, 3, (2, 5, 4))
    logits = network(x, context).permute(0, 2, 1)[..., None].expand(-1, -1, -1, 4)
    expected = F.cross_entropy(logits, query, ignore_index=-1)
    torch.testing.assert_close(PriorFitting(network).loss(x, context, query), expected)


def test_the_regression_loss_is_the_gaussian_one_for_a_gaussian_prediction(monkeypatch):
    network, query = SmallTabPFN(layers=1), torch.randn(1, 200, 1).clamp(-2, 2)
    logits = torch.distributions.Normal(0.5, 1).cdf(network.model.regression_borders).diff().log()
    monkeypatch.setattr(network, "forward", lambda *_: logits.expand(1, 200, -1))
    squared = (query - 0.5).square().mean().item()
    expected = squared + squared / 2 + math.log(2 * math.pi) / 2
    assert PriorFitting(network).loss(None, None, query).item() == pytest.approx(expected, abs=0.02)


def test_soap_solves_an_ill_conditioned_problem_that_adam_does_not():
    rotation = torch.linalg.qr(torch.randn(8, 8)).Q
    inputs, truth = rotation * torch.logspace(0, -2.5, 8) @ rotation.T, torch.randn(8, 8)

    def error_with(optimiser_class):
        weight = torch.zeros(8, 8, requires_grad=True)
        optimiser = optimiser_class([weight], lr=0.05)
        for _ in range(300):
            optimiser.zero_grad()
            ((weight - truth) @ inputs).square().sum().backward()
            optimiser.step()
        return (weight - truth).square().mean()

    assert error_with(Soap) < error_with(torch.optim.Adam) / 10
