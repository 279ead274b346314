"""`bulkrna predict`."""

import argparse

from bulkrna.commands._arguments import add_data_arguments, reader_options
from bulkrna.errors import InputError

SUMMARY = "Apply a saved model to a new cohort and, given --target, validate it there."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `bulkrna fit`")
    parser.add_argument("--out", required=True, metavar="FILE.csv")
    group = parser.add_argument_group("validating")
    group.add_argument("--target", metavar="COLUMN", help="the truth; scores and a report go beside FILE.csv")
    group.add_argument("--group", metavar="COLUMN|none", help="names donors (default: found)")
    group.add_argument("--compare", metavar="COLUMN", help="compare age acceleration between these groups")
    group.add_argument("--permutations", type=int, metavar="N", help="test against N shuffles of the truth")
    group.add_argument("--unrelated", action="store_true", help="names shared with training are coincidences")
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    reading = reader_options(args)
    scoring = {
        name: value
        for name in ("group", "compare", "permutations", "unrelated")
        if (value := getattr(args, name))
    }
    if scoring and args.target is None:
        raise InputError(f"--{next(iter(scoring))} is for scoring, which needs the truth: pass --target.")

    from bulkrna.workflows.predict import predict, validate

    if args.target is None:
        print(
            f"Wrote {len(predict(args.model, args.data, out=args.out, **reading))} predictions to {args.out}."
        )
    else:
        print(validate(args.model, args.data, args.target, out=args.out, **scoring, **reading))
