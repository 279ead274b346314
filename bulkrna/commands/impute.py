"""`bulkrna impute`."""

import argparse

from bulkrna.commands._arguments import add_data_arguments, add_out_argument, load_data, writing_out
from bulkrna.commands.embed import ENCODER_OPTIONS

SUMMARY = "Predict the genes that a cohort lacks with BulkFormer, and write an .h5ad of ln(1 + TPM)."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("encoder", metavar="ENCODER", help="BulkFormer checkpoint, or the authors' folder")
    add_data_arguments(parser)
    add_out_argument(parser)
    parser.add_argument("--precision", **ENCODER_OPTIONS["precision"])


def run(args: argparse.Namespace) -> None:
    from bulkrna.encoders import load_encoder
    from bulkrna.encoders.imputation import impute
    from bulkrna.files import beside
    from bulkrna.reading.annotated import write_cohort

    with writing_out(args, args.encoder):
        encoder, progress = load_encoder(args.encoder, precision=args.precision), beside(args.out, "resume")
        progress.parent.mkdir(parents=True, exist_ok=True)
        write_cohort(impute(encoder, load_data(args), progress), args.out)
        progress.unlink(missing_ok=True)
