"""`bulkrna impute`."""

import argparse
from pathlib import Path

from bulkrna.commands._arguments import add_data_arguments, load_data
from bulkrna.commands.embed import ENCODER_OPTIONS
from bulkrna.errors import InputError

SUMMARY = "Predict the genes that a cohort lacks with BulkFormer, and write an .h5ad of ln(1 + TPM)."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("encoder", metavar="ENCODER", help="BulkFormer checkpoint, or the authors' folder")
    add_data_arguments(parser)
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.h5ad")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("--precision", **ENCODER_OPTIONS["precision"])


def run(args: argparse.Namespace) -> None:
    from bulkrna.encoders import load_encoder
    from bulkrna.encoders.bulkformer import impute
    from bulkrna.files import atomic_path

    if args.out.suffix != ".h5ad" or (args.out.exists() and not args.overwrite):
        raise InputError(
            f"Cannot write {args.out}: name a new .h5ad file, or pass --overwrite to replace one."
        )
    encoder = load_encoder(args.encoder, precision=args.precision)
    progress = args.out.with_name(f"{args.out.name}.resume")
    with atomic_path(args.out) as scratch:
        impute(encoder, load_data(args), progress).write_h5ad(scratch)
    progress.unlink(missing_ok=True)
