"""A model drawn whole, over its training rows: a curve for one feature, a surface for two."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Patch
from numpy.typing import NDArray

from voisin import Answer, Estimator, Input, Refusal
from voisin_service.report.canvas import (
    BLUE,
    GREY,
    LONGEST_TITLE,
    WIDE,
    dots,
    labels,
    legend,
    plain_ticks,
    plot,
)
from voisin_service.report.plots import MOST_POINTS
from voisin_service.report.scales import Scale

CURVE_POINTS, SURFACE_POINTS = 400, 60
MOST_CLASSES = 6
CONFIDENCE = 0.95


class Shape(NamedTuple):
    plot: Markup
    is_surface: bool
    is_partial: bool
    has_band: bool = False
    is_biased: bool = False
    """Whether the band covers only noise in places."""


def is_drawable(column: Input) -> bool:
    return {"words", "vector"}.isdisjoint(column.used_as)


def whole_model(estimator: Estimator) -> Shape | None:
    inputs = estimator.description_.inputs
    if len(inputs) > 2 or not all(map(is_drawable, inputs)) or not estimator.description_.n_rows:
        return None
    rows, y = estimator.training_rows(MOST_POINTS)
    rows = rows.cast({column.name: pl.Boolean for column in inputs if column.type == "boolean"})
    if not all(x.count() for x in rows):
        return None
    try:
        return _shape(estimator, rows, y)
    except Refusal:  # a member of the client's own may take only some values, such as whole numbers
        return None


def _shape(estimator: Estimator, rows: pl.DataFrame, y: NDArray[Any]) -> Shape:
    scales = [Scale.over(x, CURVE_POINTS if rows.width == 1 else SURFACE_POINTS) for x in rows]
    has_many = len(estimator.description_.classes or ()) > MOST_CLASSES
    is_partial = has_many or any(scale.is_partial for scale in scales)
    across, up = scales[0], scales[-1]
    grid = across.grid.to_frame()
    if rows.width == 2:
        grid = up.grid.to_frame().join(grid, how="cross", maintain_order="left_right")
        surface = _surface(estimator, across, up, estimator.answer(grid), rows, y)
        return Shape(surface, is_surface=True, is_partial=is_partial)
    answer = _with_band(estimator, grid)
    return Shape(
        _curve(estimator, across, answer, rows.to_series(), y),
        is_surface=False,
        is_partial=is_partial,
        has_band=answer.mean_lower is not None,
        is_biased=any(warning.reason == "bias_not_covered" for warning in answer.warnings),
    )


def _with_band(estimator: Estimator, grid: pl.DataFrame) -> Answer:
    try:
        return estimator.answer(grid, confidence=CONFIDENCE)
    except Refusal:  # only a local method has one
        return estimator.answer(grid)


def drawn_classes(estimator: Estimator, probabilities: NDArray[Any]) -> list[int]:
    """The positive class of two, or else the likeliest few."""
    description = estimator.description_
    if description.classes and description.positive_class is not None:
        return [description.classes.index(description.positive_class)]
    return sorted(np.argsort(-probabilities.sum(axis=0))[:MOST_CLASSES].tolist())


@plot(width=WIDE, height=3.6)
def _curve(
    axes: Axes, estimator: Estimator, scale: Scale, answer: Answer, x: pl.Series, y: NDArray[Any]
) -> None:
    along, rows, style = scale.places, scale.place(x), "D" if scale.is_discrete else "-"
    x_name, y_name = labels([x.name, estimator.target_], LONGEST_TITLE)
    if answer.probabilities is None or answer.classes is None:
        dots(axes, rows, y, GREY)
        axes.plot(along, answer.predictions, style, color=BLUE, linewidth=1.5)
        axes.set_ylabel(y_name)
        plain_ticks(axes.yaxis)
    else:
        drawn = drawn_classes(estimator, answer.probabilities)
        lines = axes.plot(along, answer.probabilities[:, drawn], style, linewidth=2)
        for rank, (position, line) in enumerate(zip(drawn, lines, strict=True), 1):
            own = rows[y == answer.classes[position]]
            axes.plot(own, np.full(len(own), -0.05 * rank), "|", color=line.get_color(), alpha=0.5)
        legend(axes, lines, [answer.classes[position] for position in drawn])
        axes.set(ylabel="probability", yticks=np.linspace(0, 1, 6))
    if answer.mean_lower is not None and answer.mean_upper is not None:
        limits, band = axes.get_ylim(), (along, answer.mean_lower, answer.mean_upper)
        if scale.is_discrete:
            axes.vlines(*band, color=BLUE, alpha=0.25, linewidth=8)
        else:
            axes.fill_between(*band, color=BLUE, alpha=0.2, linewidth=0)
        axes.set_ylim(limits)  # where rows are few, the band can dwarf the curve
    scale.mark(axes, axes.xaxis, x_name)


@plot(width=WIDE, height=4.6)
def _surface(
    axes: Axes,
    estimator: Estimator,
    across: Scale,
    up: Scale,
    answer: Answer,
    rows: pl.DataFrame,
    y: NDArray[Any],
) -> None:
    """Each training row has the colour of its own target, so that a miss stands out."""
    values, classes = answer.predictions, answer.classes
    x_name, y_name, name = labels([*rows.columns, estimator.target_], LONGEST_TITLE)
    colors: dict[str, Any] = {"cmap": "viridis"}
    if classes and answer.probabilities is not None:
        drawn = drawn_classes(estimator, answer.probabilities)
        if len(classes) == 2:
            values, y = answer.probabilities[:, drawn[0]], y == classes[drawn[0]]
            name = f"probability of {labels(classes)[drawn[0]]}"
        else:
            shown = [classes[position] for position in drawn]
            values, y = (_ranks(each, shown) for each in (values, y))
            shades = [*(f"C{rank}" for rank in range(len(shown))), GREY]
            colors = {"cmap": ListedColormap(shades), "vmin": -0.5, "vmax": len(shown) + 0.5}
            legend(axes, [Patch(color=shade) for shade in shades[:-1]], shown)
    image = axes.imshow(
        values.reshape(len(up.grid), -1),
        extent=(*_ends(across), *_ends(up)),
        origin="lower",
        aspect="auto",
        interpolation="none",
        alpha=0.75,
        **colors,
    )
    places = across.place(rows[:, 0]), up.place(rows[:, 1])
    axes.scatter(*places, 20, image.to_rgba(y * 1.0), ec="white", linewidths=0.4, rasterized=True)
    if "vmin" not in colors:
        plain_ticks(axes.figure.colorbar(image, location="top", label=name, aspect=40).long_axis)
    axes.grid(False)
    across.mark(axes, axes.xaxis, x_name)
    up.mark(axes, axes.yaxis, y_name)


def _ranks(found: NDArray[Any], shown: list[Any]) -> NDArray[Any]:
    return np.array([shown.index(each) if each in shown else len(shown) for each in found])


def _ends(scale: Scale) -> tuple[float, float]:
    first, last = scale.places[[0, -1]]
    half = (last - first) / max(len(scale.grid) - 1, 1) / 2 or max(0.5, abs(first) / 100)
    return first - half, last + half
