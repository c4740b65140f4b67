"""What every plot shares: its style, its labels, and the way into the page."""

import io
import threading
import warnings
from collections.abc import Callable, Sequence
from functools import wraps
from os.path import commonprefix
from typing import Any, Concatenate, ParamSpec

import matplotlib
from markupsafe import Markup
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullFormatter
from numpy.typing import ArrayLike

from voisin_service.figures import number, printable

Data = ParamSpec("Data")

BLUE, ORANGE, GREY = "#2563a8", "#d9730d", "#8a939e"
NARROW, WIDE = 4.3, 9.2  # inches, which give text of 11 pixels on a phone and 14 on a desk
LONGEST_LABEL, LONGEST_TITLE = 28, 36
STYLE: dict[Any, Any] = {
    # The browser draws the text, so that it has every script's letters and can be searched.
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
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
    width: float = NARROW, height: float = 3.2
) -> Callable[[Callable[Concatenate[Axes, Data], None]], Callable[Data, Markup]]:
    """Turn a function that draws on axes into one that returns markup.

    A plot wider than `NARROW` is drawn a second time for phones, where its text would shrink.
    """

    def decorate(draw: Callable[Concatenate[Axes, Data], None]) -> Callable[Data, Markup]:
        @wraps(draw)
        def as_markup(*arguments: Data.args, **options: Data.kwargs) -> Markup:
            def svg(inches: float, screen: str) -> Markup:
                text = io.StringIO()
                # Equal shapes get equal ids, and one that is hidden would clip nothing.
                with _DRAWING, matplotlib.rc_context(STYLE | {"svg.hashsalt": screen}):
                    figure = Figure((inches, height), layout="constrained")
                    draw(figure.subplots(), *arguments, **options)
                    figure.savefig(text, format="svg", metadata=_NO_METADATA, dpi=160)
                element = "<svg" + text.getvalue().partition("<svg")[2]
                return Markup(f'<div class="on-{screen}">{element}</div>')

            if width <= NARROW:
                return svg(width, "any")
            return svg(width, "wide") + svg(NARROW, "narrow")

        return as_markup

    return decorate


def is_narrow(axes: Axes) -> bool:
    return axes.figure.bbox.width <= NARROW * axes.figure.dpi


def legend(axes: Axes, lines: Sequence[Artist], names: Sequence[object]) -> None:
    """Above the plot, in as many columns as fit."""
    texts = labels(names)
    n_columns = (46 if is_narrow(axes) else 110) // (max(map(len, texts)) + 6)
    axes.figure.legend(lines, texts, loc="outside upper center", ncols=max(n_columns, 1))


def dots(axes: Axes, x: ArrayLike, y: ArrayLike, color: str = BLUE) -> None:
    axes.plot(x, y, "o", color=color, markersize=3.5, alpha=0.45, markeredgewidth=0)


def label(value: object, longest: int = LONGEST_TITLE) -> str:
    return labels([value], longest)[0]


def labels(values: Sequence[object], longest: int = LONGEST_LABEL) -> list[str]:
    """Users' texts, cut short but still distinct: of those that look alike, what differs stays."""
    texts = [printable(str(value)) for value in values]
    short = [_cut(text, longest) for text in texts]
    for shared in {text for text in short if short.count(text) > 1}:
        alike = [i for i, other in enumerate(short) if other == shared]
        start = max(len(commonprefix([texts[i] for i in alike])) - longest // 4, 0)  # noqa: RUF071
        for i in alike:
            rest, head = texts[i][start:], f"{texts[i][: longest // 4]}…" * bool(start)
            room = longest - len(head)
            short[i] = head + (rest if len(rest) <= room else f"{rest[: room - 1]}…")
    return [f"{text} ({i})" if short.count(text) > 1 else text for i, text in enumerate(short, 1)]


def _cut(text: str, longest: int) -> str:
    half = longest // 2
    return text if len(text) <= longest else f"{text[:half]}…{text[1 - half :]}"


def plain_ticks(axis: Axis, most: int = 5) -> None:
    """Whole figures, with no offset or power of ten set apart in a corner."""
    low, high = axis.get_view_interval()
    size = max(abs(low), abs(high))
    is_long = size >= 1e4 and axis is axis.axes.xaxis
    axis.set_major_locator(MaxNLocator(most - is_long, steps=[1, 2, 2.5, 5, 10]))
    is_years = min(low, high) > 1500 and max(low, high) < 2200
    unit, suffix = (1e6, "M") if 2e6 <= size < 1e12 else (1, "")
    form = ".9g" if is_years else ",.9g"
    axis.set_major_formatter(lambda value, _: f"{value / unit:{form}}{suffix}" if value else "0")


def plain_log_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a logarithmic axis with plain numbers, since the usual powers are mathtext."""
    steps = (1.0,) if high > 300 * low else (1.0, 2.0, 5.0)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7) if high > 6 * low else MaxNLocator(5))
    axis.set_major_formatter(FuncFormatter(lambda value, _: number(value)))
    axis.set_minor_formatter(NullFormatter())
