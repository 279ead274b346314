"""Opening text tables, and splitting their lines into cells."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from lzma import LZMAError
from pathlib import Path
from tarfile import TarError
from typing import NamedTuple, TextIO
from zipfile import BadZipFile

import pyarrow as pa
from python_calamine import CalamineError

from bulkrna.errors import InputError

COMPRESSED = (".gz", ".bz2", ".zst")
COMMENT_MARKS = ("#", "!")
_DELIMITERS = ";,| "
# What the libraries raise for a file that is cut short or is not what its name says.
_DAMAGE: tuple[type[Exception], ...] = (
    OSError,
    EOFError,
    ValueError,
    LookupError,
    SyntaxError,
    zlib.error,
    BadZipFile,
    csv.Error,
)
_DAMAGE += (TarError, LZMAError, CalamineError)


class Row(NamedTuple):
    """A row that holds something: its first line in the file, from 1, and its cells without stray spaces."""

    line: int
    cells: list[str]


@dataclass(frozen=True)
class Text:
    """A text file that can be read several times, or a part of some file turned into `content`."""

    path: Path
    encoding: str | None = None
    content: str | None = None
    name: str | None = None

    @property
    def source(self) -> str:
        """What the user calls the file, which is not its path if it came out of an archive."""
        return self.name or str(self.path)

    def open(self) -> TextIO:
        if self.content is not None:
            return io.StringIO(self.content)
        stream = io.BufferedReader(pa.input_stream(self.path), buffer_size=2**20)
        return io.TextIOWrapper(stream, encoding=self.encoding or "utf-8-sig")


@contextmanager
def naming(path: Path, name: str | None = None) -> Iterator[None]:
    """Turn a failure to read a file into one line that names it."""
    name = name or str(path)
    if not path.exists():
        raise InputError(f"{name}: no such file or folder; check the path.")
    try:
        yield
    except (InputError, PermissionError):
        raise
    except UnicodeError as error:
        raise InputError(
            f"{name}: cannot be decoded as text; save it as UTF-8 CSV, or name its encoding, "
            "such as --encoding cp1252 or --encoding utf-16."
        ) from error
    except _DAMAGE as error:
        reason = " ".join(str(error).split())[:150]
        raise InputError(
            f"{name}: cut short, damaged or not the format its name says ({reason}); "
            "download or export it again."
        ) from error


def split_rows(lines: Iterable[str], delimiter: str, lines_before: int = 0) -> Iterator[Row]:
    """Split lines into rows, leaving out those whose cells are all empty."""
    if delimiter == " ":
        lines = (line.strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 0
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield Row(lines_before + line + 1, cells)
        line = reader.line_num


def refuse_open_quote(source: str, row: Row, delimiter: str, width: int) -> None:
    """Refuse a row in which a stray quote has swallowed the rows below."""
    if any("\n" in cell and cell.count(delimiter) >= width - 1 for cell in row.cells):
        raise InputError(f"{source}: a quote opens on line {row.line} and never closes; remove it.")


def find_delimiter(lines: list[str]) -> str:
    """Choose the character that splits the rows evenly, and splits the header too."""
    content = "".join(line for line in lines if line.strip() and not line.startswith(COMMENT_MARKS))
    lines = re.sub(r'"[^"]*"', "x", content).splitlines()
    last = lines[-20:]
    if 2 * sum("\t" in line.strip() for line in last) >= len(last):
        return "\t"

    def width(line: str, mark: str) -> int:
        return len(line.split(None if mark == " " else mark))

    def reach(mark: str) -> tuple[int, int]:
        """Count the lines that hold the mark, from the middle upwards, and the cells of the topmost."""
        run = list(takewhile(lambda line: mark in line, lines[len(lines) // 2 :: -1]))
        return len(run), width(run[-1], mark) if run else 0

    steady = {}
    for mark in _DELIMITERS:
        widths = Counter(width(line, mark) for line in last)
        steady[mark] = max((count for cells, count in widths.items() if cells > 1), default=0)
    # Descriptions hold semicolons and numbers hold commas, but their headings do not.
    even = [mark for mark in _DELIMITERS if steady[mark] >= 0.6 * max(steady.values())]
    everywhere = [mark for mark in ";," if all(mark in line for line in last)]
    return max([mark for mark in _DELIMITERS[:-1] if mark in even + everywhere] or [" "], key=reach)


def trimmed(cells: list[str]) -> list[str]:
    """Return the cells up to the last that holds something."""
    return cells[: next((at for at in range(len(cells), 0, -1) if cells[at - 1]), 0)]
