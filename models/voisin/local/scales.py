"""Learning a monotone transform and a scale for each feature, by gradient descent.

A number starts with two coordinates, its standard score and its rank. Descent gives each a
length, and the two are then merged into one curve.
"""

from dataclasses import replace

import numpy as np

from voisin.columns.maker import leading
from voisin.columns.metric import Axis, Metric, plain_metric
from voisin.compiled.columns import CATEGORY, MISSING, NUMBER
from voisin.compiled.kdtree import Queries, Tree
from voisin.compiled.lanes import aligned
from voisin.compiled.scales import add_gradient
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.index import to_blocks
from voisin.local.space import sight_tags
from voisin.support.arrays import Floats, Ints
from voisin.support.threads import each_slice

_ROWS = 100_000  # more tell nothing new about a few scales
_QUERIES, _REFERENCES = 256, 2000  # each step predicts these rows from those
_STEPS, _STEP_SIZE = 60, 0.16
_PENALTY = 4.0  # on the lengths, in units of one row's loss: useless features fade
_NEGLIGIBLE = 0.01  # a coordinate this much shorter than the longest is dropped
_KNOTS = 33


def learned_metric(sample: Sample, features: Features, effort: float = 1.0) -> Metric:
    """`effort` below 1 trades a little accuracy for time."""
    sample = sample.one_of_each()
    if len(sample) > _ROWS:
        sample = sample.take(sample.some_rows(_ROWS))
    table = sample.table
    plain = plain_metric(table, features, "standard")
    numbers = [axis for axis in plain.axes if axis.kind == NUMBER]
    loose = (axis for axis in numbers if not table.columns[axis.column].is_coordinate)
    ranks = {axis.column: _rank_axis(axis, table.values[:, axis.column]) for axis in loose}
    ranks = {j: axis for j, axis in ranks.items() if len(axis.knots) > 2}
    paired = [
        _stretched(a, 0.5**0.5) if a.column in ranks else a for a in [*ranks.values(), *numbers]
    ]
    missing = [
        Axis(j, MISSING) for j in table.numeric(features) if 0 < table.ranges[2, j] < len(table)
    ]
    axes = [*paired, *missing, *(axis for axis in plain.axes if axis.kind == CATEGORY)]
    if not axes:
        return replace(plain, scaling="learned")
    metric = Metric("learned", features, tuple(axes))
    n_features = len(leading(table, features, 4))
    start = np.full(len(metric.caps), min(1, 4 / n_features) ** 0.5)
    detailed, scores = start.copy(), unit_scores(sample, sample)
    for a, axis in enumerate(ranks.values()):
        detailed[a] = max(start[a], _finest_detail(table.values[:, axis.column], scores))
    lengths, loss = _descend(sample, metric, start, effort)
    if (detailed > start).any():
        # The detail may be one that other features explain better, so it has to earn its place.
        other_lengths, other_loss = _descend(sample, metric, detailed, effort)
        lengths = other_lengths if other_loss < 0.9 * loss else lengths
    lengths = lengths[-len(axes) :]
    axes = list(map(_stretched, axes, lengths))
    by_rank = {axis.column: axis for axis in axes[: len(ranks)]}
    longest = np.zeros(len(table.columns))
    np.maximum.at(longest, [axis.column for axis in axes], lengths)
    merged = [
        _merge(axis, by_rank[axis.column]) if axis.kind == NUMBER and axis.column in ranks else axis
        for axis in axes[len(ranks) :]
        if longest[axis.column] >= _NEGLIGIBLE * lengths.max()
    ]
    return Metric("learned", features, tuple(_levelled(axis, table) for axis in merged))


def unit_scores(rows: Sample, training: Sample) -> Floats:
    """Targets whose squared errors are a share of training's variance."""
    scores = (rows.targets - training.mean)[:, training.target.free_columns] / training.spread
    return scores / scores.shape[1] ** 0.5


def _levelled(axis: Axis, table: Table) -> Axis:
    """A time beyond training's counts as the last one. Otherwise the far future would be
    predicted from the last few rows alone, whatever their hour or their store."""
    if table.columns[axis.column].type != "datetime" or not len(axis.knots):
        return axis
    return replace(axis, knots=np.vstack([axis.knots[:-1], axis.knots[-1] * [1, 1, 0]]))


def _stretched(axis: Axis, length: float) -> Axis:
    return replace(axis, scale=axis.scale / length)


def _rank_axis(axis: Axis, values: Floats) -> Axis:
    """The number's rank, standardised, as a curve through some of its quantiles."""
    values = np.sort(values[~np.isnan(values)])
    cuts = np.unique(values[np.linspace(0, len(values) - 1, _KNOTS).round().astype(int)])
    is_apart = np.diff(cuts) > 1e-100 * axis.scale + 1e-290  # or a slope would overflow
    cuts = cuts[np.append(True, is_apart)]
    ranks = (values.searchsorted(cuts) + values.searchsorted(cuts, "right")) / 2
    ranks /= np.interp(values, cuts, ranks).std() or 1.0
    knots = np.column_stack([cuts, ranks, np.append(np.diff(ranks) / np.diff(cuts), 0.0)])
    return Axis(axis.column, NUMBER, axis.fill, knots=knots)


def _finest_detail(values: Floats, scores: Floats) -> float:
    """A length to start from if the target oscillates along this number, and 0 otherwise.

    From afar, oscillations average out and give descent no slope to follow.
    """
    n_rows = len(values)
    if n_rows < 64:
        return 0.0
    order = np.argsort(values, kind="stable")
    ordered, scores = values[order], scores[order]
    running = np.vstack([np.zeros(scores.shape[1]), scores.cumsum(axis=0)])

    def explained(n_bins: int) -> float:
        """The share of the variance that quantile bins explain, less a price for each bin."""
        cuts = ordered.searchsorted(ordered[np.arange(n_bins) * n_rows // n_bins])
        cuts = np.unique([*cuts, n_rows])
        between = (np.diff(running[cuts], axis=0) ** 2).sum(axis=1) / np.diff(cuts)
        return float((between.sum() - 3 * len(cuts)) / n_rows)

    shares = {2**power: explained(2**power) for power in range(2, 10) if 6 * 2**power <= n_rows}
    best = max(shares.values())
    if best < 0.08 + 2 * max(shares[4], 0):
        return 0.0
    return min(n_bins for n_bins, share in shares.items() if share >= 0.7 * best) / 2


def _merge(plain: Axis, ranked: Axis) -> Axis:
    """One curve along which small steps are as long as along the two coordinates together."""
    cuts = ranked.knots[:, 0]
    slopes = np.hypot(1 / plain.scale, ranked.knots[:, 2] / ranked.scale)
    images = np.append(0.0, np.cumsum(slopes[:-1] * np.diff(cuts)))
    return Axis(plain.column, NUMBER, plain.fill, knots=np.column_stack([cuts, images, slopes]))


class _Loss:
    """The Gaussian's leave-one-out loss, as a share of the targets' variance."""

    def __init__(self, sample: Sample, metric: Metric) -> None:
        self.points, self.caps = metric.queries(sample.table).points, metric.caps
        self.row_tags, self.query_tags = sight_tags(sample)
        scores = unit_scores(sample, sample)
        weights = (sample.row_weights / sample.row_weights.mean())[:, None]
        self.summands = np.hstack([weights, scores * weights])
        self.truth = np.hstack([weights, scores])

    def gradient(self, lengths: Floats, queries: Ints, references: Ints) -> tuple[Floats, float]:
        """For the logs of the lengths; and the loss itself."""
        points = to_blocks(self.points, references, 0.0)
        points *= lengths[:, None]
        tags = to_blocks(self.row_tags, references, np.inf)  # no query sees the padding
        caps, n_numbers = self.caps * lengths**2, int(np.isinf(self.caps).sum())
        tree = Tree(points, caps, n_numbers, aligned((0, 0)), queries[:0], tags)
        summands = to_blocks(self.summands, references, 0.0)

        def add(chunk: slice) -> Floats:
            rows, gradient = queries[chunk], np.zeros(len(lengths))
            batch = Queries(self.points[rows] * lengths, gradient, self.query_tags[rows])
            scratch = aligned((len(points) + len(lengths),))
            loss = add_gradient(tree, summands, batch, self.truth[rows], scratch, gradient)
            return np.append(gradient, loss)

        size = _QUERIES // 4 if points.size > 20_000 else _QUERIES
        totals = np.sum(each_slice(add, len(queries), size), axis=0) / len(queries)
        return totals[:-1], float(totals[-1])


def _ties(table: Table, metric: Metric) -> Ints:
    """Equal for the coordinates of one vector, which keep one length between them."""
    ties, firsts = np.arange(len(metric.caps)), dict[int | None, int]()
    for a, axis in enumerate(metric.axes, len(ties) - len(metric.axes)):
        if table.columns[axis.column].is_coordinate:
            ties[a] = firsts.setdefault(table.columns[axis.column].source, a)
    return ties


def _descend(sample: Sample, metric: Metric, start: Floats, effort: float) -> tuple[Floats, float]:
    """The lengths and their loss, by Adam on their logs. More steps would overfit a small table."""
    loss, random, n_rows = _Loss(sample, metric), sample.random("scales"), len(sample)
    n_references = min(n_rows, int(_REFERENCES * effort * max(1, n_rows / 25_000)))
    n_queries, n_steps = min(n_rows, int(_QUERIES * effort)), int(_STEPS * effort**0.5)
    logs, ties = np.log(start), _ties(sample.table, metric)
    momentum, energy, losses, path = np.zeros_like(logs), np.zeros_like(logs), [], []
    for step in range(1, n_steps + 1):
        queries = random.choice(n_rows, n_queries, replace=False)
        references = random.choice(n_rows, n_references, replace=False, shuffle=False)
        gradient, value = loss.gradient(np.exp(logs), queries, references)
        gradient[:] = np.bincount(ties, gradient)[ties]
        losses.append(value)
        gradient += _PENALTY * np.mean(losses[-20:]) / min(n_rows, _REFERENCES) * np.exp(logs)
        momentum += (gradient - momentum) * 0.1
        energy += (gradient**2 - energy) / step
        # Sharing some of the normaliser keeps a feature of little pull from wandering.
        size = np.sqrt(energy + 0.3 * energy.mean()) + 1e-8
        logs = logs - _STEP_SIZE * _STEPS / n_steps * momentum / (1 - 0.9**step) / size
        path.append(logs)
    return np.exp(np.mean(path[-n_steps // 3 :], axis=0)), float(np.mean(losses[-n_steps // 3 :]))
