"""The variational autoencoder (Kingma and Welling, 2013)."""

import zlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torchmetrics import R2Score

from bulkrna.errors import InputError
from bulkrna.modules.dense import DenseObjective, Network
from bulkrna.networks.components import ComponentEncoder, silent_mlp
from bulkrna.networks.losses.gaussian_kl import gaussian_kl
from bulkrna.networks.losses.masked_mse import masked_mse
from bulkrna.networks.mlp import mlp

# Keeps exp() finite while the first steps are wild.
_LOG_VARIANCE_BOUND = 15


class VAE(DenseObjective):
    """Reconstruct every gene from a draw of a Gaussian embedding that is held near N(0, I).

    The loss is squared error summed over genes plus `beta` times the KL divergence summed over
    dimensions, divided by the number of genes. The arguments not listed here are those of
    `DenseObjective`.

    Args:
        beta: The weight of the KL divergence.
        sampling_seed: Export a draw from each sample's Gaussian, as the paper does, and not its mean.
    """

    name = "vae"

    def __init__(
        self,
        width: int = 500,
        hidden: Sequence[int] | None = None,
        dropout: float = 0.2,
        beta: float = 0.1,
        sampling_seed: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float = 0.01,
        network: Network = "pca",
    ) -> None:
        super().__init__(width, hidden, dropout, learning_rate, weight_decay, network)
        if beta < 0:
            raise InputError(f"beta must not be negative, not {beta}.")
        self.beta, self.sampling_seed = beta, sampling_seed
        self.scores["r2"] = R2Score()

    def build_paper(self, n_genes: int) -> None:
        # One layer of twice the width is the paper's two layers side by side.
        self.encoder = mlp([n_genes, *self.hidden, 2 * self.width], "batch", self.dropout)
        self.decoder = mlp([self.width, *self.hidden[::-1], n_genes], "batch", self.dropout)

    def build_on_components(self, n_genes: int, n_components: int) -> None:
        self.decoder = silent_mlp([n_components, *self.hidden[::-1], n_genes], self.dropout)
        self.log_variance = silent_mlp([n_components, n_components], 0)

    def posterior(self, x_ng: Tensor) -> tuple[Tensor, Tensor]:
        """Return the mean and the log variance of each sample's Gaussian."""
        code = self.encoder(x_ng)
        if isinstance(self.encoder, ComponentEncoder):
            # The variance that minimises the loss of a linear decoder.
            odds_k = 2 * (self.encoder.spread_k * self.encoder.unit).square() / max(self.beta, 1e-6)
            mean_nd, log_variance_nd = code / self.encoder.spread_k, self.log_variance(code) - odds_k.log1p()
        else:
            mean_nd, log_variance_nd = code.chunk(2, dim=1)
        return mean_nd.float(), log_variance_nd.float().clamp(-_LOG_VARIANCE_BOUND, _LOG_VARIANCE_BOUND)

    def decode(self, latent_nd: Tensor) -> Tensor:
        """Return the genes' expected values."""
        if not isinstance(self.encoder, ComponentEncoder):
            return self.decoder(latent_nd)
        code_nk = latent_nd * self.encoder.spread_k
        return self.encoder.to_genes(code_nk) + self.decoder(code_nk)

    @property
    def latent_width(self) -> int:
        """The Gaussian's dimensions, of which a small cohort's components may give fewer than `width`."""
        return len(self.encoder.spread_k) if isinstance(self.encoder, ComponentEncoder) else self.width

    def losses(self, x_ng: Tensor, measured_ng: Tensor | None = None) -> dict[str, Tensor]:
        mean_nd, log_variance_nd = self.posterior(x_ng)
        drawn_nd = mean_nd + torch.randn_like(mean_nd) * (log_variance_nd / 2).exp()
        predicted_ng = self.decode(drawn_nd.to(x_ng.dtype))
        self.track("r2", predicted_ng, x_ng, measured_ng)
        mse, kl = masked_mse(predicted_ng, x_ng, measured_ng), gaussian_kl(mean_nd, log_variance_nd)
        return {"loss": mse + self.beta * kl / x_ng.shape[1], "mse": mse, "kl": kl}

    def embed(self, x_ng: Tensor) -> Tensor:
        latent_nd, log_variance_nd = self.posterior(x_ng)
        if self.sampling_seed is not None:
            # Seeded by the sample's own values, so its draw is the same in any batch, order or process.
            seeds = [[self.sampling_seed, zlib.crc32(x_g.tobytes())] for x_g in x_ng.float().cpu().numpy()]
            noise_nd = np.stack([np.random.default_rng(s).standard_normal(self.latent_width) for s in seeds])
            latent_nd = latent_nd + latent_nd.new_tensor(noise_nd) * (log_variance_nd / 2).exp()
        if not isinstance(self.encoder, ComponentEncoder):
            return latent_nd
        # Back at their own sizes, or every component would seem to matter alike.
        return self.encoder.embed(x_ng, latent_nd.to(x_ng.dtype) * self.encoder.spread_k)
