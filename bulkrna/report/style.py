"""The look that all figures share."""

import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import matplotlib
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
    "svg.fonttype": "none",
    "svg.hashsalt": "bulkrna",
    "text.parse_math": False,  # a label with dollar signs is text
}


def house_style(draw: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function that draws or saves figures."""

    @wraps(draw)
    def styled(*args: P.args, **kwargs: P.kwargs) -> R:
        with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser's fonts draw the text
            return draw(*args, **kwargs)

    return styled


def new_axes(width: float = 3.2, height: float = 3.0) -> tuple[Figure, Axes]:
    """Return a figure that pyplot does not know of, so that a notebook does not show it unasked."""
    figure = Figure(figsize=(width, height))
    return figure, figure.subplots()


def legend_beside(axes: Axes, handles: Sequence[Any], labels: Sequence[object]) -> None:
    legend = axes.legend(handles, ["-"] * len(labels), loc="upper left", bbox_to_anchor=(1, 1))
    # Set afterwards, because matplotlib drops a label that starts with an underscore.
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set_text(str(label))
