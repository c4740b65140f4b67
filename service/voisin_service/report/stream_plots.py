"""A stream over time. Times are gathered into a few hundred spans, each drawn as its mean."""

from collections.abc import Callable
from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from voisin.streams.summary import Scored
from voisin.support.arrays import Floats
from voisin_service.report.canvas import BLUE, GREY, WIDE, label, legend, plain_ticks, plot
from voisin_service.report.scales import Scale
from voisin_service.schemas.streams import Stream

MOST_SPANS = 300
LAST_ROWS = 120
COLORS = (BLUE, "#d9730d", "#2f9e6e", "#a04fb5", "#c9a400", "#2aa8c4", "#c2415b")
INK, PALE = "#1c2530", "#c9ced6"


class _Spans:
    def __init__(self, scored: Scored, name: str) -> None:
        times = scored.steps.times
        firsts = np.flatnonzero(np.diff(times, prepend=-np.inf))
        self._starts = firsts[:: -(-len(firsts) // MOST_SPANS)]
        self.counts = np.diff(self._starts, append=len(times))
        self.scale = Scale.over(scored.times[self._starts].alias(name), 2000)
        self.places = self.scale.place(scored.times[self._starts])

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts)

    def running(self, values: Floats, n_spans: int | None = None) -> Floats:
        """The mean so far, or over the last spans, of the values that are not NaN."""
        window = np.ones(n_spans or len(self.counts))
        total, count = (
            np.convolve(self.sums(each), window)[: len(self.counts)]
            for each in (np.nan_to_num(values), 1.0 - np.isnan(values))
        )
        return total / np.where(count > 0, count, np.nan)


def plots(
    stream: Stream, scored: Scored, measure: str, shown: Callable[[Any], Any]
) -> dict[str, Markup]:
    spans = _Spans(scored, stream.time)
    weights = spans.sums(scored.steps.weights) / spans.counts[:, None]
    # The best member is always named, and then the heaviest.
    ranks = scored.member_losses.mean(axis=1).argsort().argsort()
    named = np.lexsort((-weights.sum(axis=0), ranks > 0))[: len(COLORS)].tolist()
    own = np.where(scored.is_awake.T, scored.member_losses, np.nan)
    members = [shown(spans.running(losses)) for losses in own]
    ours, mean = (shown(spans.running(scored.losses(v))) for v in (scored.made, scored.mean))
    drawn = {
        "loss": _running_loss(spans, scored.names, named, members, ours, mean, measure),
        "coverage": _coverage(spans, scored.is_covered, stream.coverage),
    }
    if len(scored.names) > 1:
        drawn["weights"] = _weights(spans, scored.names, named, weights)
    if not scored.has_classes and (np.diff(scored.steps.times[-LAST_ROWS:]) > 0).all():
        drawn["latest"] = _latest(scored, stream)
    return drawn


@plot(width=WIDE)
def _weights(axes: Axes, spans: _Spans, names: list[str], named: list[int], shares: Floats) -> None:
    layers, titles = [*shares[:, named].T], [names[j] for j in named]
    if n_others := len(names) - len(named):
        layers.append(1 - np.sum(layers, axis=0))
        titles.append(f"{n_others} more")
    areas = axes.stackplot(spans.places, layers, colors=[*COLORS[: len(named)], PALE], linewidth=0)
    axes.set(ylim=(0, 1), ylabel="Weight")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.margins(x=0)
    spans.scale.mark(axes, axes.xaxis)
    legend(axes, areas, titles)


@plot(width=WIDE, height=3.8)
def _running_loss(
    axes: Axes,
    spans: _Spans,
    names: list[str],
    named: list[int],
    members: list[Floats],
    ours: Floats,
    mean: Floats,
    measure: str,
) -> None:
    for j in sorted(set(range(len(names))) - set(named)):
        axes.plot(spans.places, members[j], color=PALE, linewidth=0.6)
    lines = axes.plot(spans.places, ours, color=INK, linewidth=2.2, zorder=4)
    titles = ["The stream"]
    if len(names) > 1:
        lines += axes.plot(spans.places, mean, "--", color=GREY, linewidth=1.8, zorder=3)
        titles += ["Mean of the members", *(names[j] for j in named)]
        for j, color in zip(named, COLORS, strict=False):
            lines += axes.plot(spans.places, members[j], color=color, linewidth=1.1)
    # The first means are wild, and a poor member would flatten all the others.
    settled = np.array([ours, mean, *(members[j] for j in named)])[:, len(ours) // 10 :]
    if (top := min(np.nanmax(settled), 3 * settled[0].max())) > 0:
        axes.set_ylim(0, 1.1 * top)
    axes.set_ylabel(measure)
    plain_ticks(axes.yaxis)
    spans.scale.mark(axes, axes.xaxis)
    legend(axes, lines, titles)


@plot(width=WIDE, height=2.6)
def _coverage(axes: Axes, spans: _Spans, is_covered: Floats, wanted: float) -> None:
    recent = spans.running(is_covered, max(int(np.ceil(50 / spans.counts.mean())), 1))
    lines = axes.plot(spans.places, recent, color=BLUE, linewidth=1.1)
    lines += axes.plot(spans.places, spans.running(is_covered), color=INK, linewidth=2)
    lines.append(axes.axhline(wanted, color=GREY, linestyle="--"))
    axes.set(ylim=(max(wanted - 0.4, 0), 1.01), ylabel="Coverage")
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    spans.scale.mark(axes, axes.xaxis)
    legend(axes, lines, ["Lately", "So far", "Asked for"])


@plot(width=WIDE)
def _latest(axes: Axes, scored: Scored, stream: Stream) -> None:
    times, last = scored.times.tail(LAST_ROWS).alias(stream.time), slice(-LAST_ROWS, None)
    scale = Scale.over(times, 2000)
    places, (lower, upper) = scale.place(times), scored.steps.bounds[last].T
    band = axes.fill_between(places, lower, upper, color=BLUE, alpha=0.15, linewidth=0)
    (line,) = axes.plot(places, scored.made[last, 0], color=BLUE)
    (dots,) = axes.plot(places, scored.steps.truths[last, 0], "o", color=INK, markersize=2.5)
    axes.set_ylabel(label(stream.target))
    plain_ticks(axes.yaxis)
    scale.mark(axes, axes.xaxis)
    legend(axes, [dots, line, band], ["Truth", "Prediction", "Interval"])
