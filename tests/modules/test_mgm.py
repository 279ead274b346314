import pytest
import torch
from torch import nn

from bulkrna.errors import InputError
from bulkrna.modules.mgm import MaskedGeneModelling


def test_hides_fifteen_percent_and_is_scored_on_those_alone():
    torch.manual_seed(0)
    module, x = MaskedGeneModelling(network="paper"), torch.randn(200, 100)
    module.encoder, module.decoder, inputs = nn.Identity(), nn.Identity(), []
    module.encoder.register_forward_hook(lambda _, given, __: inputs.append(given[0]))
    loss = module.losses(x)["loss"]
    hidden = inputs[0] != x
    assert hidden.float().mean() == pytest.approx(0.15, abs=0.01)
    assert not inputs[0][hidden].any()
    # Copying the input through earns nothing: each hidden value is missed by its whole size.
    assert loss == pytest.approx(x[hidden].square().mean().item())


def test_has_four_layers_with_layer_norm_down_to_500_and_a_mirrored_decoder():
    module = MaskedGeneModelling(network="paper")
    module.build(30)
    down = [
        (layer.in_features, layer.out_features) for layer in module.encoder if isinstance(layer, nn.Linear)
    ]
    up = [(layer.out_features, layer.in_features) for layer in module.decoder if isinstance(layer, nn.Linear)]
    assert down == up[::-1] == [(30, 1024), (1024, 768), (768, 512), (512, 500)]
    assert sum(isinstance(layer, nn.LayerNorm) for layer in module.encoder) == 3


def test_a_share_of_nothing_is_refused():
    with pytest.raises(InputError, match="mask_share must be above 0"):
        MaskedGeneModelling(mask_share=0)
