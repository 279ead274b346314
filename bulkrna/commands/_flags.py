"""Flags made from declared options, and merging them with a YAML config file."""

import argparse
import logging
from collections.abc import Sequence
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any

from bulkrna.errors import InputError
from bulkrna.keywords import Options, check_names, declaration_of, flag_of

logger = logging.getLogger(__name__)


class _LastCounts(argparse.Action):
    def __call__(
        self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None
    ) -> None:
        if getattr(namespace, self.dest, value) != value:
            logger.warning("%s is given twice, so only the last counts: %s.", flag, value)
        setattr(namespace, self.dest, value)


def add_flags(parser: argparse.ArgumentParser, *kinds: type[Options], positional: Sequence[str] = ()) -> None:
    """Add a flag for each option, under the heading of the class that declares it.

    Args:
        positional: Options that are given without a flag, in order. The last takes several values.
    """
    declared = {each.name: each for kind in kinds for each in fields(kind) if declaration_of(each).has_flag}
    for name in positional:
        declaration, nargs = declaration_of(declared.pop(name)), "*" if name == positional[-1] else None
        parser.add_argument(name, nargs=nargs, metavar=declaration.metavar, help=declaration.meaning)
    for owner in dict.fromkeys(base for kind in kinds for base in kind.__mro__):
        if own := [declared.pop(name) for name in vars(owner).get("__annotations__", {}) if name in declared]:
            group = parser.add_argument_group(str(owner.__doc__).splitlines()[0].rstrip("."))
            for each in own:
                _add_flag(group, each)


def add_config_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="YAML with any of these options. Flags override it.")


def given_options(
    args: argparse.Namespace, *kinds: type[Options], required: Sequence[str] = ()
) -> dict[str, Any]:
    """Return, as keywords, the options in the file `args.config` and on the command line, which wins."""
    known = {each.name for kind in kinds for each in fields(kind)}
    settings = _read_config(Path(args.config), kinds[0]) if getattr(args, "config", None) else {}
    settings |= {name: value for name, value in vars(args).items() if name in known and value != []}
    if missing := ["DATA" if name == "data" else flag_of(name) for name in required if name not in settings]:
        where = ", on the command line or in --config" if hasattr(args, "config") else ""
        raise InputError(f"{' and '.join(missing)} must be given{where}.")
    return settings


def _add_flag(group: Any, declared: Field) -> None:
    declaration, flag, default = declaration_of(declared), flag_of(declared.name), declared.default
    settings = {
        "dest": declared.name,
        "default": argparse.SUPPRESS,
        "help": declaration.meaning.replace("%", "%%"),
    }
    if default is True:
        group.add_argument(
            flag_of(f"no_{declared.name}"),
            action="store_false",
            **settings | {"help": f"Skip: {settings['help']}"},
        )
    elif default is False:
        group.add_argument(flag, action="store_true", **settings)
    else:
        if default not in (None, MISSING, ()):
            shown = ",".join(map(str, default)) if isinstance(default, tuple) else default
            settings["help"] += f" Default: {shown}."
        action = "append" if declaration.repeatable else _LastCounts
        group.add_argument(flag, action=action, metavar=declaration.metavar, **settings)


def _read_config(path: Path, kind: type[Options]) -> dict[str, Any]:
    import yaml

    try:
        written = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(written, dict):
        raise InputError(f"{path} holds no options: write lines such as `target: age`.")
    # A run's own config.yaml repeats it, and what it recorded about itself is not an option.
    settings = {
        str(key).replace("-", "_"): value
        for key, value in written.items()
        if value not in (None, []) and key != "record"
    }
    try:
        check_names(settings, kind)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return settings
