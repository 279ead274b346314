"""Parsing a block of a text table's lines into numbers."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bulkrna.errors import InputError
from bulkrna.reading.numbers import MISSING, AmbiguousNumberError, find_decimal, is_number, plain_number
from bulkrna.reading.tables.header import is_footnote
from bulkrna.reading.tables.layout import Layout
from bulkrna.reading.text import Row, refuse_open_quote, split_rows, trimmed

_WIDE = 100
# Put after each row of the long column: a row of the wrong length moves it. Exact in float32.
_END_OF_ROW = 2**32 - 2**8
_NO_DECIMAL_MARK = "\x01"


class Block(NamedTuple):
    """Some rows of a table: their values, and the cells of each text column."""

    values: np.ndarray
    text: list[list[str]]


class _IrregularError(Exception):
    """The block holds a line that this way of parsing would misread."""


class BlockParser:
    """Arrow parses a regular block. Any other is read cell by cell, to mend it or name the fault."""

    def __init__(self, source: str, layout: Layout, decimal: str | None) -> None:
        self.source, self.delimiter, self.columns = source, layout.delimiter, layout.columns
        self.width = max(len(layout.head[0].cells), len(self.columns.names))
        self.decimal, self.last_needed = decimal, layout.last_needed
        # Between semicolons either mark may group thousands, so neither is taken until the numbers tell.
        self.assumed_decimal = _NO_DECIMAL_MARK if self.delimiter == ";" else "."
        try:
            self.decimal = decimal or self._find_decimal(layout.head)
        except AmbiguousNumberError:  # later rows may settle it
            self.assumed_decimal = _NO_DECIMAL_MARK
        self.values = values = list(self.columns.values)
        self.is_wide = len(values) >= _WIDE and values[-1] - values[0] + 1 == len(values)
        # Whole numbers parse faster, so they are tried until the first fraction.
        self.number_type = pa.uint32()

    def parse(self, lines: list[str], lines_before: int) -> Block:
        """Parse lines without their ends. `lines_before` places them in the file, for messages."""
        for parse in (self._parse_wide, self._parse_table)[not self.is_wide :]:
            with suppress(pa.ArrowInvalid, _IrregularError):
                block = parse(lines)
                ids = block.text[self.columns.text.index(self.columns.ids)]
                # Arrow accepts rows of bare delimiters, and a repeated header of numbers.
                if "" not in ids and self.columns.names[self.columns.ids] not in ids:
                    return block
        return self._parse_cells(
            list(split_rows((line + "\n" for line in lines), self.delimiter, lines_before))
        )

    def _parse_wide(self, lines: list[str]) -> Block:
        """Give Arrow the numbers as one long column, which it reads faster than many short ones."""
        values, delimiter = self.values, self.delimiter
        n_after = self.width - 1 - values[-1]
        rows, numbers = [], []
        for line in filter(None, lines):
            *before, rest = line.split(delimiter, values[0])
            rest, *after = rest.rsplit(delimiter, n_after)
            if len(before) + len(after) != values[0] + n_after:
                raise _IrregularError
            rows.append([_unquoted(cell) for cell in before + after])
            numbers += [rest, str(_END_OF_ROW)]
        content = (
            delimiter.join([*numbers, ""]).encode().translate(bytes.maketrans(delimiter.encode(), b"\n"))
        )

        def read_as(number_type: pa.DataType) -> pa.ChunkedArray:
            read = arrow_csv.ReadOptions(use_threads=False, block_size=2**18, column_names=["value"])
            parse = arrow_csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False)
            return arrow_csv.read_csv(
                pa.BufferReader(content), read, parse, self._as({"value": number_type})
            )[0]

        try:
            column = read_as(self.number_type)
        except pa.ArrowInvalid:
            self.number_type = pa.float32()
            column = read_as(self.number_type)
        if len(column) != len(rows) * (len(values) + 1):
            raise _IrregularError
        matrix = np.asarray(column).reshape(len(rows), len(values) + 1)
        if (matrix[:, -1] != _END_OF_ROW).any():
            raise _IrregularError
        text = [[row[at - len(values) * (at > values[0])] for row in rows] for at in self.columns.text]
        return Block(
            matrix[:, :-1].astype(np.float32, order="F" if self.columns.genes_in_rows else "C"), text
        )

    def _parse_table(self, lines: list[str]) -> Block:
        text, values = self.columns.text, self.values
        types = {str(at): pa.string() for at in text} | dict.fromkeys(map(str, values), pa.float32())
        content = "\n".join(lines).encode()
        names = [str(at) for at in range(self.width)]
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(use_threads=False, block_size=len(content) + 1, column_names=names),
            arrow_csv.ParseOptions(delimiter=self.delimiter),
            self._as(types),
        )
        if not 0 < table.num_rows == sum(map(bool, lines)):  # a quote spans lines
            raise _IrregularError
        cells = [[_unquoted(cell) for cell in table.column(at).to_pylist()] for at in range(len(text))]
        numbers = table.select(range(len(text), len(types))).combine_chunks().to_batches()[0]
        return Block(numbers.to_tensor(null_to_nan=True, row_major=False).to_numpy(), cells)

    def _as(self, types: dict[str, pa.DataType]) -> arrow_csv.ConvertOptions:
        decimal = self.decimal or self.assumed_decimal
        return arrow_csv.ConvertOptions(
            column_types=types, include_columns=list(types), null_values=MISSING, decimal_point=decimal
        )

    def _parse_cells(self, rows: list[Row]) -> Block:
        names = self.columns.names
        rows = [row for row in rows if not is_footnote(row) and trimmed(row.cells) != names]
        for row in rows:
            refuse_open_quote(self.source, row, self.delimiter, len(names))
            # Annotations at the end of a row may be left off, or hold the delimiter.
            most = len(names) if self.last_needed == len(names) - 1 else len(row.cells)
            if len(row.cells) <= self.last_needed or len(trimmed(row.cells)) > most:
                raise InputError(
                    f"{self.source}: line {row.line} has {len(row.cells)} cells where the header has "
                    f"{len(names)}; mend that line, or download the file again if it was cut short."
                )
            if len(trimmed(row.cells)) > len(names) and is_number(row.cells[self.last_needed + 1]):
                raise InputError(
                    f"{self.source}: line {row.line} has more values than the header has names; mend it."
                )
            row.cells.extend([""] * (len(names) - len(row.cells)))
        try:
            self.decimal = self.decimal or self._find_decimal(rows)
        except AmbiguousNumberError as error:
            line = next(row.line for row in rows if str(error) in row.cells)
            raise InputError(
                f"{self.source}: in {str(error)!r} on line {line}, the mark could set off decimals or "
                "thousands; pass --decimal . or --decimal , to name the decimal mark."
            ) from None
        values = np.empty((len(rows), len(self.columns.values)), dtype=np.float32)
        with np.errstate(over="ignore"):  # reported later, as an infinity
            for at, row in enumerate(rows):
                values[at] = [self._number(row, column) for column in self.columns.values]
        return Block(values, [[row.cells[at] for row in rows] for at in self.columns.text])

    def _find_decimal(self, rows: list[Row]) -> str | None:
        cells = (row.cells[at] for row in rows for at in self.columns.values if at < len(row.cells))
        return find_decimal(cells, self.delimiter)

    def _number(self, row: Row, column: int) -> float:
        cell = row.cells[column]
        if cell.isdecimal():
            return float(cell)
        if cell in MISSING:
            return np.nan
        if (number := plain_number(cell, self.decimal or ".")) is None:
            raise InputError(
                f"{self.source}: line {row.line} ({row.cells[self.columns.ids]!r}), column "
                f"{self.columns.names[column]!r}, holds {cell[:40]!r}, which is not a number; "
                "correct that cell, or blank it if it was not measured."
            )
        return float(number)


def _unquoted(cell: str) -> str:
    cell = cell.strip()
    if '"' not in cell:
        return cell
    if cell.count('"') != 2 or cell[0] != '"' or cell[-1] != '"':
        raise _IrregularError
    return cell[1:-1].strip()
