"""Spreadsheet workbooks, turned into text so that they are read like any other table."""

import csv
import datetime
import io
from typing import Any

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from bulkrna.errors import InputError
from bulkrna.reading.files import File, choose_part
from bulkrna.reading.memory import require_memory
from bulkrna.reading.tables.frames import as_cells
from bulkrna.reading.text import Text

# A cell passes through text, which is held twice, on its way to the matrix.
_CELL_BYTES = 80
_ROWS_INSPECTED = 30


def read_worksheet(file: File, *, numeric: bool) -> Text:
    """Return the worksheet that the user named or else, among several, the one of numbers or of labels."""
    with file.open() as stream:
        book = CalamineWorkbook.from_filelike(io.BytesIO(stream.read()))
    tabs = [tab for tab in book.sheets_metadata if tab.typ == SheetTypeEnum.WorkSheet]
    if not tabs:
        raise InputError(f"{file.name}: holds no worksheet; check that it is the right file.")
    try:
        sheets = {tab.name: book.get_sheet_by_name(tab.name, load_merged_cells=False) for tab in tabs}
    except CalamineError as error:
        raise InputError(f"{file.name}: cannot be read ({error}); save the table alone, as CSV.") from None
    visible = [tab.name for tab in tabs if tab.visible == SheetVisibleEnum.Visible]
    shares = {name: share for name in visible if (share := _numeric_share(sheets[name])) is not None}
    fitting = [name for name, share in shares.items() if (share > 0.8) == numeric]
    sheet = sheets[choose_part(file, "worksheets", list(sheets), fitting or list(shares) or visible[:1])]
    require_memory(file.name, (sheet.height, sheet.width), _CELL_BYTES)
    content = io.StringIO()
    rows = sheet.to_python(skip_empty_area=False)
    csv.writer(content, delimiter="\t", lineterminator="\n").writerows(map(_as_text, rows))
    return Text(file.path, content=content.getvalue(), name=file.name)


def _as_text(row: list[Any]) -> list[str]:
    cells = as_cells(cell.date() if isinstance(cell, datetime.datetime) else cell for cell in row)
    # A fourth decimal keeps the number 1.234 from being taken for text with grouped digits.
    return [
        text + "0"
        if isinstance(cell, float) and text[-4:-3] == "." and "e" not in text
        else " ".join(text.split())
        for cell, text in zip(row, cells, strict=True)
    ]


def _numeric_share(sheet: CalamineSheet) -> float | None:
    """Return the share of numbers in the body of a worksheet's table, or None if it has no table."""
    rows = [[cell for cell in row if cell != ""] for row in sheet.to_python(nrows=_ROWS_INSPECTED)]
    cells = [cell for row in [row for row in rows if len(row) > 1][1:] for cell in row[1:]]
    return sum(isinstance(cell, int | float) for cell in cells) / len(cells) if cells else None
