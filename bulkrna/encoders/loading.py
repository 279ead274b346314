"""Opening whatever `--encoder` names, and telling what it has already seen."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from anndata import AnnData
from sklearn.base import clone

from bulkrna.cohort.donors import FoundDonors
from bulkrna.cohort.provenance import Provenance, donors_for_overlap
from bulkrna.encoders.fine_tuned import fine_tuned
from bulkrna.encoders.frozen import FrozenEncoder, StoredEmbeddings
from bulkrna.errors import InputError
from bulkrna.files import sha256_of
from bulkrna.training.embeddings_file import read_embeddings
from bulkrna.weights import Weights

logger = logging.getLogger(__name__)

_OVERLAP_WITHOUT_WARNING = 0.8
_LEAST_OVERLAP = 0.1


@dataclass(frozen=True)
class Seen:
    """How much of a cohort an encoder, or an in-context model, was trained or early-stopped on.

    Attributes:
        samples: Samples seen under the same name, out of `n_samples`.
        donors: Donors seen under any sample name, out of `n_donors`.
        rows: Marks every sample of those donors.
        complete: False if the encoder may have seen others that are not on record.
    """

    samples: int
    n_samples: int
    donors: int
    n_donors: int
    rows: np.ndarray
    complete: bool
    subject: str = "The encoder"

    @classmethod
    def of(
        cls,
        provenance: Provenance,
        complete: bool,
        adata: AnnData,
        group: str | None,
        donors: FoundDonors | None,
    ) -> "Seen":
        """Count the cohort's samples and donors that are on a record."""
        donors = donors_for_overlap(adata, group, donors)
        rows = provenance.seen_donors(adata, group, donors)
        samples, seen_donors = provenance.seen_samples(adata).sum(), len(np.unique(donors.codes[rows]))
        return cls(int(samples), adata.n_obs, seen_donors, donors.count, rows, complete)

    def __str__(self) -> str:
        if self.donors:
            return (
                f"{self.subject} has seen {'' if self.complete else 'at least '}{self.samples} of these "
                f"{self.n_samples} samples and {self.donors} of their {self.n_donors} donors, "
                "so its scores may be optimistic."
            )
        if self.complete:
            return "The encoder has seen none of these samples or donors, going by their names."
        return "The encoder's training samples are unknown, so it may have seen these samples."


@dataclass(frozen=True)
class Encoder:
    """A pretrained encoder, and the estimators that can be made from it.

    Attributes:
        name: The objective or model, such as "mgm".
        weights: The label and hash that its scores carry.
        frozen: An unfitted transformer from a cohort as read to embeddings.
        provenance: The samples and donors it is known to have seen; see also `complete`.
    """

    name: str
    weights: Weights
    frozen: FrozenEncoder | StoredEmbeddings
    provenance: Provenance
    complete: bool

    def untrained(self, seed: int = 0) -> FrozenEncoder | None:
        """Return the same network and normalisation as before training; None for stored embeddings."""
        if not isinstance(self.frozen, FrozenEncoder):
            return None
        label = replace(self.weights, name=f"untrained {self.name}")
        return clone(self.frozen).set_params(weights=label, untrained_seed=seed)

    def fine_tuned(self, task: str, seed: int = 0) -> Any:
        """Return an estimator that fine-tunes a copy on the target; None for stored embeddings."""
        if not isinstance(self.frozen, FrozenEncoder):
            return None
        label = replace(self.weights, name=f"fine-tuned from {self.weights.name}")
        return fine_tuned(clone(self.frozen).set_params(weights=label), task, seed)

    def seen(self, adata: AnnData, group: str | None = None, donors: FoundDonors | None = None) -> Seen:
        """Count the samples and donors that the encoder has seen; the result prints as a sentence."""
        return Seen.of(self.provenance, self.complete, adata, group, donors)

    def check(self, adata: AnnData) -> None:
        """Say once how well a cohort suits the encoder.

        Raises:
            InputError: If it has too few of the encoder's genes, or samples that a file of embeddings lacks.
        """
        if not isinstance(self.frozen, FrozenEncoder):
            clone(self.frozen).fit(adata)
            return
        module = self.frozen.module()
        overlap = module.normaliser.overlap(adata)
        found = f"The data has {overlap:.0%} of the encoder's {module.n_genes} genes"
        if overlap < _LEAST_OVERLAP:
            raise InputError(
                f"{found}: check the species and the kind of gene id, or pretrain on these genes."
            )
        if overlap < _OVERLAP_WITHOUT_WARNING:
            logger.warning("%s; expect a poorer embedding.", found)
        else:
            logger.info("%s.", found)


def load_encoder(path: str | Path, cache: str | Path | None = None, **options: Any) -> Encoder:
    """Open a checkpoint, a training folder, an embeddings .h5ad, or a folder of BulkFormer's published files.

    Args:
        path: The file or folder. No code in it is run.
        cache: A file in which a costly encoder's embeddings are kept, for other processes and reruns.
        options: Changes to the module's arguments, such as `layer_index`. None leaves one as it is.
    """
    path = Path(path).resolve()
    options = {name: value for name, value in options.items() if value is not None}
    if not path.exists():
        raise InputError(
            f"No encoder at {path}: give a checkpoint, an embeddings file or BulkFormer's folder."
        )
    if path.suffix == ".h5ad":
        if options:
            raise InputError(
                f"{path} holds finished embeddings, so {', '.join(options)} cannot apply: drop it."
            )
        origin = read_embeddings(path)[1]
        weights = Weights(f"{origin.weights} (embeddings)", sha256_of(path), (path,))
        return Encoder(
            origin.name, weights, StoredEmbeddings(str(path), weights), origin.provenance, origin.complete
        )
    from bulkrna.encoders.pretrained import find_weights  # imports Lightning

    path, weights = find_weights(path)
    frozen = FrozenEncoder(str(path), weights, options, cache=None if cache is None else str(cache))
    module = frozen.module()
    return Encoder(module.name, frozen.weights, frozen, module.provenance, module.provenance_complete)
