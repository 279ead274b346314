"""Merging a YAML config file with the command line."""

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from bulkrna.errors import InputError, some


def gather_settings(
    args: argparse.Namespace,
    add_arguments: Callable[[argparse.ArgumentParser], None],
    required: Sequence[str],
    file_only: Sequence[str] = (),
) -> dict[str, Any]:
    """Return the options given in the file `args.config` or on the command line, which wins.

    Args:
        add_arguments: Declares the command's options, by which the file's values are checked too.
        required: Options that one of the two must give.
        file_only: Further keys that the file may hold.
    """
    typed = {key: value for key, value in vars(args).items() if key not in ("command", "config")}
    settings = _read_config(Path(args.config)) if args.config else {}
    if unknown := settings.keys() - {*typed, *file_only}:
        raise InputError(
            f"{args.config}: unknown option {some(sorted(unknown))}: choose from {', '.join(typed)}."
        )
    parser = argparse.ArgumentParser(exit_on_error=False)
    add_arguments(parser)
    for key in (settings.keys() & typed.keys()) - {"data"}:
        settings[key] = _parsed(parser, key, settings[key], args.config)
    settings |= {key: value for key, value in typed.items() if value not in (parser.get_default(key), [])}
    if missing := ["DATA" if key == "data" else f"--{key}" for key in required if key not in settings]:
        raise InputError(f"{' and '.join(missing)} must be given, on the command line or in --config.")
    return settings


def _read_config(path: Path) -> dict[str, Any]:
    import yaml

    try:
        settings = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} holds no options: write lines such as `target: age`.")
    # A run's own config.yaml repeats it, and what it recorded about itself is not an option.
    return {
        str(key).replace("-", "_"): value
        for key, value in settings.items()
        if value not in (None, []) and key != "record"
    }


def _parsed(parser: argparse.ArgumentParser, key: str, value: Any, file: str) -> Any:
    """Read a value from the file as if it had been typed. Lists and switches stay as they are."""
    if isinstance(value, list | dict) or isinstance(parser.get_default(key), bool):
        return value
    if isinstance(value, bool):
        raise InputError(f"{file}: YAML reads the value of {key} as {value}: put it in quotes.")
    try:
        return getattr(parser.parse_args([f"--{key.replace('_', '-')}={value}"]), key)
    except argparse.ArgumentError as error:
        raise InputError(f"{file}: {error}.") from error
