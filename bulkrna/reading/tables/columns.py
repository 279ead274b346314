"""Working out what each column of an expression table is."""

import logging
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from bulkrna.errors import InputError, some
from bulkrna.reading import vocabulary
from bulkrna.reading.file_names import sample_name
from bulkrna.reading.options import TableOptions
from bulkrna.reading.tables import measures, non_samples
from bulkrna.reading.tables.head import Head
from bulkrna.reading.tables.measures import Choice
from bulkrna.reading.tables.orientation import genes_are_rows, is_known_gene
from bulkrna.reading.tables.row_names import find_row_names, numbers_rows

logger = logging.getLogger(__name__)

# No program writes more columns than this about one sample, and a long table has few columns of values.
_MOST_COLUMNS_OF_ONE_SAMPLE, _MOST_VALUES_IF_LONG = 30, 5


@dataclass(frozen=True)
class Columns:
    """The roles of a table's columns, by position. A column with no role is left out.

    Attributes:
        names: The heading of each column.
        ids: The column that names the rows.
        values: The columns of expression values, each with the name of its sample or gene.
        notes: Text to keep about each row, by the name to give it in `obs` or `var`.
        genes_in_rows: The table's orientation.
        unit: The unit, if the headings say it.
        labels: The columns that could name the samples, were this a long table. None if it cannot be one.
    """

    names: list[str]
    ids: int
    values: dict[int, str]
    notes: dict[str, int] = field(default_factory=dict)
    genes_in_rows: bool = True
    unit: str | None = None
    labels: list[int] | None = None

    @property
    def text(self) -> list[int]:
        """The columns to read as text."""
        return sorted({self.ids, *self.notes.values(), *(self.labels or ())})


def plan_columns(
    source: str, head: Head, n_rows: int, options: TableOptions, *, else_genes_in_rows: bool | None = None
) -> Columns:
    """Give each column its role, from the headings and the first rows.

    Args:
        source: The file, for messages and to name a lone sample.
        head: The headings and the first rows.
        n_rows: How many rows there are in all.
        options: What the user has said.
        else_genes_in_rows: The orientation to assume if nothing tells it; by default that is an error.
    """
    names, ids = head.names, find_row_names(source, head)
    filled = [at for at in range(len(names)) if at != ids and (names[at] or any(head.cells[at]))]
    others = [at for at in filled if not numbers_rows(head, at)]
    numeric = likely = [at for at in others if at not in head.text]
    if len(numeric) <= _MOST_COLUMNS_OF_ONE_SAMPLE and options.genes_in != "columns":
        likely = _not_annotations(head, numeric, options)
        if narrow := _plan_one_column(source, head, ids, others, likely, options.layer):
            return narrow
    _require_values(source, names, likely)

    in_rows = genes_are_rows(names[ids], head.cells[ids], [names[at] for at in likely], n_rows, options)
    if in_rows is None and (in_rows := else_genes_in_rows) is None:
        raise InputError(
            f"{source}: cannot tell whether the genes are the rows ({some(head.cells[ids], 2)}) or the "
            f"columns ({some([names[at] for at in likely], 2)}); pass --genes-in rows or --genes-in columns."
        )
    if in_rows:
        samples, unit = _choose_samples(source, head, numeric, options)
        rest = [at for at in others if at not in samples and not vocabulary.describes_genes(names[at])]
        labels = rest if len(samples) <= _MOST_VALUES_IF_LONG else None
        columns = Columns(names, ids, samples, _symbols(names, others), unit=unit, labels=labels)
        if left_out := [names[at] for at in others if at not in samples and at not in columns.notes.values()]:
            logger.info("%s: left out columns that are not samples: %s.", source, some(left_out, 12))
    else:
        _refuse_layer(source, options.layer)
        found = vocabulary.find_metadata([names[at] for at in others], options.sheet, in_columns=True)
        kept = set(numeric) - {others[at] for at in found}
        notes = {names[at] or f"column {at + 1}": at for at in others if at not in kept}
        if notes:
            logger.info("%s: read %s as sample metadata, not genes.", source, some(notes, 12))
        columns = Columns(names, ids, {at: names[at] for at in numeric if at in kept}, notes, False)
    if unnamed := [at + 1 for at, name in columns.values.items() if not name]:
        raise InputError(f"{source}: column {unnamed[0]} holds values but has no name; add it to the header.")
    return columns


def _not_annotations(head: Head, numeric: list[int], options: TableOptions) -> list[int]:
    # GC may be gastric cancer rather than base content: the sheet knows.
    described = non_samples.by_heading(head, numeric)
    listed = options.listed(head.names[at] for at in numeric) if described else set()
    return [at for at in numeric if at not in described or head.names[at] in listed]


def _plan_one_column(
    source: str, head: Head, ids: int, others: list[int], numeric: list[int], layer: str | None
) -> Columns | None:
    """Plan a table whose headings name measures and no samples: it is about one sample, or it is long."""
    names = head.names
    if any(is_known_gene(names[at]) and names[at].upper() != "CPM" for at in numeric):
        return None
    if vocabulary.heads_samples(names[ids]):
        ids = next((at for at in others if vocabulary.heads_genes(names[at])), ids)
    numeric = [at for at in numeric if not vocabulary.heads_owners(names[at])]
    offered = {names[at]: at for at in numeric if measures.is_measure(names[at])}
    bare = [at for at in numeric if not measures.split_heading(names[at]).measure]
    asked = [at for at in bare if layer and names[at].lower() == layer.lower()]
    is_long = any(vocabulary.heads_samples(names[at]) for at in range(len(names)) if at != ids)
    may_be_long = is_long or (head.repeats(ids) and head.n_rows > 10) or layer in offered
    if asked and len(numeric) <= _MOST_VALUES_IF_LONG:
        column = asked[0]
    elif offered and (may_be_long or len(numeric) - len(offered) <= len(offered) * (1 if bare else 2)):
        column = offered[measures.choose_measure(source, list(offered), layer)]
    elif len(numeric) == 1 and (is_long or names[numeric[0]].lower() in ("", "x")):
        column = numeric[0]
    else:
        return None
    values, unit = {column: sample_name(Path(source).absolute())}, measures.unit_of_measure(names[column])
    rest = [at for at in range(len(names)) if at != ids and names[at] and names[at] not in offered]
    labels = [at for at in rest if at != column and (is_long or not vocabulary.describes_genes(names[at]))]
    return Columns(names, ids, values, _symbols(names, rest), unit=unit, labels=labels)


def _choose_samples(source: str, head: Head, numeric: list[int], options: TableOptions) -> Choice:
    """Choose, in a table with genes in rows, one column for each sample."""
    names = head.names
    listed = options.listed(names[at] for at in numeric)
    likely = _not_annotations(head, numeric, options)
    # Confidence bounds and the like are kept in view here, as they show which word is the measure.
    headed = {at: names[at] for at in sorted({*likely, *(at for at in numeric if _is_beside(names[at]))})}
    if block := measures.choose_block(source, headed, options.layer, len(listed)):
        return block
    _refuse_layer(source, options.layer)
    _require_values(source, names, likely)
    found = non_samples.by_values(source, head, likely, listed)
    samples = {at: names[at] for at in likely if at not in found}
    _require_values(source, names, list(samples))
    if sum(name in listed for name in samples.values()) < len(samples) or len({*samples.values()}) < len(
        samples
    ):
        samples = (measures.counts_of_pairs(samples, head.is_whole) or Choice(samples, None)).samples
    largest = np.fmax.reduce(head.numbers(min(samples)))
    return Choice(samples, measures.stated_by_all(list(samples.values()), largest))


def _is_beside(name: str) -> bool:
    sample, measure = measures.split_heading(name)
    return bool(sample) and not measures.is_expression(measure) and not vocabulary.describes_genes(name)


def _symbols(names: list[str], others: list[int]) -> dict[str, int]:
    found = [at for at in others if vocabulary.heads_symbols(names[at])]
    found.sort(key=lambda at: names[at].lower() == "description")
    return {"description" if names[at].lower() == "description" else "symbol": at for at in found[:1]}


def _require_values(source: str, names: list[str], columns: list[int]) -> None:
    if not columns:
        raise InputError(
            f"{source}: no column holds expression values (found {some(names)}); give a table of genes and "
            "samples as DATA, and a sample sheet as --samples."
        )


def _refuse_layer(source: str, layer: str | None) -> None:
    if layer:
        raise InputError(f"{source}: no heading names a measure such as {layer!r}; leave out --layer.")
