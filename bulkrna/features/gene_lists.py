"""Reading a user's list of genes, or sets of genes in GMT format."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bulkrna.errors import InputError, some
from bulkrna.genes import match_genes


def read_gene_list(path: str | Path) -> list[str]:
    """Read gene names that lines, spaces, commas or semicolons separate. `#` starts a comment."""
    names = [name for line in read_lines(path) for name in re.findall(r"[^\s,;\"]+", line.partition("#")[0])]
    if not names:
        raise InputError(f"{path} names no gene: write one on each line.")
    return list(dict.fromkeys(names))


def genes_named(names: Sequence[str]) -> list[str]:
    """Return the genes of an option whose every item is a gene or a file of genes."""
    lists = [read_gene_list(name) if Path(name).expanduser().is_file() else [name] for name in names]
    return list(dict.fromkeys(gene for genes in lists for gene in genes))


def read_gene_sets(path: str | Path) -> dict[str, list[str]]:
    """Read a GMT file, whose lines hold a name, a description and genes, separated by tabs."""
    sets: dict[str, list[str]] = {}
    for number, line in enumerate(read_lines(path), 1):
        if not line.strip() or line.startswith("#"):
            continue
        name, *cells = (cell.strip() for cell in line.split("\t"))
        if len(cells) < 2:
            raise InputError(
                f"Line {number} of {path} is not GMT: put tabs between a name, a description and genes."
            )
        if name in sets:
            raise InputError(f"{path} has two sets named {name!r}: rename or remove one.")
        # Enrichr's libraries may write a weight after each gene, as in "TP53,1.0".
        sets[name] = list(dict.fromkeys(cell.partition(",")[0] for cell in cells[1:] if cell))
    if not any(sets.values()):
        raise InputError(f"{path} holds no gene set: give a GMT file.")
    return sets


def find_listed(have: pd.Index, genes: Sequence[str]) -> np.ndarray:
    """Return each listed gene's position in a cohort, or -1, and refuse a list of which it has none."""
    found = match_genes(have, genes)
    if not (found >= 0).any():
        raise InputError(
            f"None of the listed genes ({some(genes, 3)}) is among the data's ({some(have, 3)}): check the "
            "species and the kind of gene id."
        )
    return found


def read_lines(path: str | Path) -> list[str]:
    try:
        return Path(path).expanduser().read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read genes from {path} ({error}): give a UTF-8 text file.") from error
