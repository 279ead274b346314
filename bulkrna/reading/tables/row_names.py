"""Choosing the column that names a table's rows."""

import re

from bulkrna.errors import InputError
from bulkrna.genes.ids import ensembl_id
from bulkrna.reading import vocabulary
from bulkrna.reading.numbers import is_number
from bulkrna.reading.tables.head import Head
from bulkrna.reading.tables.orientation import is_known_gene, share

# How pandas, R and people head the row numbers.
_NUMBERING = re.compile(r"|unnamed.*|\.*\d|x|v1|index|row|n[or]\.?|#", re.IGNORECASE)


def find_row_names(source: str, head: Head) -> int:
    """Return the first column, unless it numbers or describes the rows and another names them."""
    names, cells = head.names, head.cells
    first = next((at for at, column in enumerate(cells) if any(column)), 0)
    # Ensembl ids beside symbols are the safer key, as symbols repeat and change.
    for at in sorted(head.text):
        if share(cells[at], ensembl_id) > 0.5 and (at == first or not names[at].lower().startswith("tr")):
            return at

    rest = [at for at in range(len(names)) if at != first]
    words = [at for at in rest if at in head.text and not _describes(head, at)]
    headed = [at for at in words if vocabulary.heads_ids(names[at])]
    if numbers_rows(head, first) or _describes(head, first) or _labels_rows(head, first):
        genes = [at for at in words if share(cells[at], is_known_gene) > 0.5]
        entrez = [at for at in rest if at not in head.text and vocabulary.heads_ids(names[at])]
        distinct = [at for at in words if head.is_distinct(at) and (at == first + 1 or first in head.text)]
        return [*headed, *genes, *entrez, *distinct, first][0]
    if names[first] and not vocabulary.heads_ids(names[first]) and headed:
        return headed[0]
    if first not in head.text and names[first] and not vocabulary.heads_ids(names[first]):
        could_be_ids = head.is_distinct(first) and all(cell.isalnum() for cell in cells[first])
        if (
            first > 0
            or is_known_gene(names[first])
            or (not could_be_ids and all(map(is_number, cells[first])))
        ):
            raise InputError(
                f"{source}: its first column, {names[first]!r}, holds values; add one that names the rows."
            )
    return first


def numbers_rows(head: Head, at: int) -> bool:
    """Say whether a column could be the row numbers that programs write first."""
    name, cells = head.names[at], head.cells[at]
    if at > 0 or not all(cell.isdecimal() for cell in cells):
        return False
    counts_up = any(cells == tuple(map(str, range(start, start + len(cells)))) for start in (0, 1))
    return _NUMBERING.fullmatch(name) is not None or (name.lower() == "id" and counts_up)


def _describes(head: Head, at: int) -> bool:
    """Say whether a column holds sentences, or a fact about each gene."""
    name = head.names[at]
    is_fact = vocabulary.describes_genes(name) and not vocabulary.heads_ids(name)
    is_prose = not vocabulary.heads_samples(name) and share(head.cells[at], lambda c: c.count(" ") > 1) > 0.4
    # GTEx heads its symbols "Description", and GC is a gene.
    return is_prose or (is_fact and not is_known_gene(name) and share(head.cells[at], is_known_gene) <= 0.5)


def _labels_rows(head: Head, at: int) -> bool:
    """Say whether a column sorts the rows into groups, as a long table's samples do."""
    is_genes = vocabulary.heads_genes(head.names[at]) or share(head.cells[at], is_known_gene) > 0.5
    return at in head.text and head.repeats(at) and not is_genes
