"""The arguments shared by the commands that read DATA, or that write a cohort."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bulkrna.commands._flags import add_flags, given_options
from bulkrna.errors import InputError, some
from bulkrna.options import ReadOptions

if TYPE_CHECKING:
    from anndata import AnnData

# An attribute of the HDF5 file and not of the AnnData, so that a copy that the user saved lacks it.
_WRITTEN_BY = "bulkrna-command"


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    """Add DATA, which lands in `args.data` as a list of paths, and every option of the reader."""
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="An h5ad, zarr store, table, or per-sample files."
    )
    add_flags(parser, ReadOptions)


def load_data(args: argparse.Namespace) -> "AnnData":
    """Read the cohort that the arguments describe."""
    from bulkrna.reading import read_cohort

    return read_cohort(args.data, **reader_options(args))


def reader_options(args: argparse.Namespace) -> dict[str, Any]:
    """Return the keywords of `read_cohort` that the user gave."""
    return given_options(args, ReadOptions)


def add_out_argument(parser: argparse.ArgumentParser) -> None:
    """Add the --out of a command that writes a cohort."""
    parser.add_argument("--out", required=True, metavar="FILE.h5ad", help="Where to write it.")
    parser.add_argument(
        "--overwrite", action="store_true", help="Replace a file that this command did not write."
    )


@contextmanager
def writing_out(args: argparse.Namespace, *inputs: str) -> Iterator[None]:
    """Refuse a wrong `--out` before the block, and mark the file as this command's after it."""
    import h5py

    from bulkrna.files import check_output

    def is_earlier_output(path: Path) -> bool:
        if not h5py.is_hdf5(path):
            return False
        with h5py.File(path) as file:
            return file.attrs.get(_WRITTEN_BY) == args.command

    if Path(args.out).suffix != ".h5ad":
        raise InputError(f"--out {args.out} is not an h5ad file: give a file name that ends in .h5ad.")
    read = [*inputs, *getattr(args, "data", []), *ReadOptions(**reader_options(args)).input_paths()]
    check_output(args.out, read, args.overwrite, f"from `{args.command}`", is_earlier_output)
    yield
    with h5py.File(args.out, "r+") as file:
        file.attrs[_WRITTEN_BY] = args.command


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
