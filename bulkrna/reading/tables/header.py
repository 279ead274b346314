"""Finding a table's header below its title and comments."""

from collections import Counter

from bulkrna.reading.numbers import is_number
from bulkrna.reading.text import COMMENT_MARKS, Row, trimmed
from bulkrna.reading.vocabulary import heads_genes, heads_ids

_TITLE_ROWS = 5


def split_header(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Return the column names and the rows beneath them.

    R leaves the row names' column out of the header; here it is named "". In a table without a header,
    the first row comes back as the names.
    """
    table = [row for row in rows if not row.cells[0].startswith(COMMENT_MARKS)]
    # cBioPortal describes its columns in comments, above a header of the usual kind.
    if not any(heads_ids(row.cells[0]) or "SAMPLE_ID" in row.cells for row in table[:1]):
        table = [row for row in rows if not is_comment(row)]
    if not table:
        return [], []
    lower = table[1:] or table
    filled = _commonest([_filled(row) for row in lower])
    width = _commonest([len(trimmed(row.cells)) for row in lower])

    def may_be_header(at: int) -> bool:
        line, cells = table[at]
        n_names = _filled(table[at])
        if n_names >= min(max(filled, 2), width) or (len(cells) >= width and n_names >= max(3, 0.7 * filled)):
            return True
        if n_names < filled - 1:
            return False
        # One name short: the corner is blank, or R left it out. A title in a narrow table is as short.
        adjoins = n_names > 2 or (at + 1 < len(table) and table[at + 1].line == line + 1)
        return not cells[0] or (adjoins and len(cells) < width and (width > 2 or " " not in cells[0]))

    first = next(at for at in range(len(table)) if may_be_header(at) or at == len(table) - 1)
    near = range(first, min(first + _TITLE_ROWS, len(table)))
    heads = heads_ids if table[first].cells[0] else heads_genes
    at = next((at for at in near if may_be_header(at) and heads(table[at].cells[0])), first)
    names, body = trimmed(table[at].cells), [row for row in rows if row.line > table[at].line]
    is_short = len(names) == width - 1 and len(table[at].cells) < _commonest(
        [len(row.cells) for row in lower]
    )
    if is_short and not _lacks_last_name(names, body):
        names = ["", *names]
    return [names[0].lstrip("# "), *names[1:]], body


def _lacks_last_name(names: list[str], body: list[Row]) -> bool:
    """Say whether a short header begins above the ids, so that sliding it would mislabel every column."""
    pairs = [row.cells[:2] for row in body if len(row.cells) > 1]
    return heads_ids(names[0]) and all(is_number(second) and not is_number(first) for first, second in pairs)


def is_comment(row: Row) -> bool:
    """Say whether a row is a comment, and not a header such as `#gene` or `#SampleID`."""
    first = row.cells[0]
    is_header = (
        first.startswith("#") and _filled(row) > 1 and heads_ids(row.cells[1] if first == "#" else first)
    )
    return first.startswith(COMMENT_MARKS) and not is_header


def is_footnote(row: Row) -> bool:
    """Say whether a row within a table is a remark: a comment, or several words and nothing else."""
    return _filled(row) == 1 and (row.cells[0].startswith(COMMENT_MARKS) or " " in row.cells[0])


def _filled(row: Row) -> int:
    return len(row.cells) - row.cells.count("")


def _commonest(numbers: list[int]) -> int:
    """Return the row length that accounts for most cells, so that titles count for little."""
    counts = Counter(numbers)
    return max(counts, key=lambda number: counts[number] * number)
