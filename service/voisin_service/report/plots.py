"""The plots of held-out predictions, and of tuning."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve

from voisin_service.report.canvas import BLUE, ORANGE, dots, plain_log_ticks, plain_ticks, plot
from voisin_service.report.measures import Unit

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

MOST_POINTS = 1500
MOST_BINS = 10
DOUBT_PER_BIN = 4  # as 16 rows of probability ½ have


def thinned(n_points: int) -> NDArray[np.int64]:
    """The positions of as many points as a page can carry, the same each time."""
    return np.random.default_rng(0).permutation(n_points)[:MOST_POINTS]


def _name_axes(axes: Axes, x: str, y: str, are_shares: bool = False) -> None:
    axes.set(xlabel=x, ylabel=y)
    for axis in (axes.xaxis, axes.yaxis):
        plain_ticks(axis)
        if are_shares:
            axis.set_major_formatter(lambda share, _: f"{round(100 * share, 6) + 0.0:g}%")


@plot()
def predicted_against_observed(axes: Axes, observed: Floats, predicted: Floats) -> None:
    shown = thinned(len(observed))
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    axes.plot(ends, ends, color=ORANGE, linewidth=1)
    dots(axes, observed[shown], predicted[shown])
    _name_axes(axes, "observed", "predicted")


@plot()
def errors(axes: Axes, observed: Floats, predicted: Floats) -> None:
    shown = thinned(len(observed))
    axes.axhline(0, color=ORANGE, linewidth=1)
    dots(axes, predicted[shown], (observed - predicted)[shown])
    _name_axes(axes, "predicted", "observed − predicted")


@plot()
def calibration(axes: Axes, probabilities: Floats, happened: Bools, weights: Floats) -> None:
    """Bins share the doubtful rows evenly. Equal widths or counts put a rare class in one."""
    doubts = probabilities * (1 - probabilities) + 1e-3
    shares = np.linspace(0, 1, int(np.clip(doubts.sum() / DOUBT_PER_BIN, 3, MOST_BINS)) + 1)[1:-1]
    edges = np.quantile(probabilities, shares, weights=doubts, method="inverted_cdf")
    bins = np.unique(edges.searchsorted(probabilities), return_inverse=True)[1]
    masses = np.bincount(bins, weights)
    stated, seen = (np.bincount(bins, weights * v) / masses for v in (probabilities, happened))
    ends = [min(stated.min(), seen.min()), max(stated.max(), seen.max())]
    axes.plot(ends, ends, color=ORANGE, linewidth=1)
    axes.errorbar(
        stated, seen, np.sqrt(np.abs(seen * (1 - seen)) / np.bincount(bins)), fmt="o", c=BLUE
    )
    _name_axes(axes, "predicted probability", "observed frequency", are_shares=True)


@plot()
def precision_against_recall(
    axes: Axes, probabilities: Floats, happened: Bools, weights: Floats
) -> None:
    precision, recall, _ = precision_recall_curve(
        happened, probabilities.round(12), sample_weight=weights, drop_intermediate=True
    )
    precision[-1] = precision[-2]  # no row is flagged there, so its 1 is only a convention
    axes.axhline(float(np.average(happened, weights=weights)), color=ORANGE, linewidth=1)
    axes.step(recall, precision, where="post", color=BLUE)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    _name_axes(axes, "share found (recall)", "share right (precision)", are_shares=True)


@plot(height=2.7)
def tuning_curve(
    axes: Axes, parameter: str, values: Sequence[float], squared: Sequence[float], unit: Unit
) -> None:
    best, risks = len(squared) - 1 - int(np.argmin(squared[::-1])), list(map(unit.value, squared))
    axes.plot(values, risks, color=BLUE)
    axes.plot(values[best], risks[best], "o", color=ORANGE)
    _name_axes(axes, parameter, unit.name)
    if min(values) > 0:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, min(values), max(values))
