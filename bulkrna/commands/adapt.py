"""`bulkrna adapt`."""

import argparse

import bulkrna
from bulkrna.commands._flags import add_flags, given_options
from bulkrna.options import AdaptOptions

SUMMARY = "Adapt a saved model to another lab, unit or platform, with or without labels."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, AdaptOptions, positional=["model", "data"])


def run(args: argparse.Namespace) -> None:
    print(bulkrna.adapt(**given_options(args, AdaptOptions, required=("data", "out"))))
