"""`bulkrna evaluate`."""

import argparse
import sys

from bulkrna.commands._arguments import add_data_arguments
from bulkrna.commands._method_arguments import add_method_arguments, add_target_arguments
from bulkrna.commands._settings import gather_settings

SUMMARY = "Cross-validate methods on a cohort, and write predictions, scores and a report."
EXIT_METHOD_FAILED = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_target_arguments(parser)
    parser.add_argument("--test-size", type=int, metavar="N", help="one fixed test set, in place of folds")
    parser.add_argument("--methods", metavar="a,b", help="`bulkrna methods` lists them and the defaults")
    parser.add_argument(
        "--labelled", type=whole_numbers, metavar="N,N", help="also draw scores at these training sizes"
    )
    parser.add_argument("--config", metavar="FILE", help="YAML with any of these options; flags override it")
    parser.add_argument("--out", metavar="DIR", help="for the results; an interrupted run resumes there")
    parser.add_argument("--overwrite", action="store_true", help="replace a different run in DIR")
    parser.add_argument("--jobs", type=int, metavar="N", help="folds to run at once (default: 1)")
    parser.add_argument("--wandb", action="store_true", help="log the leaderboard and figures to W&B")
    add_method_arguments(parser)
    add_data_arguments(parser, required=False)


def run(args: argparse.Namespace) -> int:
    settings = gather_settings(args, add_arguments, required=("data", "target", "out"))

    from bulkrna.workflows.evaluate import evaluate

    result = evaluate(**settings)
    print(result)
    if result.failed:
        print(f"bulkrna evaluate: no scores for {', '.join(result.failed)}; see the note.", file=sys.stderr)
    return EXIT_METHOD_FAILED if result.failed else 0


def whole_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]
