"""One self-contained HTML page, made of blocks of text, tables and figures."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from bulkrna.report.style import house_style


@dataclass(frozen=True)
class Block:
    """A part of a page. Figures are keyed by their captions."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figures: Mapping[str, Figure] = field(default_factory=dict)
    listing: str = ""


def render_page(
    title: str,
    notes: Sequence[str],
    blocks: Sequence[Block],
    warnings: Sequence[str] = (),
    verdict: Sequence[str] = (),
) -> str:
    """Return the page. All text is escaped, and it loads nothing from elsewhere."""
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True, trim_blocks=True)
    environment.filters |= {"data_uri": _data_uri, "cell": _cell}
    template = environment.get_template("page.html")
    return template.render(title=title, notes=notes, blocks=blocks, warnings=warnings, verdict=verdict)


@house_style
def _data_uri(figure: Figure) -> str:
    # As SVG, labels are drawn by the browser's fonts, which cover any script.
    image = io.BytesIO()
    figure.savefig(image, format="svg", dpi=150, bbox_inches="tight", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()


def _cell(value: object) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
