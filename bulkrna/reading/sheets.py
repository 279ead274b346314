"""Reading sample sheets: plain tables, workbooks, R data frames and GEO series matrices."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, TypeAlias

import pandas as pd

from bulkrna.errors import InputError, some
from bulkrna.reading.files import File
from bulkrna.reading.folders import sheet_file, unpacked
from bulkrna.reading.formats.r_objects import read_r_sheet
from bulkrna.reading.formats.series_matrix import read_series_samples
from bulkrna.reading.formats.workbooks import read_worksheet
from bulkrna.reading.labels import tidy
from bulkrna.reading.tables.frames import as_cells
from bulkrna.reading.tables.header import is_footnote, split_header
from bulkrna.reading.text import Text, find_delimiter, naming, refuse_open_quote, split_rows, trimmed

logger = logging.getLogger(__name__)

SheetInput: TypeAlias = str | Path | pd.DataFrame

# A sheet is held as Python strings, so an expression table given by mistake is refused.
_MOST_CHARACTERS = 2**28


class Sheet(NamedTuple):
    """A table of text, with its source for messages and the delimiter that hints at its decimal mark."""

    table: pd.DataFrame
    source: str
    delimiter: str = ","


def read_sheet(samples: SheetInput, encoding: str | None = None) -> Sheet:
    """Read a sample sheet, or any small table, with every cell as text."""
    if isinstance(samples, pd.DataFrame):
        return Sheet(_from_frame(samples, "the sample sheet"), "the sample sheet")
    if not isinstance(samples, str | Path):
        raise InputError(f"Cannot read a {type(samples).__name__} as a sheet: give a path or a DataFrame.")
    return _read_file(File.named(samples), encoding)


def transposed(sheet: Sheet) -> Sheet:
    """Turn a sheet that has a column for each sample."""
    rows = [list(sheet.table.columns), *sheet.table.to_numpy().tolist()]
    return sheet._replace(table=_table(((name, cells) for name, *cells in rows), sheet.source))


def _read_file(file: File, encoding: str | None) -> Sheet:
    if file.path.is_dir():
        raise InputError(f"{file.name}: is a folder; give each sheet in it as --samples.")
    with naming(file.path, file.name):
        match file.kind():
            case "parquet":
                return Sheet(_from_frame(pd.read_parquet(file.path), file.name), file.name)
            case "r":
                return Sheet(_from_frame(read_r_sheet(file), file.name), file.name)
            case "workbook":
                return _from_text(read_worksheet(file, numeric=False))
            case "archive":
                with unpacked(file) as members:
                    return _read_file(sheet_file(file, members), encoding)
            case "anndata":
                raise InputError(f"{file.name}: is not a sheet; save its labels with adata.obs.to_csv.")
        return _from_text(file.text(encoding))


def _from_text(text: Text) -> Sheet:
    if (series := read_series_samples(text)) is not None:
        return Sheet(series, text.source)
    with text.open() as file:
        lines = file.readlines(_MOST_CHARACTERS)
        if file.readline():
            raise InputError(f"{text.source}: over 256 MB is too large for a sample sheet; check the file.")
    delimiter = find_delimiter(lines[:200])
    return Sheet(_from_lines(lines, delimiter, text.source), text.source, delimiter)


def _from_frame(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    columns = [(str(name), as_cells(column)) for name, column in frame.items()]
    if not isinstance(frame.index, pd.RangeIndex):
        levels = enumerate(frame.index.names)
        columns[:0] = [(str(name or ""), as_cells(frame.index.get_level_values(at))) for at, name in levels]
    return _table(columns, source)


def _from_lines(lines: list[str], delimiter: str, source: str) -> pd.DataFrame:
    names, body = split_header(list(split_rows(lines, delimiter)))
    body = [row for row in body if trimmed(row.cells) != names and not (is_footnote(row) and len(names) > 1)]
    if not body:
        raise InputError(
            f"{source}: found no rows below a header; give a table with one row for each sample."
        )
    padded = sum(len(row.cells) >= len(names) for row in body[:-1]) == len(body) - 1
    usual_width = Counter(len(row.cells) for row in body).most_common(1)[0][0]
    for row in body:
        line, cells = row
        refuse_open_quote(source, row, delimiter, len(names))
        # A stray delimiter shifts a row's labels into the wrong columns. Cells left off the end are blanks.
        cut_short = len(cells) < len(names) and padded and not lines[-1].endswith("\n")
        if cut_short or len(trimmed(cells)) > max(len(names), usual_width):
            raise InputError(
                f"{source}: line {line} has {len(cells)} cells where the header has {len(names)}; complete "
                f"that line, or put quotes around text that holds {delimiter!r}."
            )
    columns = [[row.cells[at] if at < len(row.cells) else "" for row in body] for at in range(len(names))]
    return _table(zip(names, columns, strict=True), source)


def _table(columns: Iterable[tuple[str, list[str]]], source: str) -> pd.DataFrame:
    """Name the columns. Different ones under one heading are all numbered, so that none passes for it."""
    headed: dict[str, list[list[str]]] = {}
    for at, (name, cells) in enumerate(columns):
        name, cells = tidy(name), [tidy(cell) for cell in cells]
        if name or any(cells):
            versions = headed.setdefault(name or (f"column {at + 1}" if headed else ""), [])
            versions += [cells] * (cells not in versions)
    if repeated := [name for name, versions in headed.items() if len(versions) > 1]:
        logger.info("%s: different columns are headed %s, so they are numbered.", source, some(repeated))
    return pd.DataFrame(
        {
            f"{name} ({number})" if name in repeated else name: cells
            for name, versions in headed.items()
            for number, cells in enumerate(versions, start=1)
        },
        dtype=object,
    )
