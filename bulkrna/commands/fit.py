"""`bulkrna fit`."""

import argparse

import bulkrna
from bulkrna.commands._flags import add_config_flag, add_flags, given_options
from bulkrna.options import FitOptions

SUMMARY = "Fit a method on a whole cohort and save it, with its cross-validated score and a report."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flag(parser)
    add_flags(parser, FitOptions, positional=["data"])


def run(args: argparse.Namespace) -> None:
    options = given_options(args, FitOptions, required=("data", "target", "out"))
    model = bulkrna.fit(**options)
    print(*filter(None, [model.evaluation, model, model.formula]), sep="\n\n")
