import numpy as np
import pytest
import torch

from bulkrna.modules.autoencoder import Autoencoder


def test_the_loss_is_the_mean_squared_error_of_a_reconstruction():
    torch.manual_seed(0)
    module, x = Autoencoder(width=3, hidden=[], network="paper"), torch.randn(12, 5)
    module.build(5)
    down, down_bias, up, up_bias = (parameter.detach().numpy() for parameter in module.parameters())
    code = x.numpy() @ down.T + down_bias
    assert module.losses(x)["loss"].item() == pytest.approx(np.mean((code @ up.T + up_bias - x.numpy()) ** 2))
    np.testing.assert_allclose(module.embed_array(x.numpy()), code, atol=1e-6)


def test_a_sample_embeds_alike_alone_and_in_a_batch_even_during_training():
    module, x = (
        Autoencoder(width=3, hidden=[8], network="paper"),
        np.random.default_rng(0).random((6, 5), dtype=np.float32),
    )
    module.build(5)
    np.testing.assert_allclose(module.embed_array(x[:1]), module.embed_array(x)[:1], atol=1e-6)
    assert module.training
