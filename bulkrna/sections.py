"""A titled table, by which any part of an evaluation adds to the report."""

from dataclasses import dataclass

import pandas as pd

INTERVAL = ("95% from", "to")


@dataclass(frozen=True)
class Curve:
    """Which columns of a section's table to draw as lines: `y` against `x`, one line per `series`.

    If the table has the two columns of `INTERVAL`, they are drawn as bars around `y`.
    """

    x: str
    y: str
    series: str | None = None
    log_x: bool = False


@dataclass(frozen=True)
class Section:
    """A heading, a few plain sentences and a table, with an optional chart of the table.

    A title that starts with a chapter of the report, as "Audit: confounding" does, puts it in that chapter.
    """

    title: str
    text: str
    table: pd.DataFrame | None = None
    curve: Curve | None = None
