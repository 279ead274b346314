"""Deciding which samples come from one donor, from the headings and then from the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bulkrna.cohort.donors.candidates import FEWEST_GROUPS, Source, candidates, count_groups
from bulkrna.cohort.donors.judging import is_donor
from bulkrna.cohort.donors.profiles import profiles
from bulkrna.cohort.donors.sheet import Sheet
from bulkrna.cohort.donors.twins import twin_clusters
from bulkrna.cohort.metadata import Donors, as_labels, find_donors

_FEWEST_SAMPLES = 8
_FEWEST_GENES_FOR_TWINS = 20
_SHARE_SPLIT = 0.05
# A few twins cannot move a score, so they do not overrule a column of donors. The audit lists them.
_TWINS_THAT_OVERRULE = 0.05


@dataclass(frozen=True)
class Clue:
    """One way in which donors were found without a heading.

    Attributes:
        source: Where their ids stand, or None for near-identical samples.
        example: Two samples that it joined.
        shared: The id that those share, if there is a `source`.
    """

    source: Source | None
    example: tuple[str, str]
    shared: str = ""


@dataclass(frozen=True)
class FoundDonors(Donors):
    """`Donors`, including those that only the data gave away.

    Attributes:
        clues: How those were found. Empty if there are none.
        twins: The sets of near-identical samples, by name, that are left under different donors.
    """

    clues: tuple[Clue, ...] = ()
    twins: tuple[tuple[str, ...], ...] = ()

    @property
    def known(self) -> bool:
        """Whether anything tells which samples share a donor."""
        return bool(self.columns or self.clues)

    @property
    def sources(self) -> list[Source]:
        return [clue.source for clue in self.clues if clue.source]


def named_donors(adata: AnnData, group: str | None = None) -> FoundDonors:
    """Return the donors that headings name, without reading any value."""
    named = find_donors(adata, group)
    return FoundDonors(named.columns, named.codes)


def infer_donors(adata: AnnData, target: str | Sequence[str] = (), group: str | None = None) -> FoundDonors:
    """Work out which samples come from one donor, whether or not a heading says so.

    Args:
        adata: The cohort.
        target: The column, or columns, to be predicted. A recoding of one is never a donor.
        group: A column, or "none", which settles the matter. Twins are still listed.

    Example:
        >>> from bulkrna.cohort.simulation import simulate
        >>> cohort = simulate(n_samples=90, n_genes=200)
        >>> cohort.obs = cohort.obs.rename(columns={"donor": "x"})
        >>> donors = infer_donors(cohort, "age")
        >>> donors.count, donors.sources
        (60, [Source(column='x', pattern=None)])
    """
    named, obs = named_donors(adata, group), adata.obs
    if adata.n_obs < _FEWEST_SAMPLES:
        return named
    targets = [target] if isinstance(target, str) else list(target)
    sheet, (z_ng, spread), code_n = Sheet(obs, targets), profiles(adata), named.codes
    twin_n = np.arange(adata.n_obs)
    if adata.n_vars >= _FEWEST_GENES_FOR_TWINS:
        twin_n = twin_clusters(z_ng, spread, sheet.fills_a_level)
    clues: list[Clue] = []
    if group is None:
        unnamed_n = np.ones(adata.n_obs, dtype=bool)
        for column in named.columns:
            unnamed_n &= as_labels(obs[column]).isna().to_numpy()
        # A heading such as subject_id may stand over the names of samples.
        if unnamed_n.any() or named.count == adata.n_obs:
            code_n, clues = _by_ids(obs, candidates(obs, [*targets, *named.columns]), code_n, z_ng, sheet)
        overrule = sum(map(len, _crossing(twin_n, code_n))) >= _TWINS_THAT_OVERRULE * adata.n_obs
        usable_n = np.where(overrule | np.isin(twin_n, twin_n[unnamed_n]), twin_n, -1)
        joined_n = _joined(code_n, usable_n)
        if (crossing := _crossing(usable_n, code_n)) and count_groups(joined_n) >= FEWEST_GROUPS:
            clues.append(Clue(None, tuple(obs.index[crossing[0][:2]])))
            code_n = joined_n
    twins = tuple(tuple(obs.index[rows]) for rows in _crossing(twin_n, code_n))
    return FoundDonors(named.columns, code_n, tuple(clues), twins)


def _by_ids(
    obs: pd.DataFrame, options: dict[Source, np.ndarray], code_n: np.ndarray, z_ng: np.ndarray, sheet: Sheet
) -> tuple[np.ndarray, list[Clue]]:
    """Join donors by each grouping that stands the test, from the finest up."""
    clues: dict[Source, Clue] = {}
    for source, option_n in options.items():
        joined_n, n_donors = _joined(code_n, option_n), count_groups(code_n)
        n_repeated = np.count_nonzero(np.bincount(code_n) > 1)
        splits = len(_crossing(np.where(option_n < 0, -1, code_n), option_n)) > _SHARE_SPLIT * n_repeated
        if splits or not FEWEST_GROUPS <= count_groups(joined_n) < n_donors:
            continue
        if is_donor(source, option_n, code_n, z_ng, sheet):
            rows = _crossing(option_n, code_n)[0]
            # A finer grouping that this one contains has nothing more to say.
            clues = {each: clue for each, clue in clues.items() if (option_n[options[each] >= 0] < 0).any()}
            clues[source] = Clue(source, tuple(obs.index[rows[[0, -1]]]), source.ids(obs.iloc[rows]).iloc[0])
            code_n = joined_n
    return code_n, list(clues.values())


def _joined(code_n: np.ndarray, other_n: np.ndarray) -> np.ndarray:
    """Number the sets of samples that are joined by either code. In `other_n`, -1 joins none."""
    n_samples, (rows,) = len(code_n), np.nonzero(other_n >= 0)
    ends = (code_n[rows], n_samples + other_n[rows])
    links = sparse.coo_array((np.ones(len(rows)), ends), (2 * n_samples, 2 * n_samples))
    return pd.factorize(connected_components(links, directed=False)[1][code_n])[0]


def _crossing(cluster_n: np.ndarray, code_n: np.ndarray) -> list[np.ndarray]:
    """Return the rows of each cluster that spans several codes. Cluster -1 is none."""
    by_cluster = pd.Series(code_n).groupby(cluster_n)
    spans = by_cluster.nunique()
    return [by_cluster.indices[cluster] for cluster in spans.index[(spans > 1) & (spans.index >= 0)]]
