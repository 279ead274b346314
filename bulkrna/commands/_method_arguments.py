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
    parser.add_argument(
        "--where",
        action="append",
        metavar="COLUMN=VALUE",
        help="train only on these samples; also != < >, and a,b for several values",
    )
    parser.add_argument(
        "--positive", metavar="CLASS", help="one class against the rest, with sensitivity and specificity"
    )
    parser.add_argument("--compare", metavar="COLUMN", help="compare age acceleration between these groups")
    parser.add_argument(
        "--permutations",
        type=int,
        metavar="N",
        help="test against labels shuffled among donors within each study",
    )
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
    for option, metavar, kind, meaning in [
        (
            "--tabicl-weights",
            "W",
            str,
            "hub (downloads v2), hub-v1.1, hub-v1, or a path (default: v2 if cached)",
        ),
        ("--tabflex-weights", "W", str, "bundled (the default), or a path"),
        ("--covariates", "a,b", str, "columns of the sample sheet that stack reads beside the genes"),
        ("--gene-list", "FILE", str, "the genes for listed_tabpfn and its like"),
        ("--gene-sets", "GMT", str, "the sets for gene_sets_tabpfn and its like"),
        ("--draw-size", "N", int, "the most rows for one TabPFN or ensemble member (default: 10000)"),
        ("--members", "N", int, "of an ensemble (default: 15)"),
        ("--cuts", "A,B", numbers, "where a hierarchy's bands end (default: 35,70)"),
        ("--subgroups", "a,b", str, "the columns for tabpfn_by_subgroup and tabpfn_by_best"),
        ("--min-subgroup", "N", int, "a subgroup needs more training samples than this (default: 300)"),
        ("--split-above", "N", int, "split a larger subgroup by the next column (default: the draw size)"),
    ]:
        group.add_argument(option, metavar=metavar, type=kind, help=meaning)  # type: ignore[arg-type]


def numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]
