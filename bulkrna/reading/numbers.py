"""Numbers as spreadsheets write them: decimal commas, grouped digits, and words for a missing value."""

import re
from collections.abc import Iterable

MISSING: tuple[str, ...] = (
    "",
    "NA",
    "na",
    "N/A",
    "n/a",
    "NaN",
    "nan",
    "NULL",
    "null",
    "<NA>",
    "None",
    "--",
    "'--",
    "---",
)
MISSING += ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "#NV", "#WERT!", "#ZAHL!")

_SPACERS = "'’ \u00a0\u202f"
_WRITTEN = {
    mark: re.compile(
        rf"[-+−]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_SPACERS}]\d{{3}})+)([{mark}]\d*)?([eE][-+]?\d+)?"
        r"|[-+]?(?i:inf|infinity)"
    )
    for mark, other in (".,", ",.")
}
_TO_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-"} | dict.fromkeys(other + _SPACERS))
    for mark, other in (".,", ",.")
}


class AmbiguousNumberError(ValueError):
    """A cell such as 1,234 could be one and a bit or over a thousand, and no other cell says which."""


def is_number(cell: str) -> bool:
    """Say whether a cell is a number under either decimal mark."""
    return cell.isdecimal() or any(pattern.fullmatch(cell) for pattern in _WRITTEN.values())


def plain_number(cell: str, decimal: str) -> str | None:
    """Respell a number for `float`, or return None if the cell is not one."""
    return cell.translate(_TO_PLAIN[decimal]) if _WRITTEN[decimal].fullmatch(cell) else None


def find_decimal(cells: Iterable[str], delimiter: str) -> str | None:
    """Tell the decimal mark from the cells, or return None if no number has a mark.

    Raises:
        AmbiguousNumberError: With the first cell that can be read both ways.
    """
    votes, either, whole = {".": 0, ",": 0}, [], set()
    for cell in cells:
        if cell.isdecimal():
            whole.add(len(cell.lstrip("0")))
        elif len(marks := [mark for mark in votes if _WRITTEN[mark].fullmatch(cell)]) == 1:
            votes[marks[0]] += 1
        elif marks and ("." in cell or "," in cell):
            either.append(cell)
    if any(votes.values()):
        return max(votes, key=votes.__getitem__)
    if not either:
        return None
    mark, other = (".", ",") if "." in either[0] else (",", ".")
    if all(mark in cell for cell in either):
        is_usual = mark == ("," if delimiter == ";" else ".")
        if max(whole, default=0) > 3 or (is_usual and (delimiter == "," or not any(whole))):
            return mark  # a thousand is written bare elsewhere, or nothing suggests counts
        if not is_usual and any(whole) and any(cell.endswith("0") for cell in either):
            return other  # what writes 76 without decimals would not write 1,230 with them
    raise AmbiguousNumberError(either[0])
