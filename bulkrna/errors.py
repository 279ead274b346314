"""The errors that users see as one line, without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the fix."""


class UnavailableError(InputError):
    """Weights or an optional package cannot be had here, so what needs them cannot run."""


def some(values: Iterable[object], most: int = 5) -> str:
    """List the first few values for a message, and count the rest."""
    shown = [repr(str(value)) for value in values]
    rest = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest
