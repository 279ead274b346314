"""The VAE's regulariser (Kingma and Welling, 2013)."""

from torch import Tensor


def gaussian_kl(mean_nd: Tensor, log_variance_nd: Tensor) -> Tensor:
    """KL divergence of each diagonal Gaussian from N(0, I), summed over dimensions, averaged over samples."""
    return 0.5 * (mean_nd.square() + log_variance_nd.exp() - 1 - log_variance_nd).sum(dim=1).mean()
