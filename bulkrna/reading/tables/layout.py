"""The layout of a text table of expression values, from its first lines."""

import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import TextIO

from bulkrna.errors import InputError
from bulkrna.genes.ids import ensembl_id
from bulkrna.reading.memory import available_memory, require_memory
from bulkrna.reading.numbers import MISSING, is_number
from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables.columns import Columns, plan_columns
from bulkrna.reading.tables.head import Head
from bulkrna.reading.tables.header import is_footnote, split_header
from bulkrna.reading.tables.orientation import is_known_gene
from bulkrna.reading.tables.stacked_headers import heads_annotations, merge_header, rows_above
from bulkrna.reading.text import COMMENT_MARKS, Row, Text, find_delimiter, split_rows, trimmed
from bulkrna.reading.vocabulary import find_metadata, heads_ids, is_summary

logger = logging.getLogger(__name__)

_HEAD_LINES = (20, 300)
_HEAD_CHARACTERS = 200_000
_MOST_ANNOTATIONS = 30
_STAR_COLUMNS = ["gene_id", "unstranded", "forward", "reverse"]


@dataclass(frozen=True)
class Layout:
    """Where a text table's values are.

    Attributes:
        delimiter: The character between cells.
        columns: The role of each column.
        head: The first rows of values.
        n_rows: At most how many rows of values there are.
        annotations: Rows between the header and the values, which describe the columns.
        last_needed: The last column that every row must reach.
    """

    delimiter: str
    columns: Columns
    head: list[Row]
    n_rows: int
    annotations: list[list[str]]
    last_needed: int


def find_layout(text: Text, options: TableOptions) -> Layout:
    """Find the delimiter, the header and the roles of the columns, and refuse what cannot fit."""
    source = text.source
    with text.open() as file:
        lines = _first_lines(file)
        delimiter = find_delimiter(lines)
        rows = list(split_rows(lines, delimiter))
        gct = _gct_sizes(rows)
        if gct is not None:
            # GCT 1.3 may describe its samples in more rows than the head would hold.
            lines += _first_lines(file, skipping=gct[3])
            rows = list(split_rows(lines, delimiter))[2:]
        names, body = _name_columns(source, rows)
        # The longest line gives a low estimate, which spares a hopeless file the count.
        fewest = text.path.stat().st_size // (2 * max(map(len, lines))) if text.content is None else 0
        require_memory(source, (fewest, len(names)))
        n_rows = len(body) + _count_lines(file, len(names))
    require_memory(source, (n_rows, len(names)))

    body = [row for row in body if not is_footnote(row)]
    n_annotations = _count_annotations(names, body, options) if gct is None else gct[3]
    annotations, head = [row.cells for row in body[:n_annotations]], body[n_annotations:]
    if not head:
        raise InputError(
            f"{source}: there are no rows of values below the header; check that it is complete."
        )
    cells = [_fitted(row.cells, len(names)) for row in head]
    annotations = [_fitted(row, len(names)) for row in annotations]
    if gct is None:
        above = [_fitted(row, len(names)) for row in rows_above(rows, body[0], len(names))]
        names, described = merge_header(above, names, annotations, cells)
        columns = plan_columns(source, top := Head(names, cells), n_rows, options)
        if not columns.genes_in_rows:
            # A first row of numbers under a name such as "Control" is a sample after all.
            described = list(takewhile(lambda row: not any(map(is_number, row[1:])), annotations))
            head = body[len(described) :]
    else:
        if n_rows - n_annotations < gct[0]:
            logger.warning(
                "%s: has fewer rows than the %d it states; check that it is whole.", source, gct[0]
            )
        # The size line says which columns describe genes, though some hold numbers under any heading.
        top, described = Head(names, cells, described=range(1, 1 + gct[2])), annotations
        columns = plan_columns(source, top, n_rows, replace(options, genes_in=options.genes_in or "rows"))
    # Where the rows are samples, the text at their end is labels.
    numeric = [at for at in range(len(names)) if at not in top.text and any(top.cells[at])]
    last_needed = max(columns.ids, *columns.values, *numeric) if columns.genes_in_rows else len(names) - 1
    return Layout(delimiter, columns, head, n_rows - len(body) + len(head), described, last_needed)


def _first_lines(file: Iterable[str], skipping: int = 0) -> list[str]:
    lines, n_rows, n_characters = [], -skipping, 0
    for line in file:
        lines.append(line)
        if line.strip() and not line.startswith(COMMENT_MARKS):
            n_rows, n_characters = n_rows + 1, n_characters + len(line)
        if n_rows >= _HEAD_LINES[n_characters < _HEAD_CHARACTERS]:
            break
    return lines


def _count_lines(file: TextIO, width: int) -> int:
    """Count the remaining lines, stopping as soon as they are too many to fit."""
    count, last, most = 0, "\n", available_memory() // (4 * width)
    while count <= most and (content := file.read(2**20)):
        count, last = count + content.count("\n"), content[-1]
    return count + (last != "\n")


def _gct_sizes(rows: list[Row]) -> list[int] | None:
    """Return a GCT file's numbers of genes, samples, gene annotations and sample annotations."""
    if len(rows) < 2 or not re.fullmatch(r"#1[.,][23]", rows[0].cells[0]):
        return None
    sizes = [int(size) for size in " ".join(rows[1].cells).split()]
    return sizes if len(sizes) == 4 else [sizes[0], sizes[1], 1, 0]


def _name_columns(source: str, rows: list[Row]) -> tuple[list[str], list[Row]]:
    names, body = split_header(rows)
    if any(row.cells[0] == "!series_matrix_table_end" for row in body[:1]):
        raise InputError(
            f"{source}: this GEO series matrix holds no values; pass it as --samples, with the series' "
            "count table as DATA."
        )
    if len(names) < 2:
        raise InputError(f"{source}: found no table of genes and samples; check that it is the right file.")
    if len(names) == 2 and ensembl_id(names[0]):
        return ["gene_id", ""], rows[len(rows) - len(body) - 1 :]
    if heads_ids(names[0]) or not names[0] or not is_number(names[-1]):
        return names + [""] * (max((len(trimmed(r.cells)) for r in body[:1]), default=0) - len(names)), body

    # The first row ends in a number: either the samples are numbered, or there is no header.
    first = rows[len(rows) - len(body) - 1]
    n_numbers = sum(map(is_number, names[1:]))
    if len(names) == len(_STAR_COLUMNS) and (names[0].startswith("N_") or "ReadsPerGene" in source):
        return _STAR_COLUMNS, [first, *body]
    if n_numbers == 1 and (len(names) == 2 or is_known_gene(names[0]) or is_summary(names[0])):
        return ["gene_id", *["gene_name"] * (len(names) - 2), ""], [first, *body]
    like_next = body and re.sub(r"\d", "", names[0]) == re.sub(r"\d", "", body[0].cells[0])
    if n_numbers == len(names) - 1 and (like_next or is_known_gene(names[0])):
        raise InputError(f"{source}: line {first.line} holds values, not names; add a header above it.")
    return names, body


def _count_annotations(names: list[str], body: list[Row], options: TableOptions) -> int:
    """Count the rows under the header that describe samples, such as `condition, A, A, B`."""
    labels = [row.cells[0] for row in body]
    metadata = {labels[at] for at in find_metadata(labels, options.sheet)}

    def describes(row: Row) -> bool:
        label, *cells = row.cells
        if any(map(is_number, cells)):
            # Where the rows are samples, `patient_1` is one of them.
            return label in metadata and 2 * len(metadata) < len(labels) and not re.search(r"\d", label)
        words = sum(cell not in MISSING for cell in cells)
        return len(names) > 2 and words > 1 and not is_known_gene(label)

    # NanoString's export heads its annotations in a row of their own, below the facts about each lane.
    ends = [at + 1 for at, row in enumerate(body[:_MOST_ANNOTATIONS]) if heads_annotations(row.cells)]
    count = max([len(list(takewhile(describes, body))), *ends[:1]])
    return count if count < len(body) else 0


def _fitted(cells: list[str], width: int) -> list[str]:
    return cells[:width] + [""] * (width - len(cells))
