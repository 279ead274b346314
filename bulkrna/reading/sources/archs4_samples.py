"""Choosing and describing the samples of an ARCHS4 file, from its metadata alone."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

import h5py
import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from bulkrna.reading.sources.characteristics import Traits, parse_characteristics
from bulkrna.reading.sources.tissues import merge_tissue

_SAMPLES_AT_A_TIME = 20_000
_SINGLE_CELL = 0.5
_TEXT = {
    "geo_accession": "sample",
    "series_id": "series_listed",
    "title": "title",
    "source_name_ch1": "source_name",
    "characteristics_ch1": "characteristics",
}


@dataclass(frozen=True)
class Selection:
    """Which bulk samples to keep.

    Attributes:
        require_age: Keep only samples with an exact age. Without it, the result is a pretraining corpus.
        keep_cultured: Keep cell lines, iPSC and organoids, whose age is that of the donor.
        min_reads: The fewest aligned reads.
    """

    require_age: bool = True
    keep_cultured: bool = True
    min_reads: int = 0


def text_of(dataset: h5py.Dataset, part: slice = slice(None)) -> np.ndarray:
    """Read UTF-8 strings. One stray byte in a million descriptions must not stop the build."""
    return dataset.asstr("utf-8", errors="replace")[part]


def choose_samples(meta: h5py.Group, selection: Selection) -> tuple[pd.DataFrame, Counter[str]]:
    """Return the chosen samples, with their `position` in the file, and how many each reason dropped."""
    dropped: Counter[str] = Counter()
    linked, pieces = DisjointSet(), []
    # Replicates share their text.
    parse = lru_cache(maxsize=_SAMPLES_AT_A_TIME)(parse_characteristics)
    reads = next((meta[name] for name in ("alignedreads", "readsaligned") if name in meta), None)
    for start in range(0, len(meta["geo_accession"]), _SAMPLES_AT_A_TIME):
        part = slice(start, start + _SAMPLES_AT_A_TIME)
        piece = pd.DataFrame({new: text_of(meta[old], part) for old, new in _TEXT.items() if old in meta})
        piece["position"] = start + piece.index
        for listed in piece["series_listed"].unique():  # a dropped sample links its series too
            _link(linked, _accessions(listed))
        piece = _keep(
            piece, meta["singlecellprobability"][part] < _SINGLE_CELL, "likely single-cell", dropped
        )
        if reads is not None and selection.min_reads:
            enough = reads[part][piece.index] >= selection.min_reads
            piece = _keep(piece, enough, f"under {selection.min_reads:,} aligned reads", dropped)
        traits = pd.DataFrame(map(parse, piece["characteristics"]), index=piece.index, columns=Traits._fields)
        piece = traits.astype({"age": float, "cultured": bool}).join(piece)
        if selection.require_age:
            piece = _keep(piece, piece["age"].notna(), "no exact age after birth", dropped)
        if not selection.keep_cultured:
            piece = _keep(piece, ~piece["cultured"], "cultured cells", dropped)
        pieces.append(piece)

    obs = pd.concat(pieces)
    obs = _keep(obs, ~obs["sample"].duplicated(), "repeated accession", dropped)
    first = {
        series: min(group, key=lambda name: (len(name), name))
        for group in linked.subsets()
        for series in group
    }
    groups = {text: first[names[0]] for text in obs["series_listed"].unique() if (names := _accessions(text))}
    merged = {written: merge_tissue(written) for written in obs["tissue"].dropna().unique()}
    obs.insert(3, "series", obs["series_listed"].map(groups))
    obs.insert(4, "tissue_as_written", obs["tissue"])
    obs["tissue"] = obs["tissue"].map(merged)
    return obs.set_index("sample").rename_axis(None), dropped


def _keep(
    samples: pd.DataFrame, keep: np.ndarray | pd.Series, reason: str, dropped: Counter[str]
) -> pd.DataFrame:
    dropped += Counter({reason: int((~keep).sum())})
    return samples[keep]


def _accessions(listed: str) -> list[str]:
    return re.findall(r"GSE\d+", listed) or listed.replace(",", " ").split()


def _link(linked: DisjointSet, accessions: list[str]) -> None:
    for accession in accessions:
        linked.add(accession)
        linked.merge(accessions[0], accession)
