"""The first rows of a table, column by column: the evidence on which each column gets its role."""

from functools import cache, cached_property

import numpy as np

from bulkrna.reading.numbers import MISSING, is_number, plain_number


class Head:
    """Headings, and the first cells under each.

    Args:
        names: The headings.
        rows: The first rows, each as wide as `names`.
        described: Columns that the file itself says are not values.
    """

    def __init__(self, names: list[str], rows: list[list[str]], described: range = range(0)) -> None:
        self.names, self.n_rows, self.described = names, len(rows), described
        self.cells = list(zip(*rows, strict=True))
        self.numbers = cache(self._numbers)

    @cached_property
    def text(self) -> set[int]:
        """The columns of words. One number makes a column of values, so that a typo loses no sample."""
        return set(self.described) | {
            at
            for at, column in enumerate(self.cells)
            if not any(map(is_number, column)) and any(cell not in MISSING for cell in column)
        }

    def words(self, at: int) -> list[str]:
        """List a column's cells that are neither numbers nor missing."""
        return [cell for cell in self.cells[at] if not is_number(cell) and cell not in MISSING]

    def is_whole(self, at: int) -> bool:
        """Say whether a column holds whole numbers only."""
        return all(cell.isdecimal() for cell in self.cells[at]) or not np.any(self.numbers(at) % 1 > 0)

    def is_distinct(self, at: int) -> bool:
        return len(set(self.cells[at])) == self.n_rows

    def repeats(self, at: int) -> bool:
        """Say whether a column holds a few labels many times over."""
        return 2 * len(set(self.cells[at])) <= self.n_rows

    def _numbers(self, at: int) -> np.ndarray:
        """Return a column's numbers, with NaN for anything else."""
        plain = (
            cell if cell.isdecimal() else plain_number(cell, ".") or plain_number(cell, ",") or "nan"
            for cell in self.cells[at]
        )
        return np.nan_to_num(np.array(list(map(float, plain))), nan=np.nan, posinf=np.nan, neginf=np.nan)
