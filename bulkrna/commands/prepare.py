"""`bulkrna prepare`."""

import argparse

from bulkrna.commands._arguments import (
    add_data_arguments,
    add_out_argument,
    load_data,
    save_data,
    writing_out,
)

SUMMARY = "Read expression data and a sample sheet, say what they hold, and save them as one h5ad."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    parser.add_argument(
        "--where", action="append", metavar="COLUMN=VALUE", help="keep only such samples; repeatable"
    )
    add_out_argument(parser)


def run(args: argparse.Namespace) -> None:
    from bulkrna.cohort.conditions import meets
    from bulkrna.cohort.matrix import take_rows

    with writing_out(args):
        adata = load_data(args)
        if args.where:
            kept = meets(adata.obs, args.where)
            print(f"Kept the {kept.sum()} of {len(kept)} samples where {' and '.join(args.where)}.")
            adata = take_rows(adata, kept.nonzero()[0])
        save_data(adata, args.out)
