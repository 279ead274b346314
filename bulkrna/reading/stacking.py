"""Several files as one cohort: a file for each sample, or a matrix for each batch."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import row_chunks
from bulkrna.cohort.units import UNIT_IS_GUESS
from bulkrna.errors import InputError, some
from bulkrna.genes import match_genes
from bulkrna.reading.checks import check_sample_names, guess_unit, stated_unit
from bulkrna.reading.file_names import distinct_names
from bulkrna.reading.memory import require_memory
from bulkrna.reading.tables.assembly import new_cohort

logger = logging.getLogger(__name__)

_SHARED_FACTS = ("unit", UNIT_IS_GUESS, "group", "target", "simulated")


@dataclass
class _Batch:
    """Files that list the same genes alike. Only the first keeps the names, which outweigh a sample."""

    first: AnnData
    sources: list[str] = field(default_factory=list)
    matrices: list[Any] = field(default_factory=list)
    obs: list[pd.DataFrame] = field(default_factory=list)

    def joined(self) -> tuple[str, AnnData]:
        if len(self.sources) == 1:
            return self.sources[0], self.first
        source = f"{self.sources[0]} and {len(self.sources) - 1} more"
        require_memory(source, (sum(map(len, self.obs)), self.first.n_vars))
        if any(map(sparse.issparse, self.matrices)):
            x_ng = sparse.vstack([sparse.csr_matrix(part) for part in self.matrices], format="csr")
        else:
            x_ng = np.concatenate(self.matrices, dtype=np.float32)
        return source, _like(self.first, x_ng, self.obs, self.first.var)


def gather(
    parts: Iterable[tuple[str, AnnData]], unit: str | None
) -> tuple[list[tuple[str, AnnData]], pd.Series]:
    """Join the parts that list the same genes, and refuse parts in different units unless `unit` is given.

    Returns:
        Each joined cohort with its name, and the file of each sample that had one to itself.
    """
    batches: list[_Batch] = []
    units: dict[str | None, str] = {}
    for source, part in parts:
        if batches and not unit:
            if not units:
                units[_own_unit(batches[0].first, batches[0].sources[0])] = batches[0].sources[0]
            units.setdefault(_own_unit(part, source), source)
            _require_one_unit(units)
        batch = next((batch for batch in batches if batch.first.var_names.equals(part.var_names)), None)
        if batch is None:
            if batches and part.n_obs == batches[0].first.n_obs == 1:
                _require_same_genes(batches[0].sources[0], batches[0].first, source, part)
            batches.append(batch := _Batch(part))
        batch.sources.append(source)
        batch.matrices.append(part.X)
        batch.obs.append(part.obs)
    lone = [
        pair for batch in batches for pair in zip(batch.sources, batch.obs, strict=True) if len(pair[1]) == 1
    ]
    if len(lone) > 1 and len({obs.index[0] for _, obs in lone}) == 1:
        # A heading or a file name that all share says what the values are, not whose.
        for (_, obs), name in zip(lone, distinct_names([source for source, _ in lone]), strict=True):
            obs.index = [name]
    files = pd.Series(
        {obs.index[0]: str(Path(*Path(source).parts[-3:])) for source, obs in lone}, dtype=object
    )
    return [batch.joined() for batch in batches], files


def line_up(cohorts: dict[str, AnnData]) -> AnnData:
    """Join cohorts on the genes that all have, whatever their order or kind of id."""
    (first_source, first), *others = cohorts.items()
    if not others:
        return first
    places = [match_genes(part.var_names, first.var_names) for part in cohorts.values()]
    for (source, part), place_g in zip(cohorts.items(), places, strict=True):
        if 2 * (place_g >= 0).sum() < min(part.n_vars, first.n_vars):
            raise InputError(
                f"{source} and {first_source} share only {(place_g >= 0).sum():,} genes: give files of one "
                "species and kind of id, or a --gene-table."
            )
    shared_g = np.min(places, axis=0) >= 0
    if (most := max(part.n_vars for part in cohorts.values())) > shared_g.sum():
        logger.warning("Kept the %d genes that every file has, of up to %d.", shared_g.sum(), most)

    require_memory(
        some(cohorts, 1), shape := (sum(part.n_obs for part in cohorts.values()), int(shared_g.sum()))
    )
    x_ng, start = np.empty(shape, dtype=np.float32), 0
    for part, place_g in zip(cohorts.values(), places, strict=True):
        for rows, chunk_ng in row_chunks(part.X):
            x_ng[start:][rows] = np.take(chunk_ng, place_g[shared_g], axis=1)
        start += part.n_obs
    adata = _like(first, x_ng, [part.obs for part in cohorts.values()], first.var[shared_g].copy())
    check_sample_names(adata, some(cohorts, 2))
    return adata


def _like(first: AnnData, x_ng: Any, obs: list[pd.DataFrame], var: pd.DataFrame) -> AnnData:
    adata = new_cohort(x_ng, pd.concat(obs), var, None)
    adata.uns = {key: first.uns[key] for key in _SHARED_FACTS if key in first.uns}
    return adata


def _own_unit(part: AnnData, source: str) -> str | None:
    # One sample is too little to go by.
    return stated_unit(part) or (guess_unit(part, source) if part.n_obs > 1 else None)


def _require_one_unit(units: dict[str | None, str]) -> None:
    known = [f"{source} holds {unit}" for unit, source in units.items() if unit]
    if len(known) > 1:
        raise InputError(f"{' but '.join(known)}: give files in one unit, or pass --unit if they are.")


def _require_same_genes(first_source: str, first: AnnData, source: str, part: AnnData) -> None:
    """One program and annotation give every sample the same genes, so a difference is a fault."""
    ours, theirs = part.var_names.unique(), first.var_names.unique()  # StringTie splits some genes
    n_shared = (match_genes(ours, theirs) >= 0).sum()
    if not len(ours) == len(theirs) == n_shared:
        raise InputError(
            f"{source} has {part.n_vars:,} rows and {first_source} has {first.n_vars:,}, of which they share "
            f"{n_shared:,}: they list different genes; count all against one annotation, "
            "or replace the one that is cut short."
        )
