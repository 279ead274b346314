"""Opening text tables, and splitting their lines into cells."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TextIO
from zipfile import BadZipFile

import pyarrow as pa

from bulkrna.errors import InputError

COMPRESSED = (".gz", ".bz2", ".zst")
COMMENT_MARKS = ("#", "!")
_DELIMITERS = ";,| "
# What the libraries raise for a file that is cut short or is not what its name says.
_DAMAGE = (OSError, EOFError, ValueError, LookupError, SyntaxError, zlib.error, BadZipFile, csv.Error)


class Row(NamedTuple):
    """A row that holds something: its line in the file, from 1, and its cells without stray spaces."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Text:
    """A text file that can be read several times, or a worksheet turned into tab-separated `content`."""

    path: Path
    encoding: str | None = None
    content: str | None = None

    def open(self) -> TextIO:
        if self.content is not None:
            return io.StringIO(self.content)
        stream = io.BufferedReader(pa.input_stream(self.path), buffer_size=2**20)
        return io.TextIOWrapper(stream, encoding=self.encoding or "utf-8-sig")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Turn a failure to read a file into one line that names it."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder; check the path.")
    try:
        yield
    except (InputError, PermissionError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{path}: cannot be decoded as text; save it as UTF-8 CSV, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:150]
        raise InputError(
            f"{path}: cut short, damaged or not the format its name says ({reason}); "
            "download or export it again."
        ) from error


def split_rows(lines: Iterable[str], delimiter: str, lines_before: int = 0) -> Iterator[Row]:
    """Split lines into rows, leaving out those whose cells are all empty."""
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield Row(lines_before + reader.line_num, cells)


def find_delimiter(lines: list[str]) -> str:
    """Choose the character that splits most lines into the same number of cells."""
    lines = [line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS)][-20:]
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"
    unquoted = [re.sub(r'"[^"]*"', "x", line) for line in lines]
    steady = {}
    for mark in _DELIMITERS:
        widths = Counter(len(line.split(None if mark == " " else mark)) for line in unquoted)
        steady[mark] = max((count for width, count in widths.items() if width > 1), default=0)
    # Labels hold spaces and numbers hold commas, so those win only by a margin.
    return next(mark for mark in _DELIMITERS if steady[mark] >= 0.6 * max(steady.values()))


def trimmed(cells: list[str]) -> list[str]:
    """Return the cells up to the last that holds something."""
    return cells[: next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)]
