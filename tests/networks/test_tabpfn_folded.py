from copy import deepcopy

import pytest
import torch

from bulkrna.networks import tabpfn_folded
from bulkrna.networks.tabpfn import SmallTabPFN


@pytest.mark.skipif(not tabpfn_folded._KNOWN_RELEASE, reason="this release of tabpfn runs as it is shipped")
@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize(("rows", "columns", "layers", "width"), [(40, 1, 1, 32), (300, 130, 2, 64)])
def test_folded_layers_answer_as_the_packages_own(task, rows, columns, layers, width):
    torch.manual_seed(0)
    stock = SmallTabPFN(task, width, layers).eval()
    with torch.no_grad():
        for weight in stock.parameters():  # many start at zero or one, which would hide a mistake
            weight += 0.1 * torch.randn_like(weight) * weight.requires_grad
    tabpfn_folded.fold_for_cpu((folded := deepcopy(stock)).model)
    x, y = torch.randn(2, rows, columns), torch.randint(3, (2, rows - 10)).float()
    with torch.inference_mode():
        torch.testing.assert_close(folded(x, y), stock(x, y), atol=2e-3, rtol=2e-3)
    assert not isinstance(folded.model.column_aggregator, type(stock.model.column_aggregator))
