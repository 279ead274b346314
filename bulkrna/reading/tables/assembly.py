"""From a table's parsed columns to an AnnData of samples by genes."""

import logging
import warnings
from collections.abc import Iterable

import numpy as np
import pandas as pd
from anndata import AnnData

from bulkrna.errors import InputError, some
from bulkrna.reading.tables.columns import Columns
from bulkrna.reading.tables.long_tables import find_samples, pivot
from bulkrna.reading.vocabulary import find_metadata

logger = logging.getLogger(__name__)


def empty_matrix(n_rows: int, columns: Columns) -> np.ndarray:
    """Allocate a table's rows by its columns of values, laid out so that each sample is contiguous."""
    return np.zeros((n_rows, len(columns.values)), np.float32, order="F" if columns.genes_in_rows else "C")


def assemble(
    source: str,
    matrix: np.ndarray,
    texts: dict[int, list[str]],
    columns: Columns,
    annotations: list[list[str]],
    sheet_columns: Iterable[str],
) -> AnnData:
    """Name the axes of a filled `empty_matrix`, and turn it to samples by genes.

    Args:
        source: The file, for messages.
        matrix: The values. It may have rows to spare at the end.
        texts: The cells of each text column.
        columns: The roles of the table's columns.
        annotations: Rows of the table that describe its columns.
        sheet_columns: The sample sheet's headings, which are not genes.
    """
    ids = texts[columns.ids]
    labels = {columns.names[at]: texts[at] for at in columns.labels or ()}
    if columns.labels is not None and (samples := find_samples(source, ids, labels)):
        if len(columns.values) > 1:
            raise InputError(
                f"{source}: has a row for each gene and {some(samples)}; pass --layer as one of "
                f"{some(columns.values.values())}."
            )
        adata = pivot(source, ids, matrix[: len(ids), 0], labels, samples)
        adata.uns = {"unit": columns.unit} if columns.unit else {}
        return adata
    rows = pd.DataFrame(
        {name: texts[at] for name, at in columns.notes.items()}, index=pd.Index(ids, dtype=object)
    )
    described = {
        row[columns.ids] or row[0] or "annotation": cells
        for row in annotations
        if any(cells := [row[at] for at in columns.values])
    }
    across = pd.DataFrame(described, index=list(columns.values.values()))
    if not columns.genes_in_rows:
        return new_cohort(matrix[: len(ids)], rows, across, columns.unit)

    keep_g = np.ones(len(ids), dtype=bool)
    for at in np.flatnonzero(np.isnan(matrix[: len(ids), 0])).tolist():
        keep_g[at] = not _is_remark(ids[at], matrix[at])
    for at in find_metadata(ids, sheet_columns):
        across[ids[at]], keep_g[at] = matrix[at].astype(str), False
    if "STRG." in " ".join(ids):
        # StringTie's prepDE leaves a blank where a sample has no reads of a transcript.
        matrix[np.isnan(matrix)] = 0
    if len(across.columns):
        logger.info("%s: read %s as sample metadata, not genes.", source, some(across, 12))
    return new_cohort(_pack(matrix.T, np.flatnonzero(keep_g)), across, rows[keep_g].copy(), columns.unit)


def new_cohort(x_ng: object, obs: pd.DataFrame, var: pd.DataFrame, unit: str | None) -> AnnData:
    """Build an AnnData whose names may still repeat: the checks that follow deal with that."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=".*names are not unique")
        return AnnData(x_ng, obs=obs, var=var, uns={"unit": unit} if unit else {})


def _is_remark(name: str, values: np.ndarray) -> bool:
    return (not name or " " in name or name.startswith("#")) and bool(np.isnan(values).all())


def _pack(x_ng: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Keep these genes, closing up the rows in place, as a copy would double the peak memory."""
    if len(genes) == x_ng.shape[1]:
        return x_ng
    packed_ng = x_ng.reshape(-1)[: len(x_ng) * len(genes)].reshape(len(x_ng), len(genes))
    for row in range(len(x_ng)):
        packed_ng[row] = x_ng[row].take(genes)
    return packed_ng
