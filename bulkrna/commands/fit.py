"""`bulkrna fit`."""

import argparse

from bulkrna.commands._arguments import add_data_arguments
from bulkrna.commands._method_arguments import add_method_arguments, add_target_arguments
from bulkrna.commands._settings import gather_settings

SUMMARY = "Fit a method on a whole cohort and save it, with its cross-validated score and a report."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--method", metavar="M", help="`bulkrna methods` lists them (default: stack)")
    parser.add_argument("--genes-of", metavar="NEWDATA", help="train only on genes that this cohort has too")
    parser.add_argument("--config", metavar="FILE", help="YAML with any of these options; flags override it")
    parser.add_argument("--out", metavar="MODEL", help="its report and table of genes are written beside it")
    parser.add_argument("--overwrite", action="store_true", help="replace a different model or file at MODEL")
    parser.add_argument("--jobs", type=int, metavar="N", help="folds to run at once (default: 1)")
    add_method_arguments(parser)
    add_data_arguments(parser, required=False)


def run(args: argparse.Namespace) -> None:
    settings = gather_settings(args, add_arguments, required=("data", "target", "out"))

    from bulkrna.workflows.fit import fit

    model = fit(**settings)
    print(model.evaluation, model, sep="\n\n")
