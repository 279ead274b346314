"""The arguments shared by every command that takes DATA."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bulkrna.errors import InputError, some

if TYPE_CHECKING:
    from anndata import AnnData

# Each is a keyword of `read_cohort`, and an option with hyphens for underscores.
READER_OPTIONS: dict[str, dict[str, Any]] = {
    "samples": {"metavar": "SHEET", "help": "sample sheet or GEO series matrix, joined by sample name"},
    "unit": {
        "metavar": "U",
        "help": "counts, cpm, tpm, fpkm, log2, ln, log10, log or zscore (default: as stored, else inferred)",
    },
    "layer": {"metavar": "NAME", "help": "layer of an h5ad, or column of STAR, GDC, RSEM or salmon output"},
    "genes_in": {"choices": ["rows", "columns"], "help": "default: told from the names"},
    "sample_column": {"metavar": "COLUMN", "help": "the sheet's column of sample names (default: found)"},
    "allow_unmatched": {
        "action": "store_true",
        "help": "go on although both the data and the sheet name samples that the other lacks",
    },
    "gene_table": {"metavar": "FILE", "help": "GTF, or table of ids and symbols, to rename genes by"},
    "gene_ids": {"choices": ["id", "symbol"], "help": "rename genes to this, by --gene-table or else HGNC"},
    "decimal": {
        "choices": [".", ","],
        "metavar": "MARK",
        "help": "'.' or ',' (default: told from the numbers)",
    },
    "encoding": {"metavar": "NAME", "help": "of text files, such as cp1252 or utf-16 (default: UTF-8)"},
}


def add_data_arguments(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    """Add DATA, which lands in `args.data` as a list of paths, and every option of the reader."""
    parser.add_argument(
        "data",
        nargs="+" if required else "*",
        metavar="DATA",
        help="h5ad, zarr, a table (text, xlsx, parquet, GCT), or per-sample files or their folder",
    )
    group = parser.add_argument_group("reading DATA")
    for name, settings in READER_OPTIONS.items():
        group.add_argument(f"--{name.replace('_', '-')}", **settings)


def load_data(args: argparse.Namespace) -> "AnnData":
    """Read the cohort that the arguments describe."""
    from bulkrna.reading import read_cohort

    return read_cohort(args.data, **reader_options(args))


def reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `read_cohort` that the user gave."""
    return {name: value for name in READER_OPTIONS if (value := getattr(args, name))}


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    """Add the --out of a command that writes a cohort."""
    parser.add_argument("--out", required=True, metavar="FILE.h5ad", help="where to write the cohort")


def check_out(out: str, *inputs: str, overwrite: bool = True) -> None:
    """Refuse a wrong destination for a cohort, before the slow part."""
    from bulkrna.files import require_apart

    if Path(out).suffix != ".h5ad":
        raise InputError(f"--out {out} is not an h5ad file: give a file name that ends in .h5ad.")
    require_apart(out, *inputs)
    if Path(out).exists() and not overwrite:
        raise InputError(f"{out} exists: choose another --out, or pass --overwrite.")


def save_data(adata: "AnnData", out: str) -> None:
    """Write a cohort and say what it holds."""
    from bulkrna.genes.ids import id_type
    from bulkrna.reading.annotated import write_cohort

    write_cohort(adata, out)
    print(f"Wrote {out}: {adata.n_obs} samples by {adata.n_vars} genes.")
    print(f"Samples: {some(adata.obs_names, 3)}")
    print(f"Genes: {id_type(adata.var_names)}, {some(adata.var_names, 3)}")
    print(f"Unit: {adata.uns['unit']}")
    print(f"Metadata: {some(adata.obs.columns, 20) or 'none'}")
