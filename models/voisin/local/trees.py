"""Fitted decision trees as plain arrays, which need nothing of scikit-learn's to predict."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from voisin.compiled.trees import find_leaves, sum_leaves
from voisin.support.arrays import Array, Bools, Floats, Ints
from voisin.support.tags import stored


@stored("trees")
@dataclass(frozen=True, eq=False)
class Trees:
    """See `compiled.trees` for the layout."""

    links: Array
    thresholds: Floats
    roots: Ints
    n_inputs: int

    def __post_init__(self) -> None:
        # Compiled code follows these links unchecked.
        n_nodes, inner = len(self.links), np.flatnonzero(self.links[:, 0] >= 0)
        children = self.links[inner, 1:]
        if not (
            self.links.shape == (n_nodes, 3)
            and self.links.dtype == np.int32
            and self.thresholds.shape == (n_nodes,)
            and (self.links[:, 0] < self.n_inputs).all()
            and ((inner[:, None] < children) & (children < n_nodes)).all()
            and ((self.roots >= 0) & (self.roots < n_nodes)).all()
        ):
            raise ValueError("A tree's links are broken.")

    @classmethod
    def join(cls, trees: Sequence[Sequence[Array]], n_inputs: int) -> "Trees":
        """From each tree's features, left children (−1 at a leaf), right ones and thresholds."""
        sizes = [len(tree[0]) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        feature, left, right, thresholds = map(np.concatenate, zip(*trees, strict=True))
        offsets = np.repeat(roots, sizes)
        links = np.column_stack([feature, left + offsets, right + offsets]).astype(np.int32)
        links[left < 0] = -1
        return cls(links, thresholds.astype(np.float64), roots, n_inputs)

    @classmethod
    def from_sklearn(cls, estimators: Sequence[Any]) -> "Trees":
        trees = [estimator.tree_ for estimator in estimators]
        arrays = [(t.feature, t.children_left, t.children_right, t.threshold) for t in trees]
        return cls.join(arrays, estimators[0].n_features_in_)

    def leaves(self, rows: Floats) -> Ints:
        """Each row's leaf in the first tree."""
        leaves = np.empty(len(rows), np.int64)
        find_leaves(self.links, self.thresholds, self._checked(rows), leaves)
        return leaves

    def sum(self, rows: Floats, values: Floats, width: int) -> Floats:
        """For each row, the sum over the trees of its leaves' values."""
        if len(values) != len(self.links) or values.shape[1] not in (1, width):
            raise ValueError("The values do not fit the trees.")
        out = np.zeros((len(rows), width))
        sum_leaves(self.links, self.thresholds, values, self.roots, self._checked(rows), out)
        return out

    def cut(self, leaves: Bools) -> "Trees":
        """The first tree, ending at these nodes."""
        kept, level = [], np.zeros(1, np.int64)
        while len(level):
            kept.append(level)
            level = self.links[level[~leaves[level]], 1:].ravel()
        nodes = np.sort(np.concatenate(kept))
        links = self.links[nodes]
        links[:, 1:] = np.searchsorted(nodes, links[:, 1:])
        links[leaves[nodes]] = -1
        return Trees(links, self.thresholds[nodes], self.roots[:1], self.n_inputs)

    def _checked(self, rows: Floats) -> Floats:
        if rows.shape[1] != self.n_inputs:
            raise ValueError("The rows do not fit the trees.")
        return np.ascontiguousarray(rows)
