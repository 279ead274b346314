"""Working out what each column of an expression table is."""

import logging
from dataclasses import dataclass
from pathlib import Path

from bulkrna.errors import InputError, some
from bulkrna.genes.ids import ensembl_id
from bulkrna.reading import vocabulary
from bulkrna.reading.numbers import MISSING, is_number
from bulkrna.reading.options import TableOptions
from bulkrna.reading.orientation import genes_are_rows, is_known_gene, share
from bulkrna.reading.quantifiers import find_program_column, lone_column, sample_name

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Columns:
    """The roles of a table's columns, by position. A column with no role is left out.

    Attributes:
        names: The heading of each column.
        ids: The column that names the rows.
        values: The columns of expression values.
        notes: Text to keep about each row, by the name to give it in `obs` or `var`.
        genes_in_rows: The table's orientation.
        unit: The unit, if the headings say it.
        samples: In a long table, with a row for each sample and gene, the column that names the sample.
    """

    names: list[str]
    ids: int
    values: list[int]
    notes: dict[str, int]
    genes_in_rows: bool = True
    unit: str | None = None
    samples: int | None = None

    @property
    def text(self) -> list[int]:
        """The columns to read as text."""
        return sorted({self.ids, *self.notes.values(), self.ids if self.samples is None else self.samples})


def plan_columns(
    source: str,
    names: list[str],
    head: list[list[str]],
    n_rows: int,
    options: TableOptions,
    *,
    else_genes_in_rows: bool | None = None,
) -> Columns:
    """Give each column its role, from the headings and the first rows.

    Args:
        source: The file, for messages and to name a lone sample.
        names: The headings.
        head: The first rows, each as wide as `names`.
        n_rows: How many rows there are in all.
        options: What the user has said.
        else_genes_in_rows: The orientation to assume if nothing tells it; by default that is an error.
    """
    cells = list(zip(*head, strict=True))
    text = {at for at, column in enumerate(cells) if _is_text(column)}
    ids = _id_column(names, cells, text)
    if ids not in text and names[ids] and not vocabulary.heads_ids(names[ids]):
        distinct_ids = len(set(cells[ids])) == len(head) and all(cell.isalnum() for cell in cells[ids])
        if ids > 0 or is_known_gene(names[ids]) or (not distinct_ids and all(map(is_number, cells[ids]))):
            raise InputError(
                f"{source}: its first column, {names[ids]!r}, holds values; add one that names the rows."
            )
    filled = [at for at in range(len(names)) if at != ids and (names[at] or any(cells[at]))]
    others = [at for at in filled if names[at] or not _counts_rows(cells[at], at)]
    numeric = [at for at in others if at not in text]
    described = {at for at in numeric if vocabulary.describes_genes(names[at])}
    # GC may be gastric cancer rather than base content: the sheet knows.
    samples = [at for at in numeric if at not in described or names[at] in options.sheet.to_numpy()]

    one = find_program_column(source, names, options.layer)
    if long := _long_table(names, samples, options.layer):
        return long
    if one is None and options.layer:
        raise InputError(f"{source}: a plain table has no layers; leave out --layer.")
    if one is None and len(samples) == 1:
        one = lone_column(samples[0], names[samples[0]])
    if one is not None:
        name = sample_name(Path(source).absolute())
        names = [name if at == one.column else old for at, old in enumerate(names)]
        return Columns(names, ids, [one.column], _symbols(names, others), unit=one.unit)
    if not samples:
        raise InputError(
            f"{source}: no column holds expression values (found {some(names)}); give a table of genes and "
            "samples as DATA, and a sample sheet as --samples."
        )

    in_rows = genes_are_rows(names[ids], cells[ids], [names[at] for at in samples], n_rows, options)
    if in_rows is None and (in_rows := else_genes_in_rows) is None:
        raise InputError(
            f"{source}: cannot tell whether the genes are the rows ({some(cells[ids], 2)}) or the columns "
            f"({some([names[at] for at in samples], 2)}); pass --genes-in rows or --genes-in columns."
        )
    if in_rows:
        values, notes = samples, _symbols(names, others)
        if left_out := [names[at] for at in sorted({*others} - {*values, *notes.values()})]:
            logger.info("%s: left out columns that are not samples: %s.", source, some(left_out, 12))
    else:
        found = {others[at] for at in vocabulary.find_metadata([names[at] for at in others], options.sheet)}
        values = [at for at in numeric if at not in found]
        notes = {names[at] or f"column {at + 1}": at for at in sorted({*others} - {*values})}
        if notes:
            logger.info("%s: read %s as sample metadata, not genes.", source, some(notes, 12))
    if unnamed := [at + 1 for at in values if not names[at]]:
        raise InputError(f"{source}: column {unnamed[0]} holds values but has no name; add it to the header.")
    return Columns(names, ids, values, notes, in_rows)


def _is_text(column: tuple[str, ...]) -> bool:
    # One number makes it a column of values, so that a typo is reported and no sample is lost over it.
    return not any(map(is_number, column)) and any(cell not in MISSING for cell in column)


def _counts_rows(column: tuple[str, ...], at: int) -> bool:
    """Say whether a column could be the row numbers that pandas and R write first."""
    return at == 0 and all(cell.isdecimal() for cell in column)


def _id_column(names: list[str], cells: list[tuple[str, ...]], text: set[int]) -> int:
    first = next((at for at, column in enumerate(cells) if any(column)), 0)
    # Ensembl ids beside symbols are the safer key, as symbols repeat and change.
    for at in sorted(text):
        if share(cells[at], ensembl_id) > 0.5 and (at == first or not names[at].lower().startswith("tr")):
            return at
    if not names[first] and _counts_rows(cells[first], first):
        headed = (at for at in range(len(names)) if vocabulary.heads_ids(names[at]))
        distinct = (at for at in text if at == first + 1 and len(set(cells[at])) == len(cells[at]))
        return next(headed, next(distinct, first))
    if names[first] and not vocabulary.heads_ids(names[first]):
        return next((at for at in sorted(text) if vocabulary.heads_ids(names[at])), first)
    return first


def _symbols(names: list[str], others: list[int]) -> dict[str, int]:
    found = [at for at in others if vocabulary.heads_symbols(names[at])]
    found.sort(key=lambda at: names[at].lower() == "description")
    return {"description" if names[at].lower() == "description" else "symbol": at for at in found[:1]}


def _long_table(names: list[str], numeric: list[int], layer: str | None) -> Columns | None:
    if len(numeric) > 5:
        return None
    gene = next((at for at, name in enumerate(names) if vocabulary.heads_genes(name)), None)
    sample = next((at for at, name in enumerate(names) if vocabulary.heads_samples(name)), None)
    values = [at for at in numeric if at != sample]
    if gene is None or sample is None or not values:
        return None
    chosen = [at for at in values if names[at].lower() == layer.lower()] if layer else values
    if len(chosen) != 1:
        offered = some(names[at] for at in values)
        raise InputError(f"The table has a row for each sample and gene: pass --layer as one of {offered}.")
    one = lone_column(chosen[0], names[chosen[0]])
    return Columns(names, gene, chosen, {}, unit=one and one.unit, samples=sample)
