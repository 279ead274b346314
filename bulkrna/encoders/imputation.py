"""Imputing missing genes with a BulkFormer."""

import logging
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from anndata import AnnData

from bulkrna.encoders.cache import EmbeddingCache
from bulkrna.encoders.frozen import FrozenEncoder
from bulkrna.encoders.loading import Encoder
from bulkrna.errors import InputError
from bulkrna.modules.bulkformer import BulkFormerModule
from bulkrna.networks.bulkformer import MISSING
from bulkrna.networks.hardware import best_device

logger = logging.getLogger(__name__)


def impute(encoder: Encoder, adata: AnnData, progress: Path | None = None) -> AnnData:
    """Predict the genes of a BulkFormer's vocabulary that a cohort lacks, and its missing values.

    Args:
        encoder: From `load_encoder`.
        adata: The cohort as read.
        progress: A file that keeps each finished sample, so that an interrupted call resumes.

    Returns:
        The samples by the vocabulary, on the model's log scale. `layers["imputed"]` marks predictions.
    """
    frozen = encoder.frozen
    if not isinstance(frozen, FrozenEncoder) or not isinstance(module := frozen.module(), BulkFormerModule):
        raise InputError(f"{frozen.path} cannot impute: give a BulkFormer checkpoint or the authors' folder.")
    x_ng = module.normaliser.transform(adata)
    module.to(best_device())

    @torch.no_grad()
    def fill(rows_ng: np.ndarray) -> np.ndarray:
        return module.impute(torch.from_numpy(rows_ng).to(module.device)).cpu().numpy()

    imputed_ng = x_ng == MISSING
    if (incomplete_n := imputed_ng.any(axis=1)).any():
        with closing(EmbeddingCache(f"impute {frozen.key()}", progress)) as cache:
            x_ng[incomplete_n] = cache.embed(x_ng[incomplete_n], fill, module.embedding_batch)
    lacking_g = imputed_ng.all(axis=0)
    logger.info(
        "Imputed %d of the model's %d genes, and %d values of the others.",
        lacking_g.sum(),
        len(lacking_g),
        imputed_ng[:, ~lacking_g].sum(),
    )
    origin = {
        "weights": encoder.weights.name,
        "sha256": encoder.weights.sha256,
        "scale": "ln(1 + TPM)" if module.normaliser.per_base else "ln(1 + CPM)",
    }
    return AnnData(
        x_ng,
        obs=adata.obs.copy(),
        var=pd.DataFrame({"imputed": lacking_g}, index=module.normaliser.genes),
        layers={"imputed": imputed_ng},
        uns={"unit": "ln", "imputation": origin},
    )
