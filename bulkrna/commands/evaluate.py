"""`bulkrna evaluate`."""

import argparse
import sys

import bulkrna
from bulkrna.commands._flags import add_config_flag, add_flags, given_options
from bulkrna.errors import InputError
from bulkrna.options import EvaluateOptions, ExperimentOptions

SUMMARY = "Cross-validate methods on a cohort, and write predictions, scores and a report."
EXIT_METHOD_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_flag(parser)
    add_flags(parser, EvaluateOptions, ExperimentOptions, positional=["data"])


def run(args: argparse.Namespace) -> int:
    options = given_options(args, ExperimentOptions, required=("data", "target", "out"))
    if "experiments" not in options and (stray := options.keys() & {"protocols", "skip", "authors_data"}):
        raise InputError(
            f"{min(stray)} needs a --config that lists experiments, as configs/paper/age.yaml does."
        )
    result = bulkrna.run_experiments(**options) if "experiments" in options else bulkrna.evaluate(**options)
    print(result)
    if result.failed:
        print(f"bulkrna evaluate: no scores for {', '.join(result.failed)}; see the note.", file=sys.stderr)
    return EXIT_METHOD_FAILED if result.failed else 0
