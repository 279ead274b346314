"""Reading sample sheets: plain tables, workbooks and GEO series matrices."""

import csv
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError, some
from bulkrna.reading.frames import as_cells
from bulkrna.reading.header import is_footnote, split_header
from bulkrna.reading.labels import tidy
from bulkrna.reading.text import find_delimiter, naming, split_rows, trimmed
from bulkrna.reading.workbooks import as_text, split_worksheet

# The fields of a series matrix that tell samples apart; the rest are protocols and addresses.
_GEO_FIELDS = (
    "geo_accession",
    "title",
    "source_name_ch1",
    "description",
    "organism_ch1",
    "platform_id",
    "library_strategy",
)
# A sheet is held as Python strings, so an expression table given by mistake is refused.
_MOST_CHARACTERS = 2**28


class Sheet(NamedTuple):
    """A table of text, with its source for messages and the delimiter that hints at its decimal mark."""

    table: pd.DataFrame
    source: str
    delimiter: str = ","


def read_sheet(samples: str | Path | pd.DataFrame, encoding: str | None = None) -> Sheet:
    """Read a sample sheet, or any small table, with every cell as text."""
    if isinstance(samples, pd.DataFrame):
        return Sheet(_from_frame(samples, "the sample sheet"), "the sample sheet")
    path, worksheet = split_worksheet(samples)
    source = str(path)
    with naming(path):
        if path.suffix.lower() == ".parquet":
            return Sheet(_from_frame(pd.read_parquet(path), source), source)
        with as_text(path, worksheet, encoding, numeric=False).open() as file:
            lines = file.readlines(_MOST_CHARACTERS)
            if file.readline():
                raise InputError(f"{source}: over 256 MB is too large for a sample sheet; check the file.")
        if any(line.lstrip('"').startswith("!Sample_geo_accession") for line in lines):
            return Sheet(_from_series_matrix(lines, source), source)
        delimiter = find_delimiter(lines[:200])
        return Sheet(_from_lines(lines, delimiter, source), source, delimiter)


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
    for line, cells in body:
        # A stray delimiter shifts a row's labels into the wrong columns. Cells left off the end are blanks.
        cut_short = len(cells) < len(names) and padded and not lines[-1].endswith("\n")
        if cut_short or len(trimmed(cells)) > max(len(names), usual_width):
            raise InputError(
                f"{source}: line {line} has {len(cells)} cells where the header has {len(names)}; complete "
                f"that line, or put quotes around text that holds {delimiter!r}."
            )
        if any("\n" in cell and cell.count(delimiter) >= len(names) - 1 for cell in cells):
            raise InputError(f"{source}: a quote opens before line {line} and never closes; remove it.")
    columns = [[row.cells[at] if at < len(row.cells) else "" for row in body] for at in range(len(names))]
    return _table(zip(names, columns, strict=True), source)


def _from_series_matrix(lines: list[str], source: str) -> pd.DataFrame:
    marked = [line for line in lines if line.lstrip('"').startswith("!Sample_")]
    rows = [trimmed(row) for row in csv.reader(marked, delimiter="\t")]
    accessions = next(row[1:] for row in rows if row[0] == "!Sample_geo_accession")
    if not any("!series_matrix_table_end" in line for line in lines[-5:]):
        raise InputError(f"{source}: the series matrix stops before its last line; download it again.")
    fields: list[tuple[str, list[str]]] = []
    traits: dict[str, list[str]] = {}
    for label, *cells in rows:
        cells = cells[: len(accessions)] + [""] * (len(accessions) - len(cells))
        name = label.removeprefix("!Sample_")
        if name in _GEO_FIELDS:
            repeats = sum(field.startswith(name) for field, _ in fields)
            fields.append((f"{name}_{repeats + 1}" if repeats else name, cells))
        elif name == "characteristics_ch1":
            # A sample that lacks a trait shifts its others up a line, so the key is read from every cell.
            for at, cell in enumerate(cells):
                key, _, value = cell.partition(":") if ":" in cell else ("characteristics", "", cell)
                if value := value.strip():
                    column = traits.setdefault(tidy(key).lower(), [""] * len(accessions))
                    column[at] = f"{column[at]}; {value}" if column[at] not in ("", value) else value
    fields.sort(key=lambda field: field[0] != "geo_accession")
    taken = {squash(name) for name, _ in fields}
    named = [(f"{key} (trait)" if squash(key) in taken else key, cells) for key, cells in traits.items()]
    return _table(fields + named, source)


def _table(columns: Iterable[tuple[str, list[str]]], source: str) -> pd.DataFrame:
    table: dict[str, list[str]] = {}
    for at, (name, cells) in enumerate(columns):
        name, cells = tidy(name) or (f"column {at + 1}" if table else ""), [tidy(cell) for cell in cells]
        if (any(cells) or name not in ("", f"column {at + 1}")) and table.setdefault(name, cells) != cells:
            raise InputError(f"{source}: two different columns are named {some([name])}; rename one.")
    return pd.DataFrame(table, dtype=object)
