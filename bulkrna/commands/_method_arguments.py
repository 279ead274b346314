"""The arguments shared by commands that fit methods to a target."""

import argparse


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--target", metavar="COLUMN", help="the column of the sample sheet to predict")
    parser.add_argument(
        "--task", choices=["regression", "classification"], help="default: told from the target"
    )
    parser.add_argument(
        "--group",
        metavar="COLUMN|none",
        help="keeps samples in one fold (default: a donor or patient column)",
    )
    parser.add_argument("--folds", metavar="N|COLUMN", help="a number, or a column to hold out (default: 5)")
    parser.add_argument("--seed", type=int, metavar="S", help="default: 0")


def add_method_arguments(parser: argparse.ArgumentParser) -> None:
    """Add an option for each field of `methods.setup.Setup` that the user chooses."""
    group = parser.add_argument_group("options of methods")
    group.add_argument(
        "--weights",
        metavar="W",
        help="TabPFN's: bundled, v2, a later version, or a path (default: v2 if cached, else bundled)",
    )
    group.add_argument(
        "--encoder", metavar="PATH", help="a checkpoint, an embeddings file or a folder of BulkFormer's files"
    )
    group.add_argument("--encoder-layer", type=int, metavar="INDEX", help="the layer of BulkFormer to pool")
