"""One self-contained HTML page: for each report a first screen, then chapters of blocks that fold away."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from jinja2 import Environment, PackageLoader

from bulkrna.report.style import Chart

DOUBTS_SHOWN = 3


@dataclass(frozen=True)
class Block:
    """A part of a chapter. Figures are keyed by their captions.

    Attributes:
        listing: Text that keeps its layout, such as a formula.
        points: Sentences to list.
        folded: Show only the title, until the reader opens it.
    """

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figures: Mapping[str, Chart] = field(default_factory=dict)
    listing: str = ""
    points: Sequence[str] = ()
    folded: bool = False


@dataclass(frozen=True)
class KeyNumber:
    label: str
    value: str
    remark: str = ""


@dataclass(frozen=True)
class Report:
    """All that is said of one result. What precedes `chapters` makes its first screen.

    Attributes:
        banner: What nobody may overlook, such as that the data are simulated.
        doubts: Reasons to doubt the answer, gravest first.
        figures: The main figure, by its caption.
        methods: The Markdown of `methods.md`; `cohort` is the table of `cohort_table.csv`.
    """

    title: str
    subtitle: str = ""
    banner: str = ""
    numbers: Sequence[KeyNumber] = ()
    answer: Sequence[str] = ()
    doubts: Sequence[str] = ()
    figures: Mapping[str, Chart] = field(default_factory=dict)
    chapters: Mapping[str, Sequence[Block]] = field(default_factory=dict)
    methods: str = ""
    cohort: pd.DataFrame | None = None

    def blocks(self) -> Iterator[Block]:
        """Yield the main figure as a block, then all others in the order of the page."""
        yield Block("Answer", figures=self.figures)
        for blocks in self.chapters.values():
            yield from blocks


def numbered_figures(reports: Sequence[Report]) -> Iterator[tuple[int, str, Chart]]:
    """Yield each figure of a page with its number and caption."""
    figures = (item for report in reports for block in report.blocks() for item in block.figures.items())
    return ((number, *item) for number, item in enumerate(figures, start=1))


def render_page(reports: Sequence[Report]) -> str:
    """Return the page, which opens with a table of the reports if there are several.

    All text is escaped. It has no script, and loads nothing from elsewhere.
    """
    numbers = {id(chart): number for number, _, chart in numbered_figures(reports)}
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"data_uri": _data_uri, "cell": _cell, "number": lambda chart: numbers[id(chart)]}
    title = reports[0].title if len(reports) == 1 else f"Predicting {len(reports)} targets"
    return environment.get_template("page.html").render(title=title, reports=reports, shown=DOUBTS_SHOWN)


def _data_uri(chart: Chart) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(chart.svg.encode()).decode()


def _cell(value: object) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
