"""What every plot shares: its style, its labels, and the way into the page."""

import io
import threading
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from voisin_service.figures import number, printable

Data = ParamSpec("Data")

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a939e"
LONGEST_LABEL = 28
STYLE: dict[Any, Any] = {
    # The browser draws the text, so that it has every script's letters and can be searched.
    "svg.fonttype": "none",
    "svg.hashsalt": "voisin",
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#eceef1",
    "xtick.color": "#4b5561",
    "ytick.color": "#4b5561",
    "legend.frameon": False,
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))
# Matplotlib's style is global, and its fonts are shared between threads.
_DRAWING = threading.Lock()

warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from font")


def plot(
    width: float = 4.8, height: float = 3.4
) -> Callable[[Callable[Concatenate[Axes, Data], None]], Callable[Data, Markup]]:
    """Turn a function that draws on axes into one that returns an SVG element."""

    def decorate(draw: Callable[Concatenate[Axes, Data], None]) -> Callable[Data, Markup]:
        @wraps(draw)
        def as_svg(*arguments: Data.args, **options: Data.kwargs) -> Markup:
            text = io.StringIO()
            with _DRAWING, matplotlib.rc_context(STYLE):
                figure = Figure((width, height), layout="constrained")
                draw(figure.subplots(), *arguments, **options)
                figure.savefig(text, format="svg", metadata=_NO_METADATA)
            return Markup("<svg" + text.getvalue().partition("<svg")[2])

        return as_svg

    return decorate


def dots(axes: Axes, x: ArrayLike, y: ArrayLike, color: str = BLUE) -> None:
    axes.plot(x, y, "o", color=color, markersize=3.5, alpha=0.45, markeredgewidth=0)


def label(value: object) -> str:
    """A user's text, cut in the middle, since long names often differ only at their ends."""
    text, half = printable(str(value)), LONGEST_LABEL // 2
    return text if len(text) <= LONGEST_LABEL else f"{text[:half]}…{text[1 - half :]}"


def plain_log_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a logarithmic axis with plain numbers, since the usual powers are mathtext."""
    steps = (1.0,) if high > 300 * low else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7) if high > 6 * low else MaxNLocator(5))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())
