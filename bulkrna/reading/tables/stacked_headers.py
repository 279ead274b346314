"""Headers of several rows: groups above the samples' names, or measures above or below them."""

from itertools import accumulate, takewhile

from bulkrna.reading.numbers import is_number
from bulkrna.reading.tables.measures import is_measure
from bulkrna.reading.text import COMMENT_MARKS, Row, trimmed
from bulkrna.reading.vocabulary import heads_ids


def rows_above(rows: list[Row], first_below: Row, width: int) -> list[list[str]]:
    """Return the rows right above the header that describe its columns, with merged cells filled in."""
    upwards = [row.cells for row in rows if row.line < first_below.line][-2::-1]

    def describes(cells: list[str]) -> bool:
        # A title has one cell, or few where its commas split it.
        return (
            len(cells) >= width and sum(map(bool, cells[1:])) > 1 and not cells[0].startswith(COMMENT_MARKS)
        )

    return [[cells[0], *_spread(cells[1:])] for cells in takewhile(describes, upwards)][::-1]


def merge_header(
    above: list[list[str]], names: list[str], below: list[list[str]], head: list[list[str]]
) -> tuple[list[str], list[list[str]]]:
    """Return one heading for each column, and the other rows of the header, which describe the samples.

    Args:
        above: The rows above the one that was taken for the header.
        names: That row.
        below: The rows between it and the values.
        head: The first rows of values.
    """
    if not above and not below:
        return names, []
    numeric = [at for at in range(1, len(names)) if any(is_number(row[at]) for row in head)]
    stack = [names, *below, *above[::-1]]

    def is_distinct(row: list[str]) -> bool:
        return len({row[at] for at in numeric} - {""}) == len(numeric)

    def holds_names(row: list[str]) -> bool:
        return not any(is_number(row[at]) for at in numeric)

    def holds_measures(row: list[str]) -> bool:
        return 2 * sum(is_measure(row[at]) for at in numeric) > len(numeric)

    measures = next(filter(holds_measures, stack), None)
    rest = [row for row in stack if row is not measures]
    if measures is not None and len({measures[at] for at in numeric}) > 1:
        spread = [[row[0], *_spread(row[1:])] for row in rest]
        most_varied = max(range(len(rest)), key=lambda at: len(set(spread[at][1:])))
        used, parts = [rest[most_varied], measures], [spread[most_varied], measures]
    elif distinct := next(
        (row for row in rest if is_distinct(row) and (row is names or holds_names(row))), None
    ):
        used, parts = [distinct, measures or distinct], [distinct]
    else:  # groups, and replicates within each
        used = parts = [*above, names][-2:]
    merged = [
        " ".join(row[at] for row in parts).strip()
        if at in numeric
        else next(
            (
                row[at]
                for row in [*filter(heads_annotations, below), measures or names, *parts, *stack]
                if row[at]
            ),
            "",
        )
        for at in range(len(names))
    ]
    return merged, [row for row in stack if not any(row is other for other in used)]


def heads_annotations(cells: list[str]) -> bool:
    """Say whether a row heads only the columns before the values, one of them the ids."""
    headings = trimmed(cells)
    return len(headings) < len(cells) and any(map(heads_ids, headings)) and not any(map(is_number, headings))


def _spread(cells: list[str]) -> list[str]:
    """Give each empty cell the text to its left, as a merged cell shows it."""
    return [*accumulate(cells, lambda left, cell: cell or left, initial="")][1:]
