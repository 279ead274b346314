"""The command line of `bulkrna train`, before and after LightningCLI parses it."""

import json
from collections.abc import Sequence
from itertools import takewhile

from jsonargparse import ArgumentError

# The reader's messages ask for these as `bulkrna evaluate` spells them, so they work here too.
_DATA_OPTIONS = (
    "--samples",
    "--target",
    "--task",
    "--event",
    "--event-value",
    "--unit",
    "--layer",
    "--group",
)


def for_lightning(args: Sequence[str]) -> list[str]:
    """Spell the data's options in full, and join the several files of `--data.path a b` into a list."""
    rest, spelled = list(args), []
    while rest:
        flag, equals, value = (word := rest.pop(0)).partition("=")
        spelled.append(
            f"--data.{flag[2:].replace('-', '_')}{equals}{value}" if flag in _DATA_OPTIONS else word
        )
        values = list(takewhile(lambda value: not value.startswith("-"), rest))
        if word in ("--data.path", "--data.exclude") and len(values) > 1:
            rest[: len(values)] = [json.dumps(values)]
    return spelled


def in_one_line(error: ArgumentError, args: Sequence[str]) -> str:
    """Say what the parser refused."""
    if not any(arg.startswith(("-c", "--config", "--model=")) or arg == "--model" for arg in args):
        return "Start with a config: `bulkrna train fit --config configs/mgm.yaml --data.path FILE`."
    # Every optional value is a union to jsonargparse, which reports on each of its types in turn.
    noise = (
        "Does not validate",
        "Subtypes:",
        "Errors:",
        "Given value type",
        "- Expected a <class 'NoneType'>",
    )
    lines = (line.strip() for line in str(error).splitlines())
    return (
        " ".join(line for line in lines if not line.startswith(noise)) + " (see `bulkrna train fit --help`)."
    )
