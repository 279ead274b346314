"""Rebuild the bundled table: `python -m bulkrna.genes.rebuild hgnc_complete_set.txt`.

HGNC publishes that file under CC0 at https://www.genenames.org/download/.
"""

import gzip
import sys
from pathlib import Path

import pandas as pd

from bulkrna.files import atomic_path
from bulkrna.genes.table import HGNC_PATH

_COLUMNS = ["symbol", "ensembl_gene_id", "entrez_id", "prev_symbol", "alias_symbol", "protein_coding"]
_CREDIT = "# From the HUGO Gene Nomenclature Committee (genenames.org), CC0.\n"


def rebuild(complete_set: str | Path, out: str | Path = HGNC_PATH) -> None:
    """Keep the names of each approved gene, in a file that is the same whenever its content is."""
    genes = pd.read_csv(complete_set, sep="\t", dtype=str, keep_default_na=False)
    genes["protein_coding"] = (genes["locus_group"] == "protein-coding gene").map({True: "1", False: ""})
    genes = genes.loc[genes["status"] == "Approved", _COLUMNS].sort_values("symbol")
    text = _CREDIT + genes.to_csv(sep="\t", index=False, lineterminator="\n")
    with atomic_path(out) as scratch:
        scratch.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    rebuild(sys.argv[1])
