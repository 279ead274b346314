"""Embedding a whole cohort into a file."""

import logging
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
from sklearn.base import clone

from bulkrna.cohort.provenance import Provenance
from bulkrna.encoders.cache import EmbeddingCache
from bulkrna.encoders.frozen import FrozenEncoder
from bulkrna.encoders.loading import Encoder
from bulkrna.errors import InputError
from bulkrna.files import beside
from bulkrna.training.corpus import Corpus
from bulkrna.training.embeddings_file import Origin, write_embeddings

logger = logging.getLogger(__name__)

# Enough for a gene's mean and spread, should the cohort's unit call for new ones.
_MOST_ROWS_TO_ADAPT = 4000


def embed(encoder: Encoder, corpus: Corpus, out: str | Path) -> None:
    """Write a cohort's embeddings to an .h5ad. If it is interrupted, the same call goes on from there."""
    out, rows = Path(out), np.arange(corpus.sheet.n_obs)
    if not isinstance(encoder.frozen, FrozenEncoder):
        raise InputError(f"{encoder.frozen.path} holds embeddings, not weights: give the checkpoint.")
    sample = corpus.read(rows[:: -(-len(rows) // _MOST_ROWS_TO_ADAPT)])
    frozen, provenance = clone(encoder.frozen).fit(sample), encoder.provenance
    encoder.check(sample)
    if frozen.normaliser_ is not frozen.module().normaliser:
        logger.warning(
            "The unit does not convert to the encoder's, so genes are scaled on this cohort, which then "
            "counts as seen. To score it, give `evaluate --encoder` the checkpoint: it scales in each fold."
        )
        provenance |= Provenance.of(corpus.sheet)

    def blocks() -> Iterator[np.ndarray]:
        for chunk in corpus.chunks(rows):
            yield frozen.embed_through(cache, frozen.normaliser_.transform(corpus.read(chunk)))

    out.parent.mkdir(parents=True, exist_ok=True)
    progress = beside(out, "resume")
    origin = Origin(encoder.name, encoder.weights.name, encoder.weights.sha256, provenance, encoder.complete)
    with closing(EmbeddingCache(frozen.key(), progress)) as cache:
        write_embeddings(out, corpus.sheet, blocks(), origin)
    progress.unlink()
    logger.info("Wrote %s: %d samples in obsm[%r].", out, len(rows), f"X_{encoder.name}")
