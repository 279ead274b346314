"""Renaming genes by a user's GTF or table, or by HGNC's."""

import logging
import re
from pathlib import Path

import pandas as pd

from bulkrna.errors import InputError, some
from bulkrna.genes.ids import ensembl_id, id_type, is_probe, plain_id
from bulkrna.genes.table import GeneTable
from bulkrna.reading.formats.platforms import Platform, as_platform, read_soft_table
from bulkrna.reading.numbers import MISSING
from bulkrna.reading.sheets import read_sheet
from bulkrna.reading.tables.orientation import share
from bulkrna.reading.text import Text, naming
from bulkrna.reading.vocabulary import heads_genes, heads_symbols

logger = logging.getLogger(__name__)

_MAY_BE_SOFT = re.compile(r"\.(soft|annot|txt|tsv)(\.gz)?$")
_GTF_FIELDS = [
    re.compile(rf'\b{key}[ =]"?([^";\n]+)') for key in ("gene_id", "(?:gene_name|gene)", "transcript_id")
]


def read_gene_table(path: str | Path, encoding: str | None = None) -> GeneTable | Platform:
    """Read a GTF, a platform's table of probes, or a table of gene ids with symbols or transcripts."""
    path = Path(path)
    if {".gtf", ".gff", ".gff3"} & {suffix.lower() for suffix in path.suffixes}:
        return _index(path, _gtf_records(Text(path, encoding)))
    with naming(path):
        table = read_soft_table(Text(path, encoding)) if _MAY_BE_SOFT.search(path.name) else None
    if table is None:
        table = read_sheet(path, encoding).table
    if any(ensembl_id(name) or is_probe(name) for name in table):  # tx2gene files have no header
        table = pd.DataFrame([list(table.columns), *table.to_numpy().tolist()]).rename(columns=str)
    if table.shape[1] < 2:
        raise InputError(f"{path}: a gene table needs a column of ids and one of symbols; add the other.")
    return as_platform(table, str(path)) or _index(path, _table_records(table))


def _index(path: Path, records: list[tuple[str, ...]]) -> GeneTable:
    genes: dict[str, int] = {}
    symbols: list[str] = []
    names: list[tuple[str, int]] = []
    for gene_id, symbol, *others in records:
        if gene_id not in MISSING:
            gene = genes.setdefault(ensembl_id(gene_id) or gene_id, len(genes))
            if gene == len(symbols):
                symbols.append("" if symbol in MISSING else symbol)
            names += [(name, gene) for name in (gene_id, symbol, *others) if name not in MISSING]
    if not genes:
        raise InputError(
            f"{path}: found no gene ids; give a GTF, or a table with gene_id and symbol columns."
        )
    return GeneTable.build(list(genes), symbols, names)


def rename_genes(names: pd.Index, table: GeneTable, to: str) -> list[str]:
    """Return each gene's id or symbol. A gene that the table lacks or cannot tell apart keeps its name."""
    targets = table.ids if to == "id" else table.symbols
    keys = [plain_id(name) for name in names]
    # A former symbol gives way to the gene's current name, and two that claim one gene are not guessed at.
    current = [table.find(key, depth=1) for key in keys]
    former = [table.find(key) if gene is None else None for key, gene in zip(keys, current, strict=True)]
    claims = pd.Series(dict(zip(keys, former, strict=True))).value_counts().to_dict()
    taken = set(current)
    genes = [
        old if old is not None and claims[old] == 1 and old not in taken else gene
        for gene, old in zip(current, former, strict=True)
    ]
    # Different genes can share a symbol, and must not be summed for it.
    owners = pd.Series([targets[gene] for gene in set(genes) if gene is not None]).value_counts().to_dict()
    new = [targets[gene] if gene is not None and owners[targets[gene]] == 1 else "" for gene in genes]
    if all(gene is None for gene in genes):
        raise InputError(
            f"The gene table lists none of the data's {id_type(names)} ({some(names, 3)}): give a "
            "--gene-table that does, such as the annotation's GTF or, for probes, the platform's table."
        )
    if not any(new):
        raise InputError(
            f"The gene table gives {some(names, 3)} no {to} of their own: if they are probes or transcripts, "
            "head their column 'probe' or 'transcript', so that those of one gene are combined."
        )
    logger.info("Named %d of %d genes by %s; the rest keep their names.", sum(map(bool, new)), len(new), to)
    return [renamed or name for renamed, name in zip(new, names, strict=True)]


def _gtf_records(text: Text) -> list[tuple[str, ...]]:
    records: dict[tuple[str, ...], None] = {}
    with naming(text.path), text.open() as file:
        for line in file:
            cells = line.split("\t")
            if len(cells) == 9 and cells[2] in ("gene", "transcript", "exon"):
                found = (field.search(cells[8]) for field in _GTF_FIELDS)
                records[tuple(match[1] if match else "" for match in found)] = None
    return list(records)


def _table_records(table: pd.DataFrame) -> list[tuple[str, ...]]:
    def is_transcript(name: str) -> bool:
        return name.lower().startswith(("transcript", "tx")) or _ensembl_share(table[name], "T") > 0.5

    transcripts = [name for name in table if is_transcript(name)]
    rest = [name for name in table if name not in transcripts] or transcripts
    symbols = [name for name in rest if heads_symbols(name) and name.lower() != "description"]
    ensembl = [name for name in rest if _ensembl_share(table[name], "G") > 0.25]
    headed = [name for name in rest if heads_genes(name) and name not in symbols]
    ids = (ensembl or headed or [name for name in rest if name not in symbols] or rest)[0]
    symbol = next((name for name in [*symbols, *rest] if name != ids), ids)
    return list(table[[ids, symbol, *headed, *transcripts]].itertuples(index=False, name=None))


def _ensembl_share(column: pd.Series, kind: str) -> float:
    return share(list(column), lambda name: (ensembl_id(name) or "")[-12:-11] == kind)
