import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.utils.flop_counter import FlopCounterMode

from bulkrna.networks.tabflex import TabFlex, linear_attention
from bulkrna.networks.tabpfn import SmallTabPFN


@pytest.fixture(autouse=True)
def _seeded_without_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def test_linear_attention_equals_the_full_attention_matrix():
    query, key, value = torch.randn(2, 9, 4), torch.randn(2, 6, 4), torch.randn(2, 6, 3)
    kernel = (F.elu(query) + 1) @ (F.elu(key) + 1).mT
    expected = kernel / kernel.sum(dim=2, keepdim=True) @ value
    torch.testing.assert_close(linear_attention(query, key, value), expected)


def test_tabflex_does_work_in_proportion_to_the_rows():
    def operations(m):
        with FlopCounterMode(display=False) as counter:
            TabFlex(16, layers=2)(torch.randn(1, 2 * m, 5), torch.arange(m)[None] % 3)
        return counter.get_total_flops()

    assert operations(500) == 10 * operations(50)


def test_tabflex_ignores_the_order_of_training_rows_and_never_names_an_absent_class():
    x, y, order = torch.randn(1, 25, 5), torch.arange(20)[None] % 3, torch.randperm(20)
    network = TabFlex(16, layers=2)
    p = network(x, y).softmax(dim=2)
    torch.testing.assert_close(network(torch.cat([x[:, order], x[:, 20:]], 1), y[:, order]).softmax(2), p)
    assert not p[..., 3:].any()


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("cell_width", [32, 64])
def test_an_untrained_tabpfn_follows_least_squares(task, cell_width):
    x = torch.linalg.qr(torch.randn(240, 30)).Q * 240**0.5
    y = x @ torch.randn(30) / 30**0.5 + 0.5 * torch.randn(240)
    y = y / y.std() if task == "regression" else (y > 0).float()
    network = SmallTabPFN(task, cell_width, layers=1)
    logits = network(x[None], y[None, :200])[0]
    score = (
        logits.softmax(1) @ network.model.regression_borders[1:]
        if task == "regression"
        else logits[:, 1] - logits[:, 0]
    )
    slopes = np.linalg.lstsq(x[:200].numpy(), (y[:200] - y[:200].mean()).numpy())[0]
    assert np.corrcoef(score, x[200:].numpy() @ slopes)[0, 1] > 0.85
