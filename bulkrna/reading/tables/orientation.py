"""Telling whether a table's genes run down its rows or along its columns."""

import re
from collections.abc import Callable, Sequence

from bulkrna.genes.ids import ensembl_id, is_probe, plain_id
from bulkrna.genes.table import hgnc
from bulkrna.reading.options import TableOptions
from bulkrna.reading.vocabulary import heads_genes, heads_samples

_NAMES_INSPECTED = 200
_SAMPLE_NAME = re.compile(
    r"(GSM|[SED]R[RXS]|SAMN)\d+.*|(TCGA|GTEX|TARGET)[-.].*|.*\.bam|.*(sample|patient|donor|subject).*"
    r"|(case|control|ctrl|s)[-_. ]?\d+",
    re.IGNORECASE,
)
_GENE_NAME = re.compile(r"(g|gene|feature|sim|mstrg|xloc)[-_. ]?[\d.]+", re.IGNORECASE)
# A transcriptome is longer than this, and few cohorts with unrecognisable names are half as large.
_MANY_GENES = 2000


def genes_are_rows(
    corner: str, rows: Sequence[str], columns: Sequence[str], n_rows: int, options: TableOptions
) -> bool | None:
    """Weigh the evidence, the strongest first, and return None if there is none.

    Args:
        corner: The heading of the rows' names.
        rows: The names of the first rows.
        columns: The names of the columns of numbers.
        n_rows: How many rows the table has.
        options: The user's word, which settles it, and the sample sheet.
    """
    if options.genes_in:
        return options.genes_in == "rows"

    def lead(test: Callable[[str], object]) -> float:
        return share(rows, test) - share(columns, test)

    if abs(margin := lead(ensembl_id)) > 0.5:
        return margin > 0
    # Bare numbers in a sheet are as likely ages as names, and they collide with Entrez ids.
    in_sheet = {
        cell for cell in map(str, [*options.sheet.to_numpy().ravel(), *options.sheet]) if not cell.isdecimal()
    }
    if abs(margin := lead(in_sheet.__contains__)) > 0.5:
        return margin < 0
    if heads_genes(corner):
        return True
    if (
        abs(margin := lead(lambda name: _GENE_NAME.fullmatch(name) or is_probe(name)) - lead(is_sample_name))
        > 0.5
    ):
        return margin > 0
    if abs(margin := lead(is_known_gene)) > 0.25:
        return margin > 0
    shorter, longer = sorted((n_rows, len(columns)))
    if longer >= _MANY_GENES and shorter <= _MANY_GENES / 2:
        return n_rows == longer
    # Xena heads its column of genes "sample", so only a fuller heading counts.
    return False if heads_samples(corner) and corner != "sample" else None


def is_sample_name(name: str) -> bool:
    """Say whether a name is an accession, a barcode or a word that only samples go by."""
    return _SAMPLE_NAME.fullmatch(name) is not None


def is_known_gene(name: str) -> bool:
    """Say whether a name is an Ensembl id or a symbol in any letter case. C3 and F2 are as often samples."""
    if ensembl_id(name):
        return True
    return len(name) > 2 and not name.isdecimal() and hgnc().find(plain_id(name).upper(), depth=2) is not None


def share(names: Sequence[str], test: Callable[[str], object]) -> float:
    """Return the share of evenly spaced names that pass a test."""
    spaced = names[:: max(1, len(names) // _NAMES_INSPECTED)]
    return sum(bool(test(name)) for name in spaced) / max(1, len(spaced))
