import torch
from torch.distributions import Normal, kl_divergence

from bulkrna.networks.losses.gaussian_kl import gaussian_kl


def test_equals_the_divergence_from_torch_distributions():
    mean, log_variance = torch.randn(2, 7, 5, generator=torch.Generator().manual_seed(0))
    expected = kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1)).sum() / 7
    torch.testing.assert_close(gaussian_kl(mean, log_variance), expected)
