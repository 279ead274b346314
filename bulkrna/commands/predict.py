"""`bulkrna predict`."""

import argparse

import bulkrna
from bulkrna.commands._flags import add_flags, given_options
from bulkrna.errors import InputError
from bulkrna.keywords import flag_of
from bulkrna.options import PredictOptions, ValidateOptions

SUMMARY = "Apply a saved model to a new cohort and, given --target, validate it there."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_flags(parser, PredictOptions, ValidateOptions, positional=["model", "data"])


def run(args: argparse.Namespace) -> None:
    options = given_options(args, PredictOptions, ValidateOptions, required=("data", "out"))
    if "target" in options:
        print(bulkrna.validate(**options))
    elif scoring := options.keys() - given_options(args, PredictOptions).keys():
        raise InputError(f"{flag_of(min(scoring))} is for scoring, which needs the truth: pass --target.")
    else:
        print(f"Wrote {len(bulkrna.predict(**options))} predictions to {args.out}.")
