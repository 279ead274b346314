import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

from bulkrna.modules.vae import VAE


def built(**options):
    torch.manual_seed(0)
    module = VAE(hidden=[], network="paper", **options)
    module.build(5)
    return module


def test_the_loss_is_squared_error_plus_a_tenth_of_the_divergence_per_gene():
    module, x = built(width=3), torch.randn(12, 5)
    mean, log_variance = module.encoder(x).split(3, dim=1)
    posterior = Normal(mean, (log_variance / 2).exp())
    torch.manual_seed(1)
    error = (module.decoder(posterior.rsample()) - x).square().sum()
    expected = (error + 0.1 * kl_divergence(posterior, Normal(0, 1)).sum()) / (12 * 5)
    torch.manual_seed(1)
    torch.testing.assert_close(module.losses(x)["loss"], expected)


def test_exports_the_mean_unless_seeded_and_then_the_same_draw_in_any_batch():
    x = np.random.default_rng(0).random((20, 5), dtype=np.float32)
    mean, log_variance = (part.detach().numpy() for part in built().posterior(torch.from_numpy(x)))
    np.testing.assert_array_equal(built().embed_array(x), mean)
    drawn = built(sampling_seed=0).embed_array(x)
    noise = (drawn - mean) / np.exp(log_variance / 2)
    assert (noise.mean(), noise.std(axis=0, ddof=1).mean()) == pytest.approx((0, 1), abs=0.04)
    np.testing.assert_allclose(built(sampling_seed=0).embed_array(x[[7, 2]]), drawn[[7, 2]], atol=1e-5)
    assert not np.allclose(built(sampling_seed=1).embed_array(x), drawn)
