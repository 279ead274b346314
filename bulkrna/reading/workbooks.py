"""Excel workbooks, turned into text so that they are read like any other table."""

import csv
import datetime
import io
import warnings
from pathlib import Path
from typing import Any

from bulkrna.errors import InputError, some
from bulkrna.reading.frames import as_cells
from bulkrna.reading.memory import require_memory
from bulkrna.reading.text import Text

WORKBOOKS = (".xlsx", ".xlsm")
_UNREADABLE = (".xls", ".ods", ".rds", ".rda", ".rdata", ".pkl", ".pickle", ".zip", ".tar", ".loom", ".mtx")
# A cell passes through text, which is held twice, on its way to the matrix.
_CELL_BYTES = 40


def split_worksheet(path: str | Path) -> tuple[Path, str | None]:
    """Split `book.xlsx#Counts` into the file and the worksheet."""
    file, mark, worksheet = str(path).rpartition("#")
    return (Path(file), worksheet) if mark and file.lower().endswith(WORKBOOKS) else (Path(path), None)


def as_text(path: Path, worksheet: str | None, encoding: str | None, *, numeric: bool) -> Text:
    """Return a text file as it is, or the table in a workbook as text.

    Args:
        path: The file.
        worksheet: The worksheet to read, if the user named one.
        encoding: The encoding of a text file.
        numeric: Among several worksheets, look for the one of numbers, or else for the one of labels.
    """
    if path.suffix.lower() in _UNREADABLE:
        raise InputError(
            f"{path}: {path.suffix} files are not read; unpack it or save it as CSV, xlsx or h5ad."
        )
    if path.suffix.lower() not in WORKBOOKS:
        return Text(path, encoding)
    import openpyxl

    content = io.StringIO()
    # openpyxl warns of styles and extensions that it drops, none of which are values.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore", category=UserWarning):
        sheet = _choose(
            path, openpyxl.load_workbook(file, read_only=True, data_only=True), worksheet, numeric
        )
        sheet.reset_dimensions()  # some programs record the wrong size
        rows = []
        for row in sheet.iter_rows(values_only=True):
            rows.append(_as_line(row))
            if len(rows) % 4096 == 0:
                require_memory(str(path), (len(rows), len(row)), _CELL_BYTES)
    width = max((n_cells for n_cells, _ in rows), default=0)
    content.writelines(line + "\t" * (width - max(1, n_cells)) + "\n" for n_cells, line in rows)
    return Text(path, content=content.getvalue())


def _as_line(row: tuple[Any, ...]) -> tuple[int, str]:
    cells = as_cells(cell.date() if isinstance(cell, datetime.datetime) else cell for cell in row)
    # A fourth decimal keeps the number 1.234 from being taken for text with grouped digits.
    cells = [
        text + "0" if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text else text
        for cell, text in zip(row, cells, strict=True)
    ]
    line = io.StringIO()
    csv.writer(line, delimiter="\t", lineterminator="").writerow(" ".join(cell.split()) for cell in cells)
    return len(cells), line.getvalue()


def _choose(path: Path, book: Any, worksheet: str | None, numeric: bool) -> Any:
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if worksheet is not None:
        chosen = [sheet for sheet in book.worksheets if sheet.title.casefold() == worksheet.casefold()]
    else:
        shares = {sheet: share for sheet in sheets if (share := _numeric_share(sheet)) is not None}
        fitting = [sheet for sheet, share in shares.items() if (share > 0.8) == numeric]
        chosen = fitting or list(shares) or sheets[:1]
    if len(chosen) != 1:
        titles = [sheet.title for sheet in chosen or sheets]
        raise InputError(
            f"{path}: name one of the worksheets {some(titles, 12)}, as in '{path}#{titles[0]}'."
        )
    return chosen[0]


def _numeric_share(sheet: Any) -> float | None:
    """Return the share of numbers in the body of a worksheet's table, or None if it has no table."""
    sheet.reset_dimensions()
    rows = [
        [cell for cell in row if cell is not None] for row in sheet.iter_rows(max_row=30, values_only=True)
    ]
    cells = [cell for row in [row for row in rows if len(row) > 1][1:] for cell in row[1:]]
    return sum(isinstance(cell, int | float) for cell in cells) / len(cells) if cells else None
