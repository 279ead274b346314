"""The variational autoencoder (Kingma and Welling, 2013)."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torchmetrics import R2Score

from bulkrna.errors import InputError
from bulkrna.modules.base import EncoderModule, check_share
from bulkrna.networks.losses.gaussian_kl import gaussian_kl
from bulkrna.networks.mlp import HIDDEN_WIDTHS, mlp

# Keeps exp() finite while the first steps are wild.
_LOG_VARIANCE_BOUND = 15


class VAE(EncoderModule):
    """Reconstruct every gene from a draw of a Gaussian embedding that is held near N(0, I).

    The loss is squared error summed over genes plus `beta` times the KL divergence summed over
    dimensions, divided by the number of genes.

    Args:
        width: The embedding's width.
        hidden: The encoder's hidden widths; the decoder mirrors them.
        dropout: Probability of dropping a hidden unit.
        beta: The weight of the KL divergence.
        sampling_seed: Export a draw from each sample's Gaussian, as the paper does, and not its mean.
    """

    name = "vae"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] = HIDDEN_WIDTHS,
        dropout: float = 0.2,
        beta: float = 0.1,
        sampling_seed: int | None = None,
        learning_rate: float = 5e-4,
        weight_decay: float = 0.01,
    ) -> None:
        super().__init__(learning_rate, weight_decay)
        if beta < 0:
            raise InputError(f"beta must not be negative, not {beta}.")
        self.width, self.hidden, self.beta, self.sampling_seed = width, list(hidden), beta, sampling_seed
        self.dropout = check_share("dropout", dropout)
        self.scores["r2"] = R2Score()

    def build(self, n_genes: int) -> None:
        # One layer of twice the width is the paper's two layers side by side.
        self.encoder = mlp([n_genes, *self.hidden, 2 * self.width], "batch", self.dropout)
        self.decoder = mlp([self.width, *self.hidden[::-1], n_genes], "batch", self.dropout)

    def posterior(self, x_ng: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the log variance of each sample's Gaussian."""
        mean_nd, log_variance_nd = self.encoder(x_ng).float().chunk(2, dim=1)
        return mean_nd, log_variance_nd.clamp(-_LOG_VARIANCE_BOUND, _LOG_VARIANCE_BOUND)

    def losses(self, x_ng: Tensor) -> dict[str, Tensor]:
        mean_nd, log_variance_nd = self.posterior(x_ng)
        predicted_ng = self.decoder(mean_nd + torch.randn_like(mean_nd) * (log_variance_nd / 2).exp())
        self.track("r2", predicted_ng.flatten(), x_ng.flatten())
        mse, kl = functional.mse_loss(predicted_ng, x_ng), gaussian_kl(mean_nd, log_variance_nd)
        return {"loss": mse + self.beta * kl / x_ng.shape[1], "mse": mse, "kl": kl}

    def embed(self, x_ng: Tensor) -> Tensor:
        mean_nd, log_variance_nd = self.posterior(x_ng)
        if self.sampling_seed is None:
            return mean_nd
        # Seeded by the sample's own values, so its draw is the same in any batch, order or process.
        seeds = [[self.sampling_seed, zlib.crc32(x_g.tobytes())] for x_g in x_ng.float().cpu().numpy()]
        noise_nd = np.stack([np.random.default_rng(seed).standard_normal(self.width) for seed in seeds])
        return mean_nd + torch.from_numpy(noise_nd).to(mean_nd) * (log_variance_nd / 2).exp()
