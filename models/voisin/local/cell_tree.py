"""A partition into the boxes of a regression tree, pruned by cross-validation."""

from dataclasses import dataclass

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from voisin.columns.design import Design, as_float32, fit_design
from voisin.compiled.columns import NUMBER
from voisin.compiled.sums import add_rows
from voisin.compiled.trees import prune, sum_upwards
from voisin.data import splits
from voisin.data.predictor import Features
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.data.table import Table
from voisin.local.cells import Bounds, Cells
from voisin.local.trees import Trees
from voisin.local.tuning import TuningCurve, smoothest_best
from voisin.support.arrays import Floats
from voisin.support.progress import Progress
from voisin.support.tags import stored
from voisin.support.threads import each

# What a cell costs, in units of the targets' variance for one row.
_PRICES = np.append(0.0, np.geomspace(1e-3, 1e3, 61))
_GROWN_ROWS = 200_000  # the boxes come from this many rows at most; their means from all
_LEAF_SIZES = np.array([2, 5, 12, 30])  # the least rows in a cell; more, on large tables
_MOST_SUMS = 15_000_000  # leaves × classes


@stored("partition.boxes")
@dataclass(frozen=True, eq=False)
class Boxes(Cells):
    design: Design
    tree: Trees

    def keys(self, table: Table, rows: slice) -> Floats:
        matrix = as_float32(self.design.matrix(table.take(rows)))
        return self.tree.leaves(matrix)[:, None].astype(np.float64)

    def bounds(self, table: Table) -> Bounds:
        """A cell holds its upper bound, and not its lower one."""
        links, axes = self.tree.links, self.design.numbers.axes
        cut = [a for a in np.unique(links[:, 0]) if 0 <= a < len(axes) and axes[a].kind == NUMBER]
        matrix = as_float32(self.design.matrix(table))
        limits = {a: np.repeat([[-np.inf], [np.inf]], len(table), axis=1) for a in cut}
        rows, nodes = np.arange(len(table)), np.zeros(len(table), np.int64)
        while (is_inner := links[nodes, 0] >= 0).any():
            rows, nodes = rows[is_inner], nodes[is_inner]
            features, thresholds = links[nodes, 0], self.tree.thresholds[nodes]
            goes_right = (matrix[rows, features] > thresholds).astype(np.int64)
            for a in limits.keys() & set(features):
                own = features == a
                limits[a][1 - goes_right[own], rows[own]] = thresholds[own]
            nodes = links[nodes, 1 + goes_right]
        return {axes[a].column: own * axes[a].scale + axes[a].origin for a, own in limits.items()}

    def n_keys(self) -> float:
        return len(self.tree.links)


class _Grown:
    """Unpruned trees on one set of rows, one for each least size of a leaf."""

    def __init__(self, sample: Sample, features: Features, sizes: list[int]) -> None:
        self.sample = sample
        self.design, matrix = fit_design(sample, features, most_indicators=8, means_from=3)
        self.matrix = as_float32(matrix)
        self.trees = [self._grow(size) for size in sizes]

    def _scores(self, sample: Sample) -> Floats:
        return (sample.targets - self.sample.mean) / self.sample.spread

    def _grow(self, size: int) -> Trees:
        sample, target = self.sample, self.sample.target
        has_many = target.has_many_classes  # each would add to the cost of trying every threshold
        # Gini's impurity is the indicators' squared error. The classifier warns of so few rows.
        if has_many and len(sample) > 2 * target.width:
            kind, y = DecisionTreeClassifier, sample.y
        else:
            kind, y = DecisionTreeRegressor, self._scores(sample)[:, target.free_columns]
        splitter = "random" if has_many else "best"
        tree = kind(splitter=splitter, min_samples_leaf=size, random_state=sample.random_state)
        return Trees.from_sklearn([tree.fit(self.matrix, y, sample.weights)])

    def _node_sums(self, tree: Trees, matrix: Floats, sample: Sample) -> Floats:
        """For each node: its rows' weight, their summed squares, and their summed scores."""
        leaves, sums = tree.leaves(matrix), np.zeros((len(tree.links), 2 + sample.target.width))
        weights, spread = sample.row_weights / self.sample.row_weights.mean(), self.sample.spread
        if sample.target.classes:  # a row's score is 0 in every class but its own
            sums[:, :2] = np.outer(np.bincount(leaves, weights, len(sums)), [1.0, spread**-2])
            np.add.at(sums, (leaves, 2 + sample.y.astype(np.int64)), weights / spread)
        else:
            scores = self._scores(sample)
            add_rows(
                leaves,
                np.hstack([np.ones_like(scores), scores**2, scores]) * weights[:, None],
                sums,
            )
        sum_upwards(tree.links, sums)
        return sums

    def node_losses(self, tree: Trees, test: Sample) -> Floats:
        """The squared error of each node's mean, on the training rows and on the test rows."""
        own = self._node_sums(tree, self.matrix, self.sample)
        other = self._node_sums(tree, as_float32(self.design.matrix(test.table)), test)
        means = own[:, 2:] / np.maximum(own[:, :1], 1e-300)

        def losses(sums: Floats) -> Floats:
            return sums[:, 1] + (means * (means * sums[:, :1] - 2 * sums[:, 2:])).sum(axis=1)

        return np.column_stack([losses(own), losses(other)])

    def test_losses(self, test: Sample) -> Floats:
        """The summed loss on the test rows, by size of leaf and by price."""
        losses = []
        for tree in self.trees:
            nodes, cut = self.node_losses(tree, test), np.empty(len(tree.links), bool)
            losses.append([prune(tree.links, nodes, price, cut) for price in _PRICES])
        unit = (
            self.sample.spread**2 * self.sample.row_weights.mean() * self.sample.target.loss_factor
        )
        return np.maximum(losses, 0.0) * unit


def fit_boxes(
    sample: Sample, features: Features, progress: Progress
) -> tuple[Boxes, TuningCurve | None]:
    sample = sample.one_of_each()
    sample = sample.take(sample.some_rows(_GROWN_ROWS))
    sizes = (_LEAF_SIZES * max(1, len(sample) / 5000) ** 0.5).astype(int)
    sizes = np.unique(sizes.clip(min=len(sample) * sample.target.width // _MOST_SUMS)).tolist()
    # Two folds of a large table test as many rows as a risk needs.
    tests = splits.folds(sample, 5, "cells")[-2 if len(sample) > SCORED_ROWS else 0 :]
    *steps, last = progress.split([1] * (len(tests) + 1))

    def test_losses(i: int) -> Floats:
        grown = _Grown(sample.take(tests[i].train), features, sizes)
        losses = grown.test_losses(sample.take(tests[i].test))
        steps[i].finish()
        return losses

    size, price, curve = sizes[-1], _PRICES[-1], None
    if tests:
        tested = np.concatenate([test for _, test in tests])
        losses = np.sum(each(test_losses, range(len(tests))), axis=0)
        risks = losses / sample.row_weights[tested].sum()
        best = smoothest_best(risks.min(axis=1))
        size, price = sizes[best], _PRICES[smoothest_best(risks[best])]
        curve = TuningCurve.of("cell_price", _PRICES[1:], risks[best, 1:], len(tested))
    grown = _Grown(sample, features, [size])
    tree = grown.trees[0]
    cut = np.empty(len(tree.links), bool)
    prune(tree.links, grown.node_losses(tree, sample.take(np.arange(1))), price, cut)
    last.finish()
    return Boxes(grown.design, tree.cut(cut)), curve
