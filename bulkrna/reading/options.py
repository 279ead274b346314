"""What the user has said about a table, for the steps that work out its layout."""

from dataclasses import dataclass, field

import pandas as pd


@dataclass(frozen=True)
class TableOptions:
    """The keywords of `read_cohort` that bear on one table, and the sample sheet as evidence."""

    layer: str | None = None
    genes_in: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: pd.DataFrame = field(default_factory=pd.DataFrame)
