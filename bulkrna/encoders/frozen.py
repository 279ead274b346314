"""Fixed encoders as scikit-learn transformers: saved weights, or a file of finished embeddings."""

from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.base import TransformerMixin
from sklearn.utils.validation import check_is_fitted

from bulkrna.cohort.tags import CohortReader
from bulkrna.encoders.cache import EmbeddingCache
from bulkrna.errors import InputError, some
from bulkrna.files import sha256_of
from bulkrna.training.embeddings_file import read_embeddings
from bulkrna.weights import Weights

_open_cache = lru_cache(maxsize=4)(EmbeddingCache)


class FrozenEncoder(TransformerMixin, CohortReader):
    """Embed with saved weights. `load_encoder` makes these.

    Args:
        path: A checkpoint, or a folder of BulkFormer's published files.
        weights: Their label and hash.
        options: Changes to the module's arguments, such as BulkFormer's `layer_index`.
        untrained_seed: Embed with the same network and normalisation, as it started, drawn with this seed.
        cache: A file in which a costly encoder's embeddings outlive the process. Without it they are
            remembered in memory.

    Attributes:
        normaliser_: The encoder's own, or one fitted on the training rows if their unit does not convert.
    """

    def __init__(
        self,
        path: str,
        weights: Weights,
        options: dict[str, Any] | None = None,
        untrained_seed: int | None = None,
        cache: str | None = None,
    ) -> None:
        self.path = path
        self.weights = weights
        self.options = options
        self.untrained_seed = untrained_seed
        self.cache = cache

    def fit(self, X: Any, y: Any = None) -> Self:
        self.normaliser_ = self.module().normaliser.adapted_to(X)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return float32 samples by embedding width."""
        check_is_fitted(self)
        x_ng = self.normaliser_.transform(X)
        if not self.module().costly:
            return self.module().embed_on_best_device(x_ng)
        return self.embed_through(_open_cache(self.key(), self.cache and Path(self.cache)), x_ng)

    def module(self) -> Any:
        """Return the module, which is shared with every estimator that names the same weights."""
        if hasattr(self, "module_"):  # a saved model brings its own, and needs no checkpoint
            return self.module_
        from bulkrna.encoders.pretrained import shared_module  # imports Lightning

        return shared_module(self.path, self.weights, self.options, self.untrained_seed)

    def key(self) -> str:
        """Name everything but the input that decides an embedding."""
        return repr((self.weights.sha256, sorted((self.options or {}).items()), self.untrained_seed))

    def embed_through(self, cache: EmbeddingCache, x_ng: np.ndarray) -> np.ndarray:
        """Embed normalised rows that the cache lacks, on a GPU if there is one."""
        return cache.embed(x_ng, self.module().embed_on_best_device, self.module().embedding_batch)


class StoredEmbeddings(TransformerMixin, CohortReader):
    """Look samples up by name in a file of embeddings. `load_encoder` makes these."""

    def __init__(self, path: str, weights: Weights) -> None:
        self.path = path
        self.weights = weights

    def fit(self, X: Any, y: Any = None) -> Self:
        self.width_ = self._rows_for(X).shape[1]
        return self

    def transform(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self._rows_for(X)

    def _rows_for(self, X: Any) -> np.ndarray:
        if not isinstance(X, AnnData | pd.DataFrame):
            raise InputError("Stored embeddings are joined by sample name: pass an AnnData or a DataFrame.")
        names = X.obs_names if isinstance(X, AnnData) else X.index.astype(str)
        table = _stored_table(self.path, self.weights.sha256)
        if len(missing := names.difference(table.index)):
            raise InputError(
                f"{self.path} lacks samples {some(missing)}: run `bulkrna embed` on this cohort."
            )
        return table.loc[names].to_numpy()


@lru_cache(maxsize=1)
def _stored_table(path: str, sha256: str) -> pd.DataFrame:
    if sha256_of(path) != sha256:
        raise InputError(f"{path} has changed since it was opened: let its export finish, then rerun.")
    return read_embeddings(Path(path))[0]
