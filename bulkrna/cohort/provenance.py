"""Recording whom a model was trained on, without keeping their names or their expression."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.donors.candidates import BARCODE, PARTS, STARTS, Source, codes_of, may_name_donors
from bulkrna.cohort.donors.inference import FoundDonors, infer_donors, named_donors
from bulkrna.cohort.matrix import row_chunks
from bulkrna.cohort.metadata import find_donors

# Two samples never rank so many genes alike, and a copy does in any unit.
_GENES_RANKED = 64
# A bare number or a bare word starts the names of strangers too.
_DISTINCTIVE = r"(?i)GTEX.*|TCGA.*|(?=.*\d)(?=.*[^\W\d_]).{3,}"
_MOST_SAMPLES_OF_A_STEM = 8


@dataclass(frozen=True)
class Provenance:
    """Hashes of the names of samples, and of whatever else would give their donors away.

    That is the ids in columns of donors, the ids that were inferred, the start of each sample's name
    (P01 of P01_T0), and the order of each sample's highest genes.
    """

    samples: frozenset[str] = frozenset()
    donors: frozenset[str] = frozenset()

    @classmethod
    def of(cls, adata: AnnData, group: str | None = None, donors: FoundDonors | None = None) -> "Provenance":
        """Record a cohort, or a sample sheet without values. By default `donors` are inferred anew."""
        donors = donors_for_overlap(adata, group, donors)
        stem = _stem(adata, donors.codes)
        marks = [
            *_marks(adata, group, donors.sources),
            *([_distinctive(stem.ids(adata.obs))] if stem else []),
        ]
        texts = {text for mark in marks for text in mark.dropna()} | set(map(_key, donors.sources))
        return cls(frozenset(map(_hash, adata.obs_names)), frozenset(map(_hash, texts)))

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

    def seen_donors(
        self, adata: AnnData, group: str | None = None, donors: FoundDonors | None = None
    ) -> np.ndarray:
        """Mark the cohort's samples whose donor is recorded here, under any sample name.

        One recognised sample marks all of its donor's: those of `donors`, or else those that a column names.
        """
        obs, donors = adata.obs, donors_for_overlap(adata, group, donors or named_donors(adata, group))
        if not (self.samples or self.donors):
            return np.zeros(adata.n_obs, dtype=bool)
        everywhere = (Source(column, pattern) for column in [None, *obs] for pattern in [None, *PARTS])
        marks = [
            Source(None).ids(obs),
            *_marks(adata, group, [source for source in everywhere if _hash(_key(source)) in self.donors]),
            *(_distinctive(Source(None, pattern).ids(obs)) for pattern in STARTS),
            *(_distinctive(source.ids(obs)) for source in donors.sources),
        ]
        # Cohorts with one sample a donor often name the sample after the donor.
        known, seen_n = self.samples | self.donors, np.zeros(adata.n_obs, dtype=bool)
        for mark in marks:
            seen_n |= mark.isin([text for text in mark.dropna().unique() if _hash(text) in known]).to_numpy()
        return np.isin(donors.codes, donors.codes[seen_n])


def donors_for_overlap(adata: AnnData, group: str | None, donors: FoundDonors | None = None) -> FoundDonors:
    """Return `donors`, or find them if they are not given or `group` switched them off."""
    # Ungrouped folds do not make a donor a stranger.
    if (group or "").lower() == "none":
        group, donors = None, None
    if donors is not None:
        return donors
    return named_donors(adata, group) if adata.X is None else infer_donors(adata, group=group)


def _marks(adata: AnnData, group: str | None, sources: Sequence[Source]) -> Iterator[pd.Series]:
    """Yield texts, one a sample or NaN, that only samples of one donor share."""
    for column in {*find_donors(adata).columns, *find_donors(adata, group).columns}:
        yield Source(column).ids(adata.obs)
    # An inferred id may be a bare number, so it counts only in the place where it was found.
    for source in sources:
        yield _key(source) + source.ids(adata.obs).astype(object)
    if adata.X is not None and adata.n_vars >= 2 * _GENES_RANKED:
        yield pd.Series([*_rankings(adata)], dtype=object)


def _rankings(adata: AnnData) -> Iterator[str | None]:
    genes = adata.var_names.to_numpy(dtype=str)
    for _, x_ng in row_chunks(adata.X):
        for x_g in np.nan_to_num(x_ng, copy=False, nan=-np.inf):
            (highest,) = np.nonzero(x_g >= np.partition(x_g, -_GENES_RANKED)[-_GENES_RANKED])
            ranked = genes[highest[np.lexsort((genes[highest], x_g[highest]))]]
            yield "\t".join(ranked) if 2 * len(np.unique(x_g[highest])) > _GENES_RANKED else None


def _stem(adata: AnnData, donor_n: np.ndarray) -> Source | None:
    """Return the shortest start of the names that joins no two donors, and so may be the donor's own id.

    A cohort with one visit a donor shows no repeats to infer from, yet later visits will share that start.
    """
    # Without values, repeated donors could not be inferred, so a few may share a start.
    most = _MOST_SAMPLES_OF_A_STEM if adata.X is None else 1
    for source in (Source(None, pattern) for pattern in STARTS):
        if not may_name_donors((ids := source.ids(adata.obs)).dropna().iloc[:50]):
            continue
        code_n = codes_of(ids)
        n_donors = pd.Series(donor_n[code_n >= 0]).groupby(code_n[code_n >= 0]).nunique()
        if source.pattern == BARCODE or (n_donors.max() <= most and len(n_donors) >= most):
            return source
    return None


def _distinctive(ids: pd.Series) -> pd.Series:
    return ids.where(ids.astype(object).str.fullmatch(_DISTINCTIVE, na=False))


def _key(source: Source) -> str:
    return f"\t{source.column or ''}\t{source.pattern or ''}\t="


def _hash(name: str) -> str:
    return hashlib.sha256(name.strip().casefold().encode()).hexdigest()[:16]
