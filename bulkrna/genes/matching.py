"""Find the genes of one list in another."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd

from bulkrna.genes.ids import ensembl_id, plain_id
from bulkrna.genes.table import GeneTable, hgnc


def match_genes(have: Iterable[str], want: Iterable[str], table: GeneTable | None = None) -> np.ndarray:
    """For each gene of `want`, its position in `have`, or -1.

    Names are paired as written, then without versions and letter case, then through the table: current
    symbols, Ensembl and Entrez ids first, former symbols and aliases last. No position is given to two
    different names, and a name that could mean several genes is left unmatched.

    Args:
        have: The gene ids of a cohort.
        want: The gene ids to look for, such as those a model was trained on.
        table: The names of each gene. Defaults to HGNC's human genes, loaded only when needed.

    Example:
        >>> match_genes(["ENSG00000141510.18", "MARCH1"], ["MARCHF1", "XIST", "TP53"]).tolist()
        [1, -1, 0]
    """
    have_g, want_g = _as_index(have), _as_index(want)
    if have_g.equals(want_g):
        return np.arange(len(want_g))
    if not want_g.is_unique:
        codes_g, distinct = want_g.factorize()
        return match_genes(have_g, distinct, table)[codes_g]

    first_g = np.flatnonzero(~have_g.duplicated())
    found_g = np.append(first_g, -1)[have_g[first_g].get_indexer(want_g)]
    unused_g = np.setdiff1d(first_g, found_g)
    if found_g.min(initial=0) >= 0 or not len(unused_g):
        return found_g

    spare = _plain_ids(have_g, unused_g)
    missing = _plain_ids(want_g, np.flatnonzero(found_g < 0))

    def pair(spare_keys: Mapping[int, Hashable], missing_keys: Mapping[int, Hashable]) -> None:
        positions = _sole_holders(spare_keys)
        for key, wanted in _sole_holders(missing_keys).items():
            if key in positions:
                found_g[wanted] = positions[key]
                del spare[positions[key]], missing[wanted]

    pair(spare, missing)
    # R writes HLA-A as HLA.A.
    pair(*({at: key.replace("-", ".") for at, key in keys.items()} for keys in (spare, missing)))
    only_ensembl = all(ensembl_id(key) for keys in (spare, missing) for key in keys.values())
    if spare and missing and (table or not only_ensembl):
        table = table or hgnc()
        for depth in range(1, len(table.tiers) + 1):
            pair(*({at: table.find(key, depth) for at, key in keys.items()} for keys in (spare, missing)))
    return found_g


def _as_index(names: Iterable[str]) -> pd.Index:
    index = names if isinstance(names, pd.Index) else pd.Index(list(names), dtype=object)
    return index if index.inferred_type == "string" else index.astype(str)


def _plain_ids(names: pd.Index, positions: np.ndarray) -> dict[int, str]:
    return dict(zip(positions.tolist(), map(plain_id, names[positions]), strict=True))


def _sole_holders(keys: Mapping[int, Hashable]) -> dict[Hashable, int]:
    """For each key that stands at exactly one position, that position."""
    holders: dict[Hashable, int] = {}
    for position, key in keys.items():
        holders[key] = -1 if key in holders else position
    return {key: position for key, position in holders.items() if position >= 0 and key is not None}
