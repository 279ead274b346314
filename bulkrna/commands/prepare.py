"""`bulkrna prepare`."""

import argparse

from bulkrna.commands._arguments import add_data_arguments, add_out_argument, check_out, load_data, save_data

SUMMARY = "Read expression data and a sample sheet, say what they hold, and save them as one h5ad."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_data_arguments(parser)
    add_out_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_out(args.out, *args.data)
    save_data(load_data(args), args.out)
