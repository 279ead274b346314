"""Writing files so that a failure loses nothing and users' text stays text."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from bulkrna.errors import InputError

# A sign starts a formula unless only more signs, or a plain number, follow it.
_FORMULA = re.compile(r"[=@\t\r].|[+-](?![-+/ ]*\Z|\d+\.?\d*\Z)", re.DOTALL)


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(scratch)):  # a full disk names no file
            raise OSError(error.errno, f"Cannot write {path}: {os.strerror(error.errno)}") from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: str | Path, text: str) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_csv(path: str | Path, table: pd.DataFrame) -> None:
    """Write a table atomically, with an apostrophe before text that a spreadsheet would run."""
    safe = table.copy()
    for column in safe.select_dtypes(exclude=["number", "bool"]):
        safe[column] = safe[column].astype(object).map(_as_spreadsheet_text)
    with atomic_path(path) as scratch:
        safe.rename(columns=_as_spreadsheet_text).to_csv(scratch, index=False)


def beside(path: str | Path, ending: str) -> Path:
    """Name a file that goes with another: `clock.model` has `clock.model.report.html`."""
    return Path(f"{path}.{ending}")


@contextmanager
def locked(folder: str | Path) -> Iterator[None]:
    """Keep other runs out of a folder. The lock ends with the process, however that ends."""
    try:
        held = FileLock(Path(folder, ".lock")).acquire(blocking=False)
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}: wait for it, or choose another folder."
        ) from None
    with held:
        yield


def check_output(
    path: str | Path,
    inputs: Iterable[str | Path],
    overwrite: bool,
    what: str,
    is_earlier_output: Callable[[Path], bool],
) -> None:
    """Apply every command's rule for replacing a file, before any work is done.

    An earlier output of the same job may be replaced, an input never, and anything else with `overwrite`.

    Args:
        what: The job's kind of output, such as "a model of age by ridge".
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder: give --out a file name.")
    if not path.exists():
        return
    existing = [given for given in map(Path, inputs) if given.exists()]
    is_input = any(path.samefile(given) for given in existing)
    if not is_input and is_earlier_output(path):
        return
    if is_input or any(path.resolve().is_relative_to(given.resolve()) for given in existing):
        raise InputError(f"{path} is an input, which would be lost: choose another --out.")
    if not overwrite:
        raise InputError(f"{path} exists, and is not {what}: choose another --out, or pass --overwrite.")


def require_apart(out: str | Path, *inputs: object) -> None:
    """Refuse, before any work is done, an output that is a folder or one of the inputs."""
    given = [item for each in inputs for item in (each if isinstance(each, list | tuple) else [each])]
    if Path(out).is_dir():
        raise InputError(f"{out} is a folder: give --out a file name.")
    if any(isinstance(item, str | Path) and Path(item).resolve() == Path(out).resolve() for item in given):
        raise InputError(f"{out} is an input, which would be lost: choose another --out.")


def sha256_of(*paths: str | Path) -> str:
    """Hash the contents of one file, or of several in the order given."""
    digest = hashlib.sha256()
    for path in paths:
        with Path(path).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _as_spreadsheet_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
