"""Reading the values of a text table, block by block, straight into the final matrix."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from anndata import AnnData
from pyarrow import csv as arrow_csv

from bulkrna.errors import InputError
from bulkrna.reading.assembly import assemble, empty_matrix
from bulkrna.reading.header import is_footnote
from bulkrna.reading.layout import Layout, find_layout
from bulkrna.reading.numbers import MISSING, AmbiguousNumberError, find_decimal, plain_number
from bulkrna.reading.options import TableOptions
from bulkrna.reading.text import Row, Text, split_rows, trimmed

_BLOCK_CHARACTERS = 2**23
# Each column of a block has a fixed cost, so a wide table needs larger blocks.
_CHARACTERS_PER_COLUMN = 400
_MOST_THREADS = 4
_NO_DECIMAL_MARK = "\x01"


class _Block(NamedTuple):
    values: np.ndarray  # rows by columns of values
    text: list[list[str]]  # one list for each text column


def read_delimited(text: Text, options: TableOptions) -> AnnData:
    """Read a delimited table of expression values, whatever its layout."""
    layout = find_layout(text, options)
    columns = layout.columns
    matrix = empty_matrix(layout.n_rows, columns)
    texts: dict[int, list[str]] = {at: [] for at in columns.text}
    n_rows = 0
    for block in _blocks(text, layout, _BlockParser(str(text.path), layout, options.decimal)):
        matrix[n_rows : n_rows + len(block.values)] = block.values
        n_rows += len(block.values)
        for cells, more in zip(texts.values(), block.text, strict=True):
            cells += more
    return assemble(str(text.path), matrix, texts, columns, layout.annotations, options.sheet)


def _blocks(text: Text, layout: Layout, parser: "_BlockParser") -> Iterator[_Block]:
    """Parse blocks of whole lines on several threads, holding only a few at a time."""
    size = max(_BLOCK_CHARACTERS, _CHARACTERS_PER_COLUMN * len(layout.columns.names))
    n_threads = min(_MOST_THREADS, pa.cpu_count())
    pending: deque[Future[_Block]] = deque()
    with text.open() as file, ThreadPoolExecutor(n_threads) as pool:
        lines_before = sum(1 for _ in islice(file, layout.head[0].line - 1))
        while lines := file.readlines(size):
            pending.append(pool.submit(parser.parse, lines, lines_before))
            lines_before += len(lines)
            if len(pending) > n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _BlockParser:
    """Arrow parses a regular block. Any other is read cell by cell, to mend it or name the fault."""

    def __init__(self, source: str, layout: Layout, decimal: str | None) -> None:
        self.source, self.delimiter, self.columns = source, layout.delimiter, layout.columns
        self.arrow_names = [str(at) for at in range(max(len(layout.head[0].cells), len(self.columns.names)))]
        self.decimal = decimal
        with suppress(AmbiguousNumberError):  # later rows may settle it
            self.decimal = decimal or self._find_decimal(layout.head)

    def parse(self, lines: list[str], lines_before: int) -> _Block:
        try:
            return self._parse_regular(lines)
        except pa.ArrowInvalid:
            return self._parse_cells(list(split_rows(lines, self.delimiter, lines_before)))

    def _parse_regular(self, lines: list[str]) -> _Block:
        text, values = self.columns.text, self.columns.values
        types = {str(at): pa.string() for at in text} | dict.fromkeys(map(str, values), pa.float32())
        content = "".join(lines).encode()
        table = arrow_csv.read_csv(
            pa.BufferReader(content),
            arrow_csv.ReadOptions(
                use_threads=False, block_size=len(content) + 1, column_names=self.arrow_names
            ),
            arrow_csv.ParseOptions(delimiter=self.delimiter),
            arrow_csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                null_values=MISSING,
                decimal_point=self.decimal or (_NO_DECIMAL_MARK if self.delimiter == ";" else "."),
            ),
        )
        cells = [[cell.strip() for cell in table.column(at).to_pylist()] for at in range(len(text))]
        ids = cells[text.index(self.columns.ids)]
        # Arrow accepts empty rows, remarks padded with delimiters, and a repeated header of numbers.
        if "" in ids or self.columns.names[self.columns.ids] in ids or (ids and " " in ids[-1]):
            raise pa.ArrowInvalid("not every line is a row of values")
        numbers = table.select(range(len(text), len(types))).combine_chunks().to_batches()
        if not numbers:
            return _Block(np.empty((0, len(values)), np.float32), cells)
        return _Block(numbers[0].to_tensor(null_to_nan=True, row_major=False).to_numpy(), cells)

    def _parse_cells(self, rows: list[Row]) -> _Block:
        names = self.columns.names
        rows = [row for row in rows if not is_footnote(row) and trimmed(row.cells) != names]
        for line, cells in rows:
            if len(cells) < len(names) or len(trimmed(cells)) > len(names):
                raise InputError(
                    f"{self.source}: line {line} has {len(cells)} cells where the header has {len(names)}; "
                    "mend that line, or download the file again if it was cut short."
                )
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
        return _Block(values, [[row.cells[at] for row in rows] for at in self.columns.text])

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
                "correct that cell."
            )
        return float(number)
