"""`bulkrna evaluate`."""

import argparse
import sys
from contextlib import nullcontext

from bulkrna.commands._arguments import add_data_arguments
from bulkrna.commands._method_arguments import add_method_arguments, add_target_arguments
from bulkrna.commands._settings import gather_settings
from bulkrna.errors import InputError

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
    parser.add_argument("--dask", metavar="ADDRESS", help="run folds on this Dask scheduler's workers")
    parser.add_argument(
        "--no-audit",
        dest="audit",
        action="store_false",
        help="skip the checks for confounding, and their refits",
    )
    parser.add_argument("--wandb", action="store_true", help="log the leaderboard and figures to W&B")
    group = parser.add_argument_group("with a config of experiments, such as configs/paper/age.yaml")
    group.add_argument(
        "--protocols", metavar="a,b", help="paper (ignores donors), grouped, or both (the default)"
    )
    group.add_argument(
        "--skip", metavar="a,b", help="methods or experiments to leave out; --methods keeps only those"
    )
    add_method_arguments(parser)
    add_data_arguments(parser, required=False)


def run(args: argparse.Namespace) -> int:
    settings = gather_settings(
        args, add_arguments, ("data", "target", "out"), ("experiments", "authors_data")
    )
    if "experiments" not in settings and (stray := settings.keys() & {"protocols", "skip", "authors_data"}):
        raise InputError(
            f"{min(stray)} needs a --config that lists experiments, as configs/paper/age.yaml does."
        )

    from bulkrna.workflows.cluster import dask_cluster
    from bulkrna.workflows.evaluate import evaluate
    from bulkrna.workflows.experiments import run_experiments

    if address := settings.pop("dask", None):
        settings.setdefault("jobs", -1)
    with dask_cluster(address) if address else nullcontext():
        result = run_experiments(**settings) if "experiments" in settings else evaluate(**settings)
    print(result)
    if result.failed:
        print(f"bulkrna evaluate: no scores for {', '.join(result.failed)}; see the note.", file=sys.stderr)
    return EXIT_METHOD_FAILED if result.failed else 0


def whole_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]
