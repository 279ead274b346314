"""Leaving out what is not a gene, and summing the columns that are one gene."""

import logging
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from bulkrna.cohort.matrix import row_chunks
from bulkrna.cohort.units import LINEAR_UNITS, LOG_FACTORS
from bulkrna.errors import some
from bulkrna.genes.ids import ensembl_id, is_date
from bulkrna.reading.numbers import MISSING
from bulkrna.reading.tables.assembly import new_cohort
from bulkrna.reading.vocabulary import is_non_gene, is_summary

logger = logging.getLogger(__name__)

_NO_ID = {*MISSING, "-", "?"}


def drop_non_genes(adata: AnnData, source: str, *, overwrite: bool) -> AnnData:
    """Leave out totals, lengths and unassigned reads, on either axis.

    With `overwrite`, the cohort's matrix may be reused for the result, which halves the peak memory.
    """
    summary_n = np.fromiter(map(is_summary, adata.obs_names), bool)
    summary_g = np.fromiter(map(is_non_gene, adata.var_names), bool)
    if not (summary_n.any() or summary_g.any()):
        return adata
    names = [*adata.var_names[summary_g], *adata.obs_names[summary_n]]
    logger.info("%s: left out what is neither gene nor sample: %s.", source, some(names, 6))
    return _rewrite(adata, ~summary_n, adata.var, np.flatnonzero(~summary_g), None, overwrite)


def keep_genes(adata: AnnData, keep_g: np.ndarray, *, overwrite: bool) -> AnnData:
    """Leave out the other genes."""
    return _rewrite(adata, np.ones(adata.n_obs, bool), adata.var, np.flatnonzero(keep_g), None, overwrite)


def merge_genes(adata: AnnData, names: list[str], *, overwrite: bool, probes: bool = False) -> AnnData:
    """Give the genes these names, and combine those that are one gene.

    Reads of a gene's parts add up, so they are summed on the linear scale. Each of its `probes` measures the
    whole gene, so they are averaged as they stand.
    """
    names = _tell_apart(names)
    codes_g, distinct = pd.factorize(np.array([ensembl_id(name) or name for name in names], dtype=object))
    if len(distinct) == adata.n_vars:
        adata.var_names = names
        return adata

    unit, sizes = adata.uns["unit"], np.bincount(codes_g)
    repeated, members = np.flatnonzero(sizes > 1), np.flatnonzero(sizes[codes_g] > 1)
    members = members[np.argsort(codes_g[members], kind="stable")]
    starts = np.cumsum(sizes[repeated]) - sizes[repeated]
    floor = _floor(adata.X) if unit in LOG_FACTORS else 0.0
    averaged = probes or unit == "zscore"
    summed = "Taking the logs as base 2 (--unit names another), summed" if unit == "log" else "Summed"
    logger.info(
        "%s %d repeated ids into %d genes: %s.",
        *("Averaged" if averaged else summed, len(members), len(repeated), some(distinct[repeated])),
    )

    def add_repeats(chunk_ng: np.ndarray, merged_ng: np.ndarray) -> None:
        merged_ng[:, repeated] = _combine_runs(
            np.take(chunk_ng, members, axis=1), starts, unit, floor, averaged
        )

    first = np.unique(codes_g, return_index=True)[1]
    return _rewrite(
        adata, np.ones(adata.n_obs, bool), adata.var.set_axis(names), first, add_repeats, overwrite
    )


def _rewrite(
    adata: AnnData,
    keep_n: np.ndarray,
    var: pd.DataFrame,
    genes: np.ndarray,
    amend: Callable[[np.ndarray, np.ndarray], None] | None,
    overwrite: bool,
) -> AnnData:
    """Copy some samples and genes, a few rows at a time, letting `amend` change each copy."""
    x_ng, pieces, start = _destination(adata.X, (keep_n.sum(), len(genes)), overwrite), [], 0
    for rows, chunk_ng in row_chunks(adata.X):
        new_ng = np.take(chunk_ng, genes, axis=1)
        if amend:
            amend(chunk_ng, new_ng)
        new_ng = new_ng[keep_n[rows]]
        if x_ng is None:
            pieces.append(sparse.csr_matrix(new_ng))
        else:
            x_ng[start : start + len(new_ng)] = new_ng
        start += len(new_ng)
    values = sparse.vstack(pieces, format="csr") if x_ng is None else x_ng
    cohort = new_cohort(values, adata.obs[keep_n].copy(), var.iloc[genes].copy(), None)
    cohort.uns, cohort.obsm = adata.uns, {key: value[keep_n] for key, value in adata.obsm.items()}
    return cohort


def _tell_apart(ids: list[str]) -> list[str]:
    """Name the genes so that only true repeats share a name."""
    names = [name.removesuffix("_PAR_Y") for name in ids]
    dates = [at for at, name in enumerate(names) if not name.startswith("ENS") and is_date(name)]
    if dates:
        logger.warning(
            "%d gene ids are dates (%s), as a spreadsheet makes of MARCH1 or SEPT7. They are kept but "
            "match no symbol; export the table again with the ids as text.",
            *(len(dates), some(names[at] for at in dates)),
        )
    if nameless := [at for at, name in enumerate(names) if name in _NO_ID]:
        logger.warning("%d genes have no id; each is named by its position.", len(nameless))
    # MARC1 and MARCH1 both become 1-Mar.
    counts = Counter(names[at] for at in dates)
    for at in [*nameless, *(at for at in dates if counts[names[at]] > 1)]:
        names[at] = f"{names[at] or 'unnamed'} (gene {at + 1})"
    return names


def _destination(x_ng: Any, shape: tuple[int, int], overwrite: bool) -> np.ndarray | None:
    if sparse.issparse(x_ng):
        return None
    if overwrite and x_ng.dtype == np.float32 and x_ng.flags.c_contiguous:
        # Rows only get shorter, so writing one never reaches those still to be read.
        return x_ng.reshape(-1)[: shape[0] * shape[1]].reshape(shape)
    return np.empty(shape, dtype=np.float32)


def _floor(x_ng: Any) -> float:
    """Return the log that stands for no expression: 0 after adding 1, or -9.97 after adding 0.001."""
    return float(np.fmin.reduce(x_ng.data if sparse.issparse(x_ng) else x_ng, axis=None, initial=0))


def _combine_runs(
    x_ng: np.ndarray, starts: np.ndarray, unit: str, floor: float, averaged: bool
) -> np.ndarray:
    """Combine each run of columns into one, which is missing only where all of them are."""
    x_ng = x_ng.astype(np.float64)
    present = np.add.reduceat(~np.isnan(x_ng), starts, axis=1, dtype=np.float64)
    present[present == 0] = np.nan
    if averaged or unit in LINEAR_UNITS:
        total = np.add.reduceat(np.nan_to_num(x_ng), starts, axis=1)
        return total / present if averaged else np.where(np.isnan(present), np.nan, total)
    to_ln = math.log(2) if unit == "log" else LOG_FACTORS[unit]
    total = np.add.reduceat(np.nan_to_num(np.exp(x_ng * to_ln)), starts, axis=1)
    # Each term carries the pseudocount, and the sum must carry it once.
    return np.log(total - (present - 1) * math.exp(floor * to_ln)) / to_ln
