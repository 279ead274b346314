"""Tables with a row for each sample and gene, which only their whole length gives away."""

import logging

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError, some
from bulkrna.reading.memory import require_memory
from bulkrna.reading.vocabulary import heads_samples

logger = logging.getLogger(__name__)


def find_sample_column(source: str, genes: list[str], labels: dict[str, list[str]]) -> str | None:
    """Return the column that tells a gene's rows apart, or None if the table is not long.

    Args:
        source: The file, for messages.
        genes: Each row's gene.
        labels: The table's other columns of text.
    """
    if headed := [name for name in labels if heads_samples(name)]:
        return max(headed, key=lambda name: len(set(labels[name])))
    if 1.5 * len(set(genes)) > len(genes):
        return None
    gene_r, distinct = pd.factorize(np.array(genes, dtype=object))
    sizes_g = np.bincount(gene_r)
    for name, cells in labels.items():
        label_r, names = pd.factorize(np.array(cells, dtype=object))
        n_pairs = len(np.unique(label_r * len(distinct) + gene_r))
        # Transcripts and probes tell a gene's rows apart too, but each belongs to one gene.
        if n_pairs > 0.9 * len(genes) and n_pairs >= 2 * len(names):
            return name
    if len(distinct) > 2 and sizes_g.min() == sizes_g.max():
        raise InputError(
            f"{source}: every gene has {sizes_g[0]} rows, and no one column says whose they are; head the "
            "samples' names 'sample', or keep one row for each gene."
        )
    return None


def pivot(
    source: str, genes: list[str], values: np.ndarray, labels: dict[str, list[str]], samples: str
) -> AnnData:
    """Turn a long table to samples by genes. Other labels that hold within each sample become metadata."""
    (rows, obs_names), (columns, var_names) = (pd.Index(c).factorize() for c in (labels[samples], genes))
    repeats = np.flatnonzero(pd.Index(rows * len(var_names) + columns).duplicated())
    if len(repeats):
        raise InputError(
            f"{source}: sample {labels[samples][repeats[0]]!r} repeats gene {genes[repeats[0]]!r}; keep one."
        )
    require_memory(source, (len(obs_names), len(var_names)))
    # Counts that are never 0 had their zeros left out.
    omits_zeros = bool(np.all((values > 0) & (values % 1 == 0)))
    x_ng = np.full((len(obs_names), len(var_names)), 0 if omits_zeros else np.nan, dtype=np.float32)
    x_ng[rows, columns] = values
    first_n = np.unique(rows, return_index=True)[1]
    cells = {name: np.array(column, dtype=object) for name, column in labels.items() if name != samples}
    obs = {name: c[first_n] for name, c in cells.items() if (c == c[first_n][rows]).all()}
    logger.info("%s: has a row for each gene and %r (%s).", source, samples, some(obs_names, 3))
    return AnnData(x_ng, pd.DataFrame(obs, index=obs_names), pd.DataFrame(index=var_names))
