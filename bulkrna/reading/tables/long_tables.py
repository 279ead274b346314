"""Tables with a row for each sample and gene, which only their whole length gives away."""

import logging
from itertools import combinations

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError, some
from bulkrna.reading.memory import require_memory
from bulkrna.reading.vocabulary import heads_samples

logger = logging.getLogger(__name__)


def find_samples(source: str, genes: list[str], labels: dict[str, list[str]]) -> list[str]:
    """Return the column that tells a gene's rows apart, or the two that do, or none if the table is not long.

    Args:
        source: The file, for messages.
        genes: Each row's gene.
        labels: The table's other columns of text.
    """
    if headed := [name for name in labels if heads_samples(name)]:
        return [max(headed, key=lambda name: len(set(labels[name])))]
    if 1.5 * len(set(genes)) > len(genes):
        return []
    gene_r, distinct = pd.factorize(np.array(genes, dtype=object))
    sizes_g = np.bincount(gene_r)
    few = [name for name, cells in labels.items() if 2 * len(set(cells)) <= len(cells)]
    for columns in map(list, [*combinations(few, 1), *combinations(few, 2)]):
        label_r, names = pd.factorize(_joined(labels, columns))
        n_pairs = len(np.unique(label_r * len(distinct) + gene_r))
        # Transcripts and probes tell a gene's rows apart too, but each belongs to one gene.
        if n_pairs > 0.9 * len(genes) and n_pairs >= 2 * len(names):
            return columns
    if len(distinct) > 2 and sizes_g.min() == sizes_g.max():
        raise InputError(
            f"{source}: every gene has {sizes_g[0]} rows, and no column says whose they are; head the "
            "samples' names 'sample', or keep one row for each gene."
        )
    return []


def pivot(
    source: str, genes: list[str], values: np.ndarray, labels: dict[str, list[str]], naming: list[str]
) -> AnnData:
    """Turn a long table to samples by genes. Other labels that hold within each sample become metadata."""
    samples = _joined(labels, naming)
    (rows, obs_names), (columns, var_names) = pd.Index(samples).factorize(), pd.Index(genes).factorize()
    repeats = np.flatnonzero(pd.Index(rows * len(var_names) + columns).duplicated())
    if len(repeats):
        raise InputError(
            f"{source}: sample {samples[repeats[0]]!r} repeats gene {genes[repeats[0]]!r}; keep one."
        )
    require_memory(source, (len(obs_names), len(var_names)))
    # Counts that are never 0 had their zeros left out.
    omits_zeros = bool(np.all((values > 0) & (values % 1 == 0)))
    x_ng = np.full((len(obs_names), len(var_names)), 0 if omits_zeros else np.nan, dtype=np.float32)
    x_ng[rows, columns] = values
    first_n = np.unique(rows, return_index=True)[1]
    cells = {name: np.array(column, dtype=object) for name, column in labels.items() if [name] != naming}
    obs = {name: c[first_n] for name, c in cells.items() if (c == c[first_n][rows]).all()}
    logger.info("%s: has a row for each gene and %s (%s).", source, some(naming), some(obs_names, 3))
    return AnnData(x_ng, pd.DataFrame(obs, index=obs_names), pd.DataFrame(index=var_names))


def _joined(labels: dict[str, list[str]], columns: list[str]) -> np.ndarray:
    return np.array(list(map(" ".join, zip(*(labels[name] for name in columns), strict=True))), dtype=object)
