"""The fitted curve of a model that has one feature, over its training rows."""

from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from voisin import Estimator, Label
from voisin_service.report.canvas import BLUE, GREY, dots, label, plot
from voisin_service.report.plots import MOST_POINTS

GRID_POINTS = 500
DATE_TICKS = 5
MOST_CATEGORIES = 20
MOST_CLASSES = 6


def fitted_curve(estimator: Estimator) -> Markup | None:
    if len(estimator.description_.inputs) != 1:
        return None
    rows, y = estimator.training_rows(MOST_POINTS)
    x = rows.to_series()
    if estimator.description_.inputs[0].type == "boolean":
        x = x.cast(pl.Boolean)
    if not x.count():
        return None
    grid = _grid(x.drop_nulls())
    shown = x.is_in(grid.implode()) if _is_discrete(x) else x.is_not_null()
    shown = shown.fill_null(False)
    return _draw(estimator, grid, x.filter(shown), y[shown.to_numpy()])


def _is_discrete(x: pl.Series) -> bool:
    return x.dtype in (pl.String, pl.Boolean)


def _grid(x: pl.Series) -> pl.Series:
    """The commonest categories, or evenly spaced values."""
    if _is_discrete(x):
        levels, counts = np.unique(x.to_numpy(), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        return pl.Series(x.name, levels[np.sort(commonest)].tolist())
    numbers = x.to_physical().to_numpy()
    spaced = pl.Series(x.name, np.linspace(numbers.min(), numbers.max(), GRID_POINTS))
    return spaced.cast(x.to_physical().dtype).cast(x.dtype)


def _positions(x: pl.Series, grid: pl.Series) -> NDArray[Any]:
    if _is_discrete(x):
        return np.array(list(map(grid.to_list().index, x)), float)
    return x.to_physical().to_numpy()


def _label_axis(axes: Axes, grid: pl.Series, along: NDArray[Any]) -> None:
    axes.set_xlabel(label(grid.name))
    if _is_discrete(grid):
        names = list(map(label, grid))
        is_crowded = len(names) * max(map(len, names)) > 100
        axes.set_xticks(along, names, rotation=35 * is_crowded, rotation_mode="xtick")
    elif grid.dtype.is_temporal():
        # Matplotlib's own dates fail near the year 9999, which tables use for "never".
        ticks = np.linspace(0, len(grid) - 1, DATE_TICKS).astype(int)
        spans_days = np.ptp(grid.to_numpy()) >= np.timedelta64(DATE_TICKS, "D")
        axes.set_xticks(along[ticks], grid[ticks].dt.strftime("%F" if spans_days else "%F %T"))


@plot(width=9.8, height=3.8)
def _draw(axes: Axes, estimator: Estimator, grid: pl.Series, x: pl.Series, y: NDArray[Any]) -> None:
    answer = estimator.answer(grid.to_frame())
    along, rows = _positions(grid, grid), _positions(x, grid)
    style = "D" if _is_discrete(grid) else "-"
    if _is_discrete(grid):
        rows += np.random.default_rng(0).uniform(-0.2, 0.2, len(rows))
    _label_axis(axes, grid, along)
    if answer.probabilities is None:
        dots(axes, rows, y, GREY)
        axes.plot(along, answer.predictions, style, color=BLUE, linewidth=2)
        axes.set_ylabel(label(estimator.target_))
    else:
        classes = estimator.description_.classes or []
        drawn = np.sort(np.argsort(-answer.probabilities.sum(axis=0))[:MOST_CLASSES])
        lines = axes.plot(along, answer.probabilities[:, drawn], style, linewidth=2)
        _mark_classes(axes, lines, [classes[position] for position in drawn], rows, y)


def _mark_classes(
    axes: Axes, lines: list[Line2D], classes: list[Label], rows: NDArray[Any], y: NDArray[Any]
) -> None:
    """Name each curve, and show under them where its class's training rows are."""
    for rank, (name, line) in enumerate(zip(classes, lines, strict=True), 1):
        own = rows[y == name]
        axes.plot(own, np.full(len(own), -0.05 * rank), "|", color=line.get_color(), alpha=0.5)
    axes.legend(lines, list(map(label, classes)), loc="center left", bbox_to_anchor=(1, 0.5))
    axes.set(ylabel="probability", yticks=np.linspace(0, 1, 6))
