"""What the user has said about a table, for the steps that work out its layout."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from bulkrna.cohort.metadata import squash
from bulkrna.reading.numbers import is_number


@dataclass(frozen=True)
class TableOptions:
    """The keywords of `read_cohort` that bear on one table, and the sample sheet as evidence."""

    layer: str | None = None
    genes_in: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: pd.DataFrame = field(default_factory=pd.DataFrame)

    def listed(self, names: Iterable[str]) -> set[str]:
        """Return those names that the sheet has, in the one column (or the header) that has most of them."""
        keys = {name: squash(name) for name in names} if len(self.sheet) else {}
        found = ({name for name, key in keys.items() if key in cells} for cells in self._name_lists)
        best = max(found, key=len, default=set())
        # One match alone is as likely chance: batch B, or sex F.
        return best if len(best) > 1 else set()

    @cached_property
    def _name_lists(self) -> list[set[str]]:
        lists = [self.sheet.columns, *(column.dropna().unique() for _, column in self.sheet.items())]
        words = [cells for cells in lists if not all(map(is_number, filter(None, cells[:20])))]
        return [set(map(squash, cells)) - {""} for cells in words]
