"""Tables that say which names belong to one gene: the bundled HGNC table, or a user's own."""

import gzip
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bulkrna.genes.ids import plain_id

HGNC_PATH = Path(__file__).with_name("hgnc.tsv.gz")


@dataclass(frozen=True)
class GeneTable:
    """Genes, numbered from 0, and the names that lead to them.

    Attributes:
        ids: Each gene's stable id, or "".
        symbols: Each gene's symbol, or "".
        tiers: Look-ups from a plain id to a gene's number, the most trusted first. A name stands in one tier
            only, and leads to None when several genes have an equal claim to it.
        protein_coding: The numbers of the genes that are known to code for a protein.
    """

    ids: list[str]
    symbols: list[str]
    tiers: list[dict[str, int | None]]
    protein_coding: Sequence[int] = ()

    @classmethod
    def build(cls, ids: list[str], symbols: list[str], *tiers: Iterable[tuple[str, int]]) -> "GeneTable":
        """Index tiers of (name, gene number) pairs, the most trusted first."""
        lookups: list[dict[str, int | None]] = []
        taken = {""}
        for pairs in tiers:
            lookup: dict[str, int | None] = {}
            for name, gene in pairs:
                if (key := plain_id(name)) not in taken:
                    lookup[key] = gene if lookup.get(key, gene) == gene else None
            taken.update(lookup)
            lookups.append(lookup)
        return cls(ids, symbols, lookups)

    def find(self, key: str, depth: int | None = None) -> int | None:
        """The number of the one gene that a plain id names in the first `depth` tiers, or None."""
        for tier in self.tiers[:depth]:
            if key in tier:
                return tier[key]
        return None


@cache
def hgnc() -> GeneTable:
    """Human genes by current ids and symbols, then by former symbols, then by aliases."""
    lines = gzip.decompress(HGNC_PATH.read_bytes()).decode().splitlines()
    _, *rows = (line.split("\t") for line in lines if not line.startswith("#"))
    symbols, ids, entrez, former, aliases, coding = (list(column) for column in zip(*rows, strict=True))

    def pairs(*columns: list[str]) -> Iterable[tuple[str, int]]:
        return (
            (name, gene)
            for column in columns
            for gene, cell in enumerate(column)
            if cell
            for name in cell.upper().split("|")
        )

    table = GeneTable.build(ids, symbols, pairs(ids, symbols, entrez), pairs(former), pairs(aliases))
    return replace(table, protein_coding=[gene for gene, cell in enumerate(coding) if cell])
