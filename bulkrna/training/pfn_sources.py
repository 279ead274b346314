"""Rows for pretraining tasks from a user's own unlabelled corpus or VAE."""

import numpy as np
import torch

from bulkrna.cohort.matrix import random_rows
from bulkrna.cohort.provenance import Provenance
from bulkrna.errors import InputError
from bulkrna.features.normaliser import Normaliser
from bulkrna.modules.vae import VAE
from bulkrna.networks.hardware import seeded
from bulkrna.prior.samples import ExpressionTable, standardised
from bulkrna.training.checkpoints import load_module
from bulkrna.training.scaling import ScaledCorpus, fit_normaliser
from bulkrna.training.united import open_united


class CorpusRows(ExpressionTable):
    """Real samples, given invented labels. The sample sheet only says whom to record as seen.

    Args:
        path: Files or folders of expression data, as for `AnnDataModule`.
        unit: The unit of its values, if it is not to be inferred.
        n_genes: Keep this many of the most variable genes.
        n_samples: Keep a random choice of at most this many samples, so that a large corpus fits in memory.
    """

    def __init__(
        self, path: str | list[str], unit: str | None = None, n_genes: int = 5000, n_samples: int = 20_000
    ) -> None:
        corpus = open_united(path, unit=unit)
        rows = random_rows(corpus.sheet.n_obs, n_samples, 0)
        scaled = ScaledCorpus(corpus, fit_normaliser(Normaliser(n_genes=n_genes), corpus, rows), rows)
        super().__init__(
            np.nan_to_num(np.vstack([scaled.read(chunk) for chunk in corpus.chunks(rows)]), copy=False)
        )
        self.provenance = Provenance.of(corpus.sheet[rows])


class VAERows(ExpressionTable):
    """Samples decoded from draws of a VAE's prior.

    Args:
        path: A checkpoint from `configs/vae.yaml`.
        n_samples: How many samples to decode.
    """

    def __init__(self, path: str, n_samples: int = 10_000) -> None:
        vae = load_module(path)
        if not isinstance(vae, VAE):
            raise InputError(f"{path} holds a {vae.name} encoder, which cannot draw samples: give a VAE.")
        self.provenance = vae.provenance
        with seeded(0), torch.no_grad():
            mean_ng = vae.decode(torch.randn(n_samples, vae.latent_width))
            # The decoder gives means. Genes were standardised, so the variance it leaves is their noise.
            x_ng = mean_ng + (1 - mean_ng.var(dim=0)).clamp(min=0.05).sqrt() * torch.randn_like(mean_ng)
        super().__init__(standardised(x_ng.numpy()))
