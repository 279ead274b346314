"""Reading a signature's genes and weights, from a typed list or from a paper's table."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from bulkrna.cohort.metadata import squash
from bulkrna.errors import InputError, some
from bulkrna.features.gene_lists import read_lines
from bulkrna.genes.table import hgnc
from bulkrna.reading.numbers import MISSING
from bulkrna.reading.tables.header import is_footnote
from bulkrna.reading.text import Row, find_delimiter, refuse_open_quote, split_rows, trimmed
from bulkrna.reading.vocabulary import heads_ids, heads_symbols, is_summary, mentions_p_value

_SIGNS = {"+": 1.0, "up": 1.0, "upregulated": 1.0, "-": -1.0, "down": -1.0, "dn": -1.0, "downregulated": -1.0}
# Headings in lower case, letters and digits only. Those of weights are in order of preference.
_WEIGHTS = (
    r"weights?",
    r"(gene|model|cox|lasso|regression)?(weight|coef|coeff|coefficient|beta|estimate|loading)s?|β|s[01]",
    r"sign|direction|regulation|score|effect|(avg)?log\d*(fc|foldchange|hr|or)",
)
_RATIO = re.compile(r"hr|or|fc|(hazard|odds)?ratio|foldchange|expcoef")
_NOTES = re.compile(r"(gene)?(description|title|function)|notes?|comments?")
_TITLE_ROWS = 10


def read_signature(path: str | Path) -> dict[str, float]:
    """Read a gene a line, each with a weight, +, -, up or down, or all alone. A heading may come first."""
    names, rows = _table(path)
    gene_at = _gene_column(names, rows)
    rows = [row for row in rows if not _is_no_gene(row.cells[gene_at])]
    weight_at = _weight_column(names, rows, gene_at, path)
    weights: dict[str, float] = {}
    for line, cells in rows:
        gene, weight = cells[gene_at], 1.0 if weight_at is None else _weight(cells[weight_at])
        if gene in MISSING or weight is None:
            raise InputError(
                f"Line {line} of {path} is not a gene and its weight ({some(trimmed(cells), 4)}): give each "
                "gene one number, or up or down, or remove the line."
            )
        if gene in weights:
            raise InputError(f"{path} names {gene} twice: keep one line for each gene.")
        weights[gene] = weight
    if not any(weights.values()):
        raise InputError(f"{path} gives no gene a weight: write a gene and its weight or sign on each line.")
    return {gene: weight for gene, weight in weights.items() if weight}


def _table(path: str | Path) -> tuple[list[str], list[Row]]:
    """Return the headings, which are "" where there is none, and rows of as many cells."""
    rows, delimiter = _rows(path)
    names, rows = _split_heading(rows)
    rows = [row for row in rows if row.cells != names]
    while names and rows and is_footnote(rows[-1]) and max(len(row.cells) for row in rows) > 1:
        rows.pop()
    rows = [Row(line, _sign_apart(cells)) for line, cells in rows]
    width = max((len(row.cells) for row in rows), default=1)
    if len(names) < 2 or (delimiter == " " and len(names) > width):  # as in "gene symbol  weight"
        names = [""] * width
    elif delimiter in " \t" and {len(row.cells) for row in rows} == {len(names) + 1}:
        names = ["", *names]  # R gives its row names no heading
    if wide := [row for row in rows if len(row.cells) > len(names)]:
        raise InputError(
            f"Line {wide[0].line} of {path} has {len(wide[0].cells)} cells under {len(names)} headings: head "
            f"every column, and put quotes around text or numbers that hold {delimiter!r}."
        )
    rows = [Row(line, cells + [""] * (len(names) - len(cells))) for line, cells in rows]
    used = [at for at, name in enumerate(names) if name or any(row.cells[at] for row in rows)] or [0]
    return [names[at] for at in used], [Row(line, [cells[at] for at in used]) for line, cells in rows]


def _rows(path: str | Path) -> tuple[list[Row], str]:
    lines = [
        re.sub(r'("[^"]*")|#.*', r"\1", line).replace("−", "-").replace("–", "-") + "\n"
        for line in read_lines(path)
    ]
    delimiter = find_delimiter(lines)
    if delimiter == " ":
        lines = [line.replace("\t", " ") for line in lines]
    try:
        rows = list(split_rows(lines, delimiter))
    except csv.Error as error:
        raise InputError(f"{path} is not a table ({error}): look for a quote that never closes.") from error
    for row in rows:
        refuse_open_quote(str(path), row, delimiter, len(row.cells))
    return [Row(line, _retyped(trimmed(cells))) for line, cells in rows], delimiter


def _retyped(cells: list[str]) -> list[str]:
    """Split a line that was typed with another separator than the rest."""
    parts = re.split(r"[\s;,]+", cells[0], maxsplit=1)
    return parts if len(cells) == 1 and len(parts) == 2 and _weight(parts[1]) is not None else cells


def _sign_apart(cells: list[str]) -> list[str]:
    return [cells[0][1:].strip(), cells[0][0]] if len(cells) == 1 and cells[0][0] in "+-" else cells


def _split_heading(rows: list[Row]) -> tuple[list[str], list[Row]]:
    """Return the heading, if there is one, and the rows below it."""
    wordy = [at for at, row in enumerate(rows[:_TITLE_ROWS]) if all(_weight(c) is None for c in row.cells)]
    known = [at for at in wordy if any(heads_ids(c) or _rank(c) is not None for c in rows[at].cells)]
    if known:
        at = max(known, key=lambda at: len(rows[at].cells))
        return rows[at].cells, rows[at + 1 :]
    if wordy[:1] == [0] and len(rows) > 1 and _may_be_heading(rows[0].cells):
        return rows[0].cells, rows[1:]
    return [], rows


def _may_be_heading(cells: list[str]) -> bool:
    """Tell a heading in unknown words from a gene whose weight cannot be read."""
    is_gene = re.search(r"\d", cells[0]) or hgnc().find(cells[0].upper(), depth=1) is not None
    return len(cells) > 1 and cells[-1] not in MISSING and not is_gene


def _gene_column(names: list[str], rows: list[Row]) -> int:
    def doubts(at: int) -> tuple[bool, ...]:
        name, cells = names[at], [row.cells[at] for row in rows]
        cells = [cell for cell in cells if not _is_no_gene(cell)]
        return (
            _rank(name) is not None or bool(_NOTES.fullmatch(squash(name))),
            # Entrez ids are numbers too, but whole ones above zero.
            any(_weight(cell) is not None and not (cell.isdecimal() and int(cell)) for cell in cells),
            any(" " in cell for cell in cells),
            not (heads_ids(name) or heads_symbols(name)),
            all(map(str.isdecimal, cells)),
            "probe" in squash(name),
            any(cell in MISSING for cell in cells),
        )

    return min(range(len(names)), key=doubts)


def _weight_column(names: list[str], rows: list[Row], gene_at: int, path: str | Path) -> int | None:
    """Return the column of weights or signs, or None for a plain list of genes."""
    columns = {at: [row.cells[at] for row in rows] for at in range(len(names)) if at != gene_at}
    others = [at for at in columns if not _is_annotation(names[at])]
    if not others or not rows:
        return None
    numeric = [at for at in others if any(_weight(cell) is not None for cell in columns[at])]
    signs = [
        at for at in others if all(_sign(cell) for cell in columns[at]) and names[at].lower() != "strand"
    ]
    ranks = {at: rank for at in others if (rank := _rank(names[at])) is not None}
    ranks = dict.fromkeys(signs, len(_WEIGHTS) - 1) | ranks
    found = [at for at in ranks if ranks[at] == min(ranks.values())]
    # Beside other columns, a number under an unknown heading could be anything.
    if len(columns) == 1 or not any(names):
        found = numeric or others
    if len(found) != 1 or mentions_p_value(names[found[0]]):
        shown = some([names[at] or f"column {at + 1}" for at in found or others])
        raise InputError(
            f"It is not plain which column of {path} holds the weights ({shown}): head that one 'weight', "
            "and the genes' 'gene'. For a plain list of genes, remove the other columns."
        )
    _check_weights(names[found[0]], rows, found[0], signs, path)
    return found[0]


def _check_weights(name: str, rows: list[Row], at: int, signs: list[int], path: str | Path) -> None:
    """Refuse numbers that would be read with the wrong sign or size."""
    weight_m = np.array([_weight(row.cells[at]) for row in rows], float)
    if _RATIO.fullmatch(squash(name)) and (weight_m > 0).all():
        raise InputError(
            f"{name!r} in {path} is a ratio, so a gene below 1 would count as up: give its logarithm, "
            "headed 'weight'."
        )
    are_numbers = bool((np.nan_to_num(weight_m) % 1).any())
    for (line, cells), weight in zip(rows, weight_m, strict=True):
        if are_numbers and cells[at] == "-":
            raise InputError(f"Line {line} of {path} has a dash among numbers: write -1, or 0 for no weight.")
        if any(weight * _sign(cells[other]) < 0 for other in signs):
            raise InputError(
                f"Line {line} of {path} has a weight and a direction that disagree: give the weights their "
                "signs, and remove the directions."
            )


def _rank(name: str) -> int | None:
    """Say how surely a heading is that of weights, from 0 for the surest."""
    return next((rank for rank, words in enumerate(_WEIGHTS) if re.fullmatch(words, squash(name))), None)


def _is_annotation(name: str) -> bool:
    return heads_ids(name) or heads_symbols(name) or _NOTES.fullmatch(squash(name)) is not None


def _is_no_gene(name: str) -> bool:
    # An intercept moves every score alike.
    return is_summary(name.rstrip(":")) or name.strip("()").lower() == "intercept"


def _sign(cell: str) -> float:
    return _SIGNS.get(re.sub(r"(?<=\w)[- ]", "", cell.lower()), 0.0)


def _weight(cell: str) -> float | None:
    number = _sign(cell) or pd.to_numeric(cell.replace(",", "."), errors="coerce")
    return float(number) if np.isfinite(number) else None
