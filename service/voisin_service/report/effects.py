"""How the prediction moves with each of the columns that the model relies on most."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from markupsafe import Markup
from matplotlib.axes import Axes
from numpy.typing import NDArray

from voisin import Estimator, Refusal
from voisin_service.report.canvas import BLUE, label, legend, plain_ticks, plot
from voisin_service.report.curve import drawn_classes, is_drawable
from voisin_service.report.scales import MOST_CATEGORIES, Scale

MOST_EFFECTS = 4


def leading_effects(estimator: Estimator) -> list[tuple[str, Markup]]:
    """By column. All have one vertical scale, so that a small effect looks small."""
    inputs = {column.name: column for column in estimator.description_.inputs}
    ranked = (inputs[i.column] for i in estimator.diagnostics_.importance or () if i.increase > 0)
    curves = []
    for column in list(filter(is_drawable, ranked))[:MOST_EFFECTS]:
        with suppress(Refusal):  # a member of the client's own may take only some values
            curves.append(_curve(estimator, column.name))
    if not curves:
        return []
    every = np.vstack([means for _, means in curves])
    drawn = drawn_classes(estimator, every) if every.shape[1] > 1 else [0]
    limits = every[:, drawn].min(), every[:, drawn].max()
    return [(s.grid.name, _draw(estimator, s, means, drawn, limits)) for s, means in curves]


def _curve(estimator: Estimator, name: str) -> tuple[Scale, NDArray[Any]]:
    effects = estimator.effects(name)
    values = pl.Series(name, effects.values)
    means = np.reshape(effects.predictions, (len(values), -1))
    kept = values.is_not_null().arg_true().to_numpy()
    if Scale(values).is_discrete and len(kept) > MOST_CATEGORIES:
        kept, half = kept[np.argsort(means[kept, -1], kind="stable")], MOST_CATEGORIES // 2
        kept = np.append(kept[:half], kept[-half:])
    return Scale(values[kept]), means[kept]


@plot(height=2.8)
def _draw(
    axes: Axes,
    estimator: Estimator,
    scale: Scale,
    means: NDArray[Any],
    drawn: list[int],
    limits: tuple[float, float],
) -> None:
    description = estimator.description_
    style: dict[str, Any] = {"marker": "D", "linestyle": ""} if scale.is_discrete else {}
    lines = axes.plot(scale.places, means[:, drawn], color=None if drawn[1:] else BLUE, **style)
    axes.update_datalim([(scale.places[0], limit) for limit in limits])
    axes.autoscale_view()
    if description.classes:
        named = (
            [description.classes[i] for i in drawn] if drawn[1:] else [description.positive_class]
        )
        legend(axes, lines, named)
    axes.set_ylabel("probability" if description.classes else label(estimator.target_, 28))
    plain_ticks(axes.yaxis)
    scale.mark(axes, axes.xaxis, "")
