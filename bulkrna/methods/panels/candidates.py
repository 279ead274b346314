"""The genes that a panel may be made of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.cohort.matrix import dense
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS, unit_of
from bulkrna.errors import InputError, some
from bulkrna.features.normaliser import per_million
from bulkrna.genes import match_genes
from bulkrna.genes.ids import plain_id
from bulkrna.genes.table import hgnc

# A marker may be silent in most samples, so a gene is judged by its highest fifth.
_HIGH = 0.8
_EXPRESSED_CPM, _WELL_EXPRESSED_CPM = 1, 3
_FAINTEST_SHARE_OF_LOGS = 0.1
_MOST_MISSING = 0.1
# A preference gives way if it would leave fewer genes than this for each place.
_CHOICES_A_PLACE = 5
# The variance of log2 of a Poisson count is about 2 / count; this is for libraries of 20 million reads.
_COUNTING_NOISE = 0.1


@dataclass(frozen=True)
class Candidates:
    """A cohort's expressed genes.

    Attributes:
        log_ng: Their log2 expression, with the mean in any gap.
        allowed_g: Those that may be chosen, and `forced` the positions of those that must be.
        noise_g: The variance that counting few reads gives each.
    """

    genes: pd.Index
    log_ng: np.ndarray
    allowed_g: np.ndarray
    forced: list[int]
    noise_g: np.ndarray


def as_log2(x_ng: np.ndarray, unit: str) -> np.ndarray:
    """Put logged values on base 2, rising with expression. Z-scores are clipped, and unknown bases kept."""
    if unit == "zscore":
        return x_ng.clip(-5, 5)
    return x_ng if unit == "log" else x_ng * (LOG_FACTORS[unit] / LOG_FACTORS["log2"])


def floor_of(share_ng: np.ndarray) -> np.ndarray:
    """Return what a zero counts as: about half of each gene's lowest value above zero, as a power of two."""
    lowest_g = np.where(share_ng > 0, share_ng, np.inf).min(axis=0)
    return 2 ** np.round(np.log2(np.where(np.isfinite(lowest_g), lowest_g, min(lowest_g.min(), 1))) - 1)


def find_candidates(adata: AnnData, size: int, include: Sequence[str], exclude: Sequence[str]) -> Candidates:
    """Prefer well-expressed, protein-coding genes. Genes to `include` need be neither.

    Raises:
        InputError: If the cohort lacks a gene to include, or has too few genes.
    """
    forced, banned = check_choices(adata.var_names, include, exclude)
    if len(forced) > size:
        raise InputError(
            f"--panel-include names {len(forced)} genes for a panel of {size}: enlarge the panel."
        )
    unit, x_ng = unit_of(adata), dense(adata.X)
    linear, gap_ng = unit in LINEAR_UNITS, np.isnan(x_ng)
    x_ng = x_ng * per_million(x_ng) if linear else as_log2(x_ng, unit)
    if gap_ng.any():
        x_ng = np.where(gap_ng, np.nansum(x_ng, axis=0) / np.maximum((~gap_ng).sum(axis=0), 1), x_ng)
    high_g = np.quantile(x_ng, _HIGH, axis=0, method="higher")
    usable_g = (np.ptp(x_ng, axis=0) > 0) & (gap_ng.mean(axis=0) <= _MOST_MISSING)
    allowed_g = usable_g.copy()
    allowed_g[[*banned, *forced]] = False
    if allowed_g.sum() + len(forced) < size:
        raise InputError(
            f"Only {allowed_g.sum() + len(forced)} genes vary and may be chosen, too few for a panel of "
            f"{size}: choose a smaller panel."
        )
    if linear:
        wishes = [high_g >= _EXPRESSED_CPM, high_g >= _WELL_EXPRESSED_CPM]
    else:
        faint = -np.inf if unit == "zscore" else np.quantile(high_g, _FAINTEST_SHARE_OF_LOGS)
        wishes = [high_g > x_ng.min(axis=0), (high_g >= faint) | (adata.n_vars < 1000)]
    for wish_g in [*wishes, _may_be_coding(adata.var_names)]:
        if (allowed_g & wish_g).sum() >= _CHOICES_A_PLACE * size:
            allowed_g &= wish_g

    kept_g = allowed_g | (usable_g & wishes[0])
    kept_g[forced] = True
    x_ng = np.compress(kept_g, x_ng, axis=1).astype(np.float32, copy=False)
    noise_g = np.zeros(x_ng.shape[1])
    if linear:
        noise_g = _COUNTING_NOISE / np.maximum(high_g[kept_g], _EXPRESSED_CPM)
        x_ng = np.log2(np.maximum(x_ng, floor_of(x_ng)))
    positions = (np.cumsum(kept_g) - 1)[forced].tolist()
    return Candidates(adata.var_names[kept_g], x_ng, allowed_g[kept_g], positions, noise_g)


def check_choices(
    have: pd.Index, include: Sequence[str], exclude: Sequence[str]
) -> tuple[list[int], list[int]]:
    """Return the positions of the genes that are forced in, and of those that are forced out."""
    forced_i, banned_i = match_genes(have, include), match_genes(have, exclude)
    if lacking := [gene for gene, at in zip(include, forced_i, strict=True) if at < 0]:
        raise InputError(f"The data has no gene {some(lacking)}: correct --panel-include.")
    if len(exclude) and (banned_i < 0).all():
        raise InputError(f"The data has no gene {some(exclude)}: correct --panel-exclude.")
    if len(both := np.intersect1d(forced_i, banned_i)):
        raise InputError(f"{some(have[both])} is in both --panel-include and --panel-exclude: keep one.")
    return np.unique(forced_i).tolist(), banned_i[banned_i >= 0].tolist()


def _may_be_coding(genes: pd.Index) -> np.ndarray:
    """Mark HGNC's protein-coding genes. If it knows under half of the names, unknown ones pass too."""
    table = hgnc()
    number_g = np.array([table.find(plain_id(gene)) for gene in genes], dtype=float)
    known_g = ~np.isnan(number_g)
    return np.isin(number_g, table.protein_coding) | (~known_g & (known_g.mean() < 0.5))
