"""The `bulkrna` command. Each public module here is one subcommand.

A module gives `SUMMARY`, `add_arguments(parser)` and `run(args)`, and imports what is slow inside
`run`. One that parses its own arguments sets `PARSES_ITS_OWN = True` and finds them in `args.rest`.
"""

import argparse
import importlib
import pkgutil
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from bulkrna.errors import InputError
from bulkrna.keywords import on_command_line
from bulkrna.messages import messages_shown

EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand and return its exit code."""
    argv = [_shipped_config(argument) for argument in (sys.argv[1:] if argv is None else argv)]
    parser = argparse.ArgumentParser(prog="bulkrna", description="Predict a phenotype from bulk RNA-seq.")
    parser.add_argument("--version", action="version", version=f"bulkrna {version('bulkrna')}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    commands = {name: importlib.import_module(f"{__name__}.{name}") for name in names}
    for name, command in commands.items():
        command.add_arguments(subparsers.add_parser(name, help=command.SUMMARY, description=command.SUMMARY))
    if argv and getattr(commands.get(argv[0]), "PARSES_ITS_OWN", False):
        args = argparse.Namespace(command=argv[0], rest=argv[1:])
    else:
        args = parser.parse_args(_negative_lists_joined(argv))
    token = on_command_line.set(True)
    try:
        with messages_shown():
            return commands[args.command].run(args) or 0
    except (InputError, OSError) as error:
        print(f"bulkrna {args.command}: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print(f"bulkrna {args.command}: interrupted.", file=sys.stderr)
        return EXIT_INTERRUPTED
    finally:
        on_command_line.reset(token)


def _negative_lists_joined(argv: Sequence[str]) -> list[str]:
    """Join a value such as -9,-99 to its flag, or argparse would take it for another flag."""
    joined: list[str] = []
    for argument in argv:
        joined.append(
            f"{joined.pop()}={argument}" if joined and re.match(r"-\d[\d.]*,", argument) else argument
        )
    return joined


def _shipped_config(argument: str) -> str:
    """Let `configs/mgm.yaml` name our own file when the working directory has none."""
    path = Path(argument.removeprefix("--config="))
    if path.parts[:1] != ("configs",) or path.suffix != ".yaml" or path.exists():
        return argument
    package = Path(__file__).resolve().parents[1]
    # A wheel holds the configs inside the package, and a checkout beside it.
    shipped = next((root / path for root in (package, package.parent) if (root / path).is_file()), path)
    return f"--config={shipped}" if argument.startswith("--config=") else str(shipped)
