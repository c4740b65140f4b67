"""The plots of risk, of tuning, and of an aggregate's members."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from voisin import Risk
from voisin_service.figures import number
from voisin_service.report.canvas import BLUE, GREY, ORANGE, dots, plain_log_ticks, plot

Floats = NDArray[np.float64]

MOST_POINTS = 1500
MOST_BINS = 10
ROWS_PER_BIN = 20


def thinned(n_points: int) -> NDArray[np.int64]:
    """The positions of as many points as a page can carry, the same each time."""
    return np.random.default_rng(0).permutation(n_points)[:MOST_POINTS]


@plot(height=2.2)
def risks(axes: Axes, by_name: Mapping[str, Risk]) -> None:
    """The first is the model's own."""
    values = [risk.squared for risk in by_name.values()]
    spreads = [risk.squared_se or 0.0 for risk in by_name.values()]
    colors = [BLUE, *[GREY] * (len(values) - 1)]
    bars = axes.barh(list(by_name), values, 0.6, xerr=spreads, color=colors, ecolor="#1c2530")
    axes.bar_label(bars, list(map(number, values)), padding=4)
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.locator_params("x", nbins=4)
    axes.set(xlim=(0, None), xlabel="squared risk, ± one standard error")
    axes.yaxis.grid(False)


@plot()
def predicted_against_observed(axes: Axes, observed: Floats, predicted: Floats) -> None:
    shown = thinned(len(observed))
    ends = [min(observed.min(), predicted.min()), max(observed.max(), predicted.max())]
    axes.plot(ends, ends, color=ORANGE, linewidth=1)
    dots(axes, observed[shown], predicted[shown])
    axes.locator_params(nbins=6)
    axes.set(xlabel="observed", ylabel="predicted")


@plot()
def errors(axes: Axes, observed: Floats, predicted: Floats) -> None:
    shown = thinned(len(observed))
    axes.axhline(0, color=ORANGE, linewidth=1)
    dots(axes, predicted[shown], (observed - predicted)[shown])
    axes.locator_params(nbins=6)
    axes.set(xlabel="predicted", ylabel="observed − predicted")


@plot()
def calibration(axes: Axes, probabilities: Floats, happened: NDArray[np.bool_]) -> None:
    """Bins of equal width, each drawn at its mean probability and sized by its rows."""
    n_bins = int(np.clip(len(happened) // ROWS_PER_BIN, 2, MOST_BINS))
    bins = np.minimum((probabilities * n_bins).astype(int), n_bins - 1)
    counts = np.bincount(bins)
    used = counts > 0
    stated, seen = (np.bincount(bins, v)[used] / counts[used] for v in (probabilities, happened))
    axes.plot([0, 1], [0, 1], color=ORANGE, linewidth=1)
    axes.plot(stated, seen, color=BLUE, linewidth=1, alpha=0.4)
    axes.scatter(stated, seen, 10 + 200 * counts[used] / counts.max(), BLUE, zorder=3)
    axes.set(xlabel="predicted probability", ylabel="observed frequency")


@plot(height=2.9)
def tuning_curve(
    axes: Axes, parameter: str, values: Sequence[float], squared: Sequence[float]
) -> None:
    best = len(squared) - 1 - int(np.argmin(squared[::-1]))
    axes.plot(values, squared, color=BLUE)
    axes.plot(values[best], squared[best], "o", color=ORANGE)
    if min(values) > 0:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, min(values), max(values))
    axes.set(xlabel=parameter, ylabel="squared risk")


@plot()
def members(axes: Axes, squared: Floats, weights: Floats, objective: float) -> None:
    for chosen, color, name in ((weights == 0, GREY, "no weight"), (weights != 0, BLUE, "in use")):
        points = np.flatnonzero(chosen)[thinned(int(chosen.sum()))]
        if len(points):
            axes.plot(squared[points], weights[points], "o", c=color, ms=5, alpha=0.7, label=name)
    axes.axvline(objective, color=ORANGE, linewidth=1, label="the aggregate")
    axes.locator_params("x", nbins=5)
    if squared.max() > 20 * objective and (least := min(objective, squared.min())) > 0:
        axes.set_xscale("log")
        plain_log_ticks(axes.xaxis, least, squared.max())
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    axes.set(xlabel="the member's own squared risk", ylabel="weight")
