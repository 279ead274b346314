"""Writing files so that a failure loses nothing and users' text stays text."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from bulkrna.errors import InputError

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def atomic_path(path: str | Path) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces `path` only if the block succeeds."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield scratch
        scratch.replace(path)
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
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
