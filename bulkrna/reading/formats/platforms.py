"""Naming a microarray's probes by their genes, from GEO's or the maker's table of the platform."""

import csv
import io
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import dropwhile, takewhile

import pandas as pd

from bulkrna.cohort.metadata import is_missing, squash
from bulkrna.errors import InputError, some
from bulkrna.genes.ids import ensembl_id, is_date, is_probe
from bulkrna.reading.tables.orientation import share
from bulkrna.reading.text import Text

logger = logging.getLogger(__name__)

# Headings in lower case, letters and digits only. The symbol and id columns are in order of preference.
_PROBES = re.compile(
    r"idref|.*probe(set)?(id|name)?|(affy|agilent|illumina).*|reportername|transcriptclusterid|arrayaddressid"
)
_SYMBOLS = (r"(gene|hgnc|mgi)?symbols?", r".*symbol", "ilmngene", "geneassignment", r"(external)?genename")
_IDS = (r"ensembl(gene)?(id)?|genestableid", r".*entrez.*|locuslink(id)?", r"gene(id)?")
# A probe of a gene also covers the small or unnamed genes that lie within it.
_PASSENGER = re.compile(r"(LOC|MIR|SNOR[AD])\d.*", re.IGNORECASE)


@dataclass(frozen=True)
class Platform:
    """The symbol and the id of each probe's one gene. Where one is not given, the other stands in."""

    symbols: dict[str, str]
    ids: dict[str, str]

    def genes_of(self, probes: pd.Index, to: str) -> list[str]:
        """Return each probe's gene, as its "id" or "symbol", or "" if it has none or several."""
        known = self.ids if to == "id" else self.symbols
        # R writes an X before a name that starts with a digit.
        genes = [known.get(probe) or known.get(probe.removeprefix("X"), "") for probe in probes]
        if not any(genes):
            raise InputError(
                f"The data's probes ({some(probes, 3)}) are not those of --gene-table ({some(known, 3)}): "
                "give the table of the platform that measured these samples."
            )
        logger.info(
            "%d of %d probes measure one gene each; the rest are left out.", sum(map(bool, genes)), len(genes)
        )
        return genes


def read_soft_table(text: Text) -> pd.DataFrame | None:
    """Return the table in a GEO platform, annotation or family file, or None if the file is not one."""
    with text.open() as file:
        if not (first := file.readline()).startswith(("^", "#ID =")):
            return None
        from_heading = dropwhile(lambda line: not line.startswith("ID\t"), file)
        content = "".join(takewhile(lambda line: not line.startswith("!"), from_heading))
    if not content and first.startswith("^"):
        raise InputError(
            f"{text.source}: holds no platform's table, with tabs and a first column ID; give the "
            "platform's file as GEO serves it, or a table with the columns probe and symbol."
        )
    if not content:  # saved again as an ordinary table
        return None
    # GEO never quotes a cell, and gene titles hold stray quotes.
    table = pd.read_csv(io.StringIO(content), sep="\t", dtype=str, quoting=csv.QUOTE_NONE, index_col=False)
    # A spreadsheet that saves the file again quotes the cells that hold commas.
    return table.fillna("").apply(lambda column: column.str.strip('"')).rename(columns={"ID": "ID_REF"})


def as_platform(table: pd.DataFrame, source: str) -> Platform | None:
    """Read a table as a platform's, or return None if it has no column of probes."""
    symbols = _first_headed(table, _SYMBOLS)
    probes = [name for name in table if _holds_probes(table, name, symbols)]
    if not probes:
        return None
    rest = table.drop(columns=probes)
    ids = _first_headed(rest, _IDS)
    if symbols is None and ids is None and rest.shape[1] == 1 and not rest.columns[0].startswith("GB_"):
        symbols = rest.columns[0]
    if symbols is None and ids is None:
        raise InputError(
            f"{source}: no column names the probes' genes (found {some(rest, 8)}); give the platform's "
            "annotation file (GPL....annot.gz), or a table with the columns probe and symbol."
        )
    by_symbol, by_id = (_sole_genes(table, probes, column) for column in (symbols, ids))
    return Platform(by_id | by_symbol, by_symbol | by_id)


def _holds_probes(table: pd.DataFrame, name: str, symbols: str | None) -> bool:
    cells = list(table[name])
    if _PROBES.fullmatch(squash(name)) or share(cells, is_probe) > 0.5:
        return True
    # Under the bare heading "ID", several to a symbol are probes, and one to a symbol are genes.
    if name != "ID" or symbols is None or share(cells, ensembl_id) > 0.5:
        return False
    return table[symbols][table[symbols] != ""].duplicated().mean() > 0.05


def _first_headed(table: pd.DataFrame, patterns: Iterable[str]) -> str | None:
    headed = (name for pattern in patterns for name in table if re.fullmatch(pattern, squash(name)))
    return next((name for name in headed if table[name].any()), None)


def _sole_genes(table: pd.DataFrame, probes: list[str], column: str | None) -> dict[str, str]:
    """Map the probes that name exactly one gene, over all their rows, to that gene."""
    claims: dict[str, set[str]] = {}
    for *names, cell in table[[*probes, column]].itertuples(index=False) if column else ():
        for name in names:
            claims.setdefault(name, set()).update(_genes_in(cell))
    hosts = {
        name: {gene for gene in genes if not _PASSENGER.fullmatch(gene)} or genes
        for name, genes in claims.items()
    }
    return {name: min(genes) for name, genes in hosts.items() if name and len(genes) == 1}


def _genes_in(cell: str) -> list[str]:
    """Split `A /// B`, or Affymetrix's `accession // A // title /// accession // B // title`."""
    entries = [entry.split("//") for entry in re.split("///" if "//" in cell else "[,;|]", cell)]
    genes = [fields[len(fields) > 1].strip() for fields in entries]
    return [gene for gene in genes if not is_missing(gene) and not is_date(gene)]
