"""The look that all figures share."""

import io
import re
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property, wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

P = ParamSpec("P")
R = TypeVar("R")

# Okabe and Ito's colours, which stay distinct with colour blindness, then further ones.
COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#8c564b"]
COLOURS += ["#9467bd", "#bcbd22", "#17becf", "#f781bf", "#004949"]
GREY = "#9aa3ad"

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # the viewer's fonts draw the text, in any script, and it can be edited
    "svg.hashsalt": "bulkrna",
    "text.hinting": "none",
    "text.parse_math": False,  # a label with dollar signs is text
}
_MOST_ENTRIES_ABOVE = 4
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b-\x1f]")


def house_style(draw: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function that draws or saves figures."""

    @wraps(draw)
    def styled(*args: P.args, **kwargs: P.kwargs) -> R:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
            return draw(*args, **kwargs)

    return styled


class Chart(Figure):
    """A figure with the `numbers` that it shows. It is not pyplot's, so no notebook shows it unasked."""

    numbers: pd.DataFrame | None = None

    @cached_property
    @house_style
    def svg(self) -> str:
        image = io.StringIO()
        self.savefig(image, format="svg", dpi=300, bbox_inches="tight", metadata={"Date": None})
        return _NOT_IN_XML.sub(" ", image.getvalue())


def new_axes(
    width: float = 3.2, height: float = 3.0, numbers: pd.DataFrame | None = None
) -> tuple[Chart, Axes]:
    chart = Chart(figsize=(width, height))
    chart.numbers = numbers
    return chart, chart.subplots()


def legend_beside(axes: Axes, handles: Sequence[Any], labels: Sequence[object]) -> None:
    """Put a legend outside the axes: a short one above, which leaves the figure narrow enough for a phone."""
    place: Any = ("lower left", (0, 1)) if len(labels) <= _MOST_ENTRIES_ABOVE else ("upper left", (1.03, 1))
    legend = axes.legend(handles, ["-"] * len(labels), loc=place[0], bbox_to_anchor=place[1], borderaxespad=0)
    # Set afterwards, because matplotlib drops a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(str(label).strip())
