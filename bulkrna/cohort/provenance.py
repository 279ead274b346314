"""Recording whom a model was trained on, without keeping their names."""

import hashlib
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from bulkrna.cohort.metadata import as_labels, find_donors


@dataclass(frozen=True)
class Provenance:
    """Hashes of the names of samples and of their donors."""

    samples: frozenset[str] = frozenset()
    donors: frozenset[str] = frozenset()

    @classmethod
    def of(cls, adata: AnnData, group: str | None = None) -> "Provenance":
        """Record a cohort. Only `obs` and `uns` are read."""
        donors = frozenset().union(*_donor_hashes(adata, group))
        return cls(frozenset(map(_hash, adata.obs_names)), donors)

    def __or__(self, other: "Provenance") -> "Provenance":
        return Provenance(self.samples | other.samples, self.donors | other.donors)

    def state(self) -> dict[str, list[str]]:
        """Return plain lists, to store in a checkpoint or in `uns`."""
        return {"samples": sorted(self.samples), "donors": sorted(self.donors)}

    @classmethod
    def from_state(cls, state: dict[str, list[str]]) -> "Provenance":
        return cls(frozenset(state["samples"]), frozenset(state["donors"]))

    def seen_samples(self, adata: AnnData) -> np.ndarray:
        """Mark the cohort's samples that are recorded here."""
        return np.array([_hash(name) in self.samples for name in adata.obs_names], dtype=bool)

    def seen_donors(self, adata: AnnData, group: str | None = None) -> np.ndarray:
        """Mark the cohort's samples whose donor is recorded here, under any sample name."""
        # Cohorts with one sample a donor often name the sample after the donor.
        known = self.samples | self.donors
        seen = [
            _hash(name) in known or not known.isdisjoint(donors)
            for name, donors in zip(adata.obs_names, _donor_hashes(adata, group), strict=True)
        ]
        codes = find_donors(adata, group).codes
        return np.isin(codes, codes[seen])


def _donor_hashes(adata: AnnData, group: str | None) -> list[set[str]]:
    # Ungrouped folds do not make a donor a stranger, so the usual columns always count.
    columns = {*find_donors(adata).columns, *find_donors(adata, group).columns}
    ids = [as_labels(adata.obs[column]).to_numpy() for column in columns]
    return [{_hash(id_[row]) for id_ in ids if isinstance(id_[row], str)} for row in range(adata.n_obs)]


def _hash(name: str) -> str:
    return hashlib.sha256(name.strip().casefold().encode()).hexdigest()[:16]
