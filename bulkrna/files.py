"""Writing files so that a failure loses nothing and users' text stays text."""

import hashlib
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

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
    inputs: Sequence[str | Path],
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
    is_input = is_among(path, inputs)
    if not is_input and is_earlier_output(path):
        return
    if is_input or any(is_among(folder, inputs) for folder in path.resolve().parents):
        raise InputError(f"{path} is an input, which would be lost: choose another --out.")
    if not overwrite:
        raise InputError(f"{path} exists, and is not {what}: choose another --out, or pass --overwrite.")


def starts_with(pattern: str) -> Callable[[Path], bool]:
    """Return a test of whether a file begins as one of our outputs does."""

    def matches(path: Path) -> bool:
        with path.open(encoding="utf-8", errors="replace", newline="") as file:
            return re.match(pattern, file.read(100_000)) is not None

    return matches


is_report = starts_with(r"(?s)<!doctype html>.{0,300}default-src 'none'; img-src data:")


def is_among(path: Path, others: Iterable[str | Path]) -> bool:
    """Say whether a file exists and is one of the others, under whatever name."""
    return path.exists() and any(Path(other).exists() and path.samefile(other) for other in others)


def sha256_of(*paths: str | Path) -> str:
    """Hash the contents of one file, or of several in the order given."""
    digest = hashlib.sha256()
    for path in paths:
        with Path(path).open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()


def _as_spreadsheet_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def is_intact(checkpoint: Any) -> bool:
    """Say whether a checkpoint is there and matches its checksums, which `torch.load` never compares."""
    try:
        with zipfile.ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, RuntimeError):
        return False
