"""A forest that finds, for any row, the held-out rows whose errors are like its own.

Each tree holds half of the rows, so every row can be placed by trees that have not seen it.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from sklearn.tree import ExtraTreeRegressor

from voisin.compiled.quantiles import Forest
from voisin.data.predictor import NO_ROWS, Features
from voisin.data.sample import Sample
from voisin.local.trees import Trees
from voisin.support.arrays import Array, Bools, Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.tags import stored
from voisin.support.threads import each

_TREES, _LEAF, _GROWN_ROWS, _TRIED_INPUTS = 40, 8, 2500, 24
_LEAST_SPLIT = (0, 40, 100, 300)  # rows in a node; the best for unseen rows is kept
_KNOTS = np.array([0.04, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.96])
_FEWEST_ROWS, _FEWEST_DRAWS = 60, 4
_DRAWS_PER_LEVEL = 15  # with fewer, a level's spread gives away its own rows' scores

_NO_LINKS = np.zeros((0, 3), np.int32)
NO_FOREST = Forest(
    NO_ROWS,
    np.zeros(1, np.int64),
    np.zeros(0),
    _NO_LINKS,
    np.zeros(0),
    NO_ROWS,
    np.zeros((0, 2), np.int32),
    np.zeros(0, np.int32),
)


@stored("residuals.forest")
@dataclass(frozen=True, eq=False)
class ScoreForest:
    """See `compiled.quantiles.Forest` for the fields."""

    columns: Ints
    starts: Ints
    lookups: Floats
    trees: Trees
    spans: Array
    members: Array

    def __post_init__(self) -> None:
        # Compiled code follows these unchecked.
        if not (
            self.starts.shape == (self.trees.n_inputs,) == (len(self.columns) + 1,)
            and (np.diff([0, *self.starts, len(self.lookups)]) >= 0).all()
            and self.spans.shape == (len(self.trees.links), 2)
            and 0 <= self.spans.min() <= self.spans.max() <= len(self.members)
            and min(self.members.min(), self.columns.min(initial=0)) >= 0
        ):
            raise ValueError("The forest's leaves do not fit its rows.")

    @lazy
    def packed(self) -> Forest:
        trees = self.trees.links, self.trees.thresholds, self.trees.roots
        return Forest(self.columns, self.starts, self.lookups, *trees, self.spans, self.members)

    def portions(self, weights: Floats) -> Floats:
        """For each leaf, the factor that makes its rows' weights one tree's share of the whole."""
        (leaves,) = np.nonzero(self.spans[:, 1] > self.spans[:, 0])
        portions = np.zeros(len(self.spans))
        masses = np.add.reduceat(weights[self.members], self.spans[leaves, 0])
        portions[leaves] = 1 / (masses * len(self.trees.roots))
        return portions


class Grown(NamedTuple):
    forest: ScoreForest
    places: Floats
    """For each row, the weight that the trees which lack it give to lower scores."""


def grow(
    rows: Sample, inputs: Features, predictions: Floats, scores: Floats, draws: Ints
) -> Grown | None:
    """None where no forest beats one distribution for all. The rows are in order of score.

    Rows of one draw, such as a group, stay on one side of each half.
    """
    if len(rows) < _FEWEST_ROWS or draws.max() + 1 < _FEWEST_DRAWS:
        return None
    below, weights = _indicators(scores), rows.row_weights
    lookups = [_level_spreads(rows, j, draws) for j in inputs]
    columns = [
        own[values.astype(np.int64)] if len(own) else values
        for own, values in zip(lookups, rows.table.values.T[list(inputs)], strict=True)
    ]
    halves = _Halves(rows, [*columns, predictions], below, draws)
    cuts = [halves.cut(least) for least in _LEAST_SPLIT]
    losses = [weights @ ((halves.unseen_means(c, below) - below) ** 2).sum(axis=1) for c in cuts]
    if min(losses) >= weights @ ((below - weights @ below / weights.sum()) ** 2).sum(axis=1):
        return None
    leaves = cuts[int(np.argmin(losses))]
    starts = np.cumsum([0, *map(len, lookups)])
    fields = np.array(inputs, np.int64), starts, np.concatenate([np.zeros(0), *lookups])
    return Grown(ScoreForest(*fields, *halves.filled(leaves)), halves.unseen_places(leaves))


def _indicators(scores: Floats) -> Floats:
    """Whether each score is within some quantiles, in units that give the tails an equal say."""
    below = scores[:, None] <= scores[(_KNOTS * len(scores)).astype(np.int64)]
    return below / np.maximum(below.std(axis=0), 0.1)


def common_levels(rows: Sample, j: int, draws: Ints) -> Ints:
    """Each row's code in a category. All the rare levels have the one after the last."""
    size = len(rows.table.columns[j].levels) + 1
    codes = rows.table.values[:, j].astype(np.int64) % size
    counts = np.bincount(np.unique(draws * size + codes) % size, minlength=size)
    return np.where(counts[codes] >= _DRAWS_PER_LEVEL, codes, size - 1)


def _level_spreads(rows: Sample, j: int, draws: Ints) -> Floats:
    """For a category, how far from the middle rank each level's rows lie, and then any other's."""
    if rows.table.columns[j].type != "category":
        return np.zeros(0)
    codes, size = common_levels(rows, j, draws), len(rows.table.columns[j].levels) + 1
    gaps, counts = (
        np.abs(np.arange(len(rows)) / len(rows) - 0.5) - 0.25,
        np.bincount(codes, None, size),
    )
    spreads = np.bincount(codes, gaps, size) / (counts + 1)
    return np.where(counts > 0, spreads, spreads[-1])


class _Halves:
    """Trees on random halves of the rows. They split ranks, so that no unit or outlier matters."""

    def __init__(self, rows: Sample, columns: list[Floats], below: Floats, draws: Ints) -> None:
        random, self._weights = rows.random("forest"), rows.row_weights
        sides = np.array([random.permutation(draws.max() + 1) % 2 for _ in range(_TREES // 2)])
        self._is_held: Bools = np.vstack([sides == 0, sides == 1])[:, draws]
        # A missing number goes left at every split, as the least value does.
        columns = [np.nan_to_num(values, nan=-np.inf) for values in columns]
        self._ordered = [np.sort(values) for values in columns]
        ranks = [o.searchsorted(values) for o, values in zip(self._ordered, columns, strict=True)]
        matrix, seeds = (
            np.column_stack(ranks).astype(np.float32),
            random.integers(2**31, size=_TREES),
        )

        def grow_tree(t: int) -> Any:
            own = np.random.default_rng(seeds[t]).permutation(np.flatnonzero(self._is_held[t]))
            own, n_tried = own[:_GROWN_ROWS], min(len(columns), _TRIED_INPUTS)
            tree = ExtraTreeRegressor(
                min_samples_leaf=_LEAF, max_features=n_tried, random_state=int(seeds[t])
            )
            return tree.fit(matrix[own], below[own], check_input=False)

        grown = each(grow_tree, range(_TREES))
        self._trees = Trees.from_sklearn(grown)
        self._sizes = np.concatenate([tree.tree_.n_node_samples for tree in grown])
        self._leaves = np.array([t.tree_.apply(matrix) for t in grown]) + self._trees.roots[:, None]

    def cut(self, least: int) -> Ints:
        """Each row's leaf in each tree, if no node of fewer rows is split."""
        links, tops = self._trees.links, np.arange(len(self._sizes))
        (small,) = np.nonzero((links[:, 0] >= 0) & (self._sizes < least))
        tops[links[small, 1:]] = small[:, None]
        while (tops != tops[tops]).any():
            tops = tops[tops]
        return tops[self._leaves]

    def unseen_means(self, leaves: Ints, values: Floats) -> Floats:
        """For each row, the mean of its leaves' values over the trees that lack it."""
        held, lacking = (self._incidence(leaves, side) for side in (self._is_held, ~self._is_held))
        sums = held @ (np.column_stack([np.ones(len(values)), values]) * self._weights[:, None])
        means: Floats = lacking.T @ (sums[:, 1:] / np.maximum(sums[:, :1], 1e-300))
        return means / (_TREES // 2)

    def _incidence(self, leaves: Ints, is_counted: Bools) -> csr_array:
        """A row for each node, with its rows in order."""
        places = leaves[is_counted], np.nonzero(is_counted)[1]
        return csr_array((np.ones(len(places[0])), places), (len(self._sizes), leaves.shape[1]))

    def unseen_places(self, leaves: Ints) -> Floats:
        held, n_rows = self._incidence(leaves, self._is_held), leaves.shape[1]
        nodes = np.arange(len(self._sizes)).repeat(np.diff(held.indptr))
        weights = self._weights[held.indices]
        running = np.append(0.0, np.cumsum(weights / np.bincount(nodes, weights)[nodes]))
        own, rows = leaves[~self._is_held], np.nonzero(~self._is_held)[1]
        stops = (nodes * n_rows + held.indices).searchsorted(own * n_rows + rows)
        return np.bincount(rows, running[stops] - running[held.indptr[own]]) / (_TREES // 2)

    def filled(self, leaves: Ints) -> tuple[Trees, Array, Array]:
        """The trees that end at these leaves, on values and not ranks; and the leaves' rows."""
        trees, held = self._trees, self._incidence(leaves, self._is_held)
        links, thresholds = trees.links.copy(), np.zeros(len(trees.links))
        links[np.diff(held.indptr) > 0] = -1
        for a, ordered in enumerate(self._ordered):
            own = links[:, 0] == a
            thresholds[own] = ordered[trees.thresholds[own].astype(np.int64)]
        spans = np.column_stack([held.indptr[:-1], held.indptr[1:]]).astype(np.int32)
        cut = Trees(links, thresholds, trees.roots, trees.n_inputs)
        return cut, spans, held.indices.astype(np.int32)
