"""Declaring an option once, for Python, the command line and config files alike.

An option is a field of a frozen dataclass, made by `option`. This module imports nothing slow, so that
`--help` is instant.
"""

import difflib
import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from contextvars import ContextVar
from dataclasses import MISSING, Field, dataclass, field, fields
from functools import wraps
from numbers import Integral
from os import PathLike, fspath
from typing import Any, ParamSpec, TypeVar

from bulkrna.errors import InputError, some
from bulkrna.messages import messages_shown

P = ParamSpec("P")
R = TypeVar("R")
Declared = TypeVar("Declared", bound="Options")

# Messages name options as flags. Other callers than the command line get them as keywords.
on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
_COMMAND_OR_FLAG = re.compile(
    r"`[^`]*`|(?<!\w)'[^']*'|\bbulkrna \w+ .*|(?<![\w-])--([a-z][\w-]*)(?![\w-]|\.\w)"
)


@dataclass(frozen=True)
class Declaration:
    """What is known of an option beside its name, type and default.

    Attributes:
        meaning: One sentence, for `--help` and the API reference.
        metavar: Stands for the value in `--help`. A switch has none.
        read: Brings typed text, or a value from YAML or Python, to one form. It raises ValueError with
            what it wants instead.
        repeatable: The flag may be given several times, which makes a list.
        is_input: The value may be the path of something that is read, and so must never be replaced.
        has_flag: False for what only Python or a config file can give.
    """

    meaning: str
    metavar: str | None = None
    read: Callable[[Any], Any] | None = None
    repeatable: bool = False
    is_input: bool = False
    has_flag: bool = True


def option(default: Any, meaning: str, metavar: str | None = None, **declaration: Any) -> Any:
    """Declare a field of `Options`. `dataclasses.MISSING` as the default makes it required."""
    return field(default=default, metadata={"option": Declaration(meaning, metavar, **declaration)})


def declaration_of(declared: Field) -> Declaration:
    return declared.metadata["option"]


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True)
class Options:
    """The base of every set of options. Values are checked, and brought to one form, when it is made."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value, read = getattr(self, declared.name), declaration_of(declared).read
            if value is None and declared.default is not MISSING:
                value = declared.default
            elif read is not None:
                try:
                    value = read(value)
                except (TypeError, ValueError) as error:
                    raise InputError(f"{flag_of(declared.name)} is {value!r}: {error}.") from None
            object.__setattr__(self, declared.name, value)

    def values_of(self, kind: type["Options"]) -> dict[str, Any]:
        """Return the options that a base class declares, as keywords."""
        return {declared.name: getattr(self, declared.name) for declared in fields(kind)}

    def input_paths(self) -> list[str]:
        """List the files and folders that the options name for reading."""
        given = [getattr(self, each.name) for each in fields(self) if declaration_of(each).is_input]
        items = [item for value in given for item in as_tuple(value)]
        return [fspath(item) for item in items if isinstance(item, str | PathLike)]


def check_names(given: Iterable[str], kind: Any) -> None:
    """Refuse a name that is no option, and offer the nearest that is."""
    known = [declared.name for declared in fields(kind)]
    for name in given:
        if name not in known:
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0)
            raise InputError(f"Unknown option {name!r}: the nearest is {some(nearest)}.")


def takes(kind: Callable[P, Declared]) -> Callable[[Callable[[Declared], R]], Callable[P, R]]:
    """Give a function of one `Options` the signature, and the docstring's arguments, of that class."""

    def decorate(job: Callable[[Declared], R]) -> Callable[P, R]:
        @wraps(job)
        @messages_shown()
        def with_keywords(*args: P.args, **keywords: P.kwargs) -> R:
            try:
                check_names(keywords, kind)
                return job(kind(*args, **keywords))
            except InputError as error:
                if not on_command_line.get():
                    error.args = (flags_as_keywords(str(error)),)
                raise

        returned = job.__annotations__["return"]
        vars(with_keywords)["__signature__"] = inspect.signature(kind).replace(return_annotation=returned)
        with_keywords.__doc__ = f"{inspect.getdoc(job)}\n\nArgs:\n{_described(kind)}"
        return with_keywords

    return decorate


def flags_as_keywords(message: str) -> str:
    """Name the options in a message as Python has them. Commands and quoted values stay as they are."""

    def as_keyword(match: re.Match[str]) -> str:
        if match[1] is None:
            return match[0]
        name = match[1].replace("-", "_")
        return f"`{name.removeprefix('no_')}=False`" if name.startswith("no_") else f"`{name}`"

    return _COMMAND_OR_FLAG.sub(as_keyword, message)


def _described(kind: Any) -> str:
    meanings = {declared.name: declaration_of(declared).meaning for declared in fields(kind)}
    return "\n".join(
        textwrap.fill(f"{name}: {meanings[name]}", 100, initial_indent=" " * 4, subsequent_indent=" " * 8)
        for name in inspect.signature(kind).parameters
    )


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def text(value: Any) -> str:
    if isinstance(value, bool | list | tuple | Mapping):
        raise ValueError("give one value as text, in quotes if it is in a config file")
    return str(value)


def switch(value: Any) -> bool:
    if value not in (True, False):
        raise ValueError("give true or false")
    return bool(value)


def names(value: Any) -> tuple[str, ...]:
    """Read "a,b" or a list of names, without repeats."""
    listed = value.split(",") if isinstance(value, str) else value if isinstance(value, Iterable) else [value]
    return tuple(dict.fromkeys(name for item in listed if (name := str(item).strip())))


def numbers(value: Any) -> tuple[float, ...]:
    try:
        return tuple(map(float, names(value)))
    except ValueError:
        raise ValueError("give numbers, with commas between them") from None


def share(value: Any) -> float:
    """Read "0.9" or "90%"."""
    match = re.fullmatch(r"\s*(\d*\.?\d+(?:e-\d+)?)\s*(%?)\s*", str(value))
    if not match or not 0 < (number := float(match[1]) / (100 if match[2] else 1)) < 1:
        raise ValueError("give a share above 0 and below 1, such as 0.9 or 90%")
    return number


def whole(lowest: int, highest: int = 2**32 - 1) -> Callable[[Any], int]:
    def read(value: Any) -> int:
        is_whole = re.fullmatch(r"-?\d+", value) if isinstance(value, str) else isinstance(value, Integral)
        if not is_whole or not lowest <= int(value) <= highest:
            raise ValueError(f"give a whole number from {lowest} to {highest:,}")
        return int(value)

    return read


def each(read: Callable[[Any], R]) -> Callable[[Any], tuple[R, ...]]:
    return lambda value: tuple(map(read, names(value)))


def one_of(*choices: str) -> Callable[[Any], str]:
    def read(value: Any) -> str:
        if value not in choices:
            raise ValueError(f"choose from {some(choices, len(choices))}")
        return value

    return read
