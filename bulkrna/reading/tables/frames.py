"""Expression tables whose columns have types already: DataFrames and parquet files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet
from anndata import AnnData

from bulkrna.errors import InputError
from bulkrna.reading.memory import require_memory
from bulkrna.reading.numbers import MISSING
from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables.assembly import assemble, empty_matrix
from bulkrna.reading.tables.columns import plan_columns
from bulkrna.reading.tables.head import Head

_HEAD_CELLS = 200_000
_COLUMNS_AT_A_TIME = 512
# The file's columns as float64, then the float32 matrix.
_PARQUET_VALUE_BYTES = 12


def read_parquet(path: Path, options: TableOptions) -> AnnData:
    """Read a parquet table in either orientation."""
    metadata = pyarrow.parquet.read_metadata(path)
    require_memory(str(path), (metadata.num_rows, metadata.num_columns), _PARQUET_VALUE_BYTES)
    return read_frame(pd.read_parquet(path), str(path), options)


def read_frame(
    frame: pd.DataFrame, source: str, options: TableOptions, *, else_genes_in_rows: bool | None = None
) -> AnnData:
    """Read a DataFrame as if it were a table whose first columns are its index."""
    if frame.empty:
        raise InputError(f"{source}: the table is empty; check that it is the right one.")
    index = frame.index.to_frame(index=False)
    n_levels = index.shape[1]
    names = as_cells(name or "" for name in frame.index.names) + as_cells(frame.columns)
    top = slice(max(5, min(300, _HEAD_CELLS // frame.shape[1])))
    head = [
        as_cells(row) for row in np.hstack([index[top].to_numpy(object), frame.iloc[top].to_numpy(object)])
    ]
    columns = plan_columns(
        source, Head(names, head), len(frame), options, else_genes_in_rows=else_genes_in_rows
    )

    def column(at: int) -> pd.Series:
        return index.iloc[:, at] if at < n_levels else frame.iloc[:, at - n_levels]

    texts = {at: as_cells(column(at)) for at in columns.text}
    matrix = empty_matrix(len(frame), columns)
    with np.errstate(over="ignore"):  # reported later, as an infinity
        for start in range(0, len(columns.values), _COLUMNS_AT_A_TIME):
            places = list(columns.values)[start : start + _COLUMNS_AT_A_TIME]
            part = frame.iloc[:, [max(0, at - n_levels) for at in places]]
            if places[0] >= n_levels and all(dtype.kind in "fiub" for dtype in part.dtypes):
                values = part.to_numpy(dtype=np.float32, na_value=np.nan)
            else:
                values = np.transpose(
                    [_as_numbers(column(at), source, names[at], texts[columns.ids]) for at in places]
                )
            matrix[:, start : start + len(places)] = values
    return assemble(source, matrix, texts, columns, [], options.sheet)


def as_cells(values: Iterable[object]) -> list[str]:
    """Write typed values as a text table would hold them."""
    return [_as_cell(value) for value in values]


def _as_cell(value: object) -> str:
    if isinstance(value, float):
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None or value is pd.NA or value is pd.NaT else str(value).strip()


def _as_numbers(column: pd.Series, source: str, name: str, rows: list[str]) -> np.ndarray:
    if not pd.api.types.is_numeric_dtype(column):
        cells = pd.Series(as_cells(column))
        column = pd.to_numeric(cells, errors="coerce")
        if len(wrong := np.flatnonzero(column.isna() & ~cells.isin(MISSING))):
            raise InputError(
                f"{source}: row {rows[wrong[0]]!r}, column {name!r}, holds {cells[wrong[0]][:40]!r}, "
                "which is not a number; correct that cell, or blank it if it was not measured."
            )
    return column.to_numpy(dtype=np.float32, na_value=np.nan)
