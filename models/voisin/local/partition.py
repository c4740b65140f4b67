"""The mean of the training rows that share a cell with the query."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from voisin.arrays import Floats, Ints
from voisin.distinct import Distinct
from voisin.lazy import lazy
from voisin.local.base import (
    LocalLearner,
    LocalPredictor,
    OnEmpty,
    averages,
    check_names,
    fallback,
)
from voisin.local.cell_tree import fit_boxes
from voisin.local.cells import Cells, Edges, Grid, choose_width
from voisin.local.metric import Scaling, plain_metric
from voisin.local.space import Space
from voisin.local.tuning import TuningCurve
from voisin.predictor import Estimate, Features, Neighborhood
from voisin.progress import Progress
from voisin.sample import Sample
from voisin.settings import Auto, Number, Positive, Result
from voisin.table import Table
from voisin.threads import N_THREADS, each, each_slice, slices

_CHUNK = 1 << 14  # rows whose keys stay in a core's cache


class Partition(LocalLearner):
    """The mean of the training rows in the same cell."""

    kind: Literal["partition"] = "partition"
    cells: Literal["grid", "tree"] | None = None
    """`tree` (the boxes of a pruned tree) unless `cell_width` or `edges` is given."""
    cell_width: Positive | dict[str, Positive] | Auto | None = None
    """The width h of the grid's cells [jh, (j+1)h): a number, a map that names every numeric
    feature, or `auto` for the one of least leave-one-out risk."""
    edges: dict[str, list[Number]] | None = None
    """Rising edges by feature name, with an unbounded cell at each end. A numeric feature that
    is not named is not cut."""
    on_empty: OnEmpty = "mean"

    @model_validator(mode="after")
    def _one_kind_of_cell(self) -> Self:
        if self.edges is not None and self.cell_width not in (None, "auto"):
            raise ValueError("give either cell_width or edges, not both")
        if self.cells == "tree" and (
            self.edges is not None or self.cell_width not in (None, "auto")
        ):
            raise ValueError('cell_width and edges describe a grid; leave out cells="tree"')
        if self.edges is not None and self.scaling == "learned":
            raise ValueError('edges cannot be given in learned units; use scaling="none"')
        for name, edges in (self.edges or {}).items():
            if (np.diff(edges) <= 0).any():
                raise ValueError(f"the edges of {name!r} must rise strictly")
        return self

    def check(self, sample: Sample, features: Features) -> None:
        if isinstance(self.cell_width, dict):
            check_names("cell_width", self.cell_width, sample.table, features)
        check_names("edges", self.edges or {}, sample.table, features, every=False)

    def fit(self, sample: Sample, features: Features, progress: Progress) -> "CellAverage":
        width = "auto" if self.cell_width is None else self.cell_width
        curve = None
        cells: Cells
        if self.cells == "tree" or (self.cells, self.cell_width, self.edges) == (None, None, None):
            # A tree is the same at any scale, so this metric serves only to report distances.
            scaling: Scaling = "none" if self.scaling == "none" else "standard"
            space = Space(plain_metric(sample.table, features, scaling), sample)
            cells, curve = fit_boxes(sample, features, progress)
            return CellAverage(space, cells, "tree", None, None, self.on_empty, curve)
        space = self._space(sample, features, self.edges is not None or width != "auto")
        if self.edges is not None:
            cells = Edges.of(space.metric, sample.table, self.edges)
        elif isinstance(width, dict):
            cells = Grid(space.metric.widened(sample.table, width), 1.0, sample.table)
        else:
            if width == "auto":
                width, curve = choose_width(space.metric, sample, fallback(sample, self.on_empty))
            cells = Grid(space.metric, width, sample.table)
        progress.finish()
        chosen = None if self.edges is not None or width == "auto" else width
        return CellAverage(space, cells, "grid", chosen, self.edges, self.on_empty, curve)


class FittedPartition(Result):
    kind: Literal["partition"] = "partition"
    cells: Literal["grid", "tree"]
    """The kind of cell in effect."""
    cell_width: float | dict[str, float] | None
    """In the data's units when `scaling` is `none`."""
    edges: dict[str, list[float]] | None
    """As given."""
    n_cells: int
    """The number of cells that hold a training row."""
    scaling: Scaling
    """The scaling in effect. A tree's cells are the same at any scale."""
    on_empty: OnEmpty


@dataclass(frozen=True, eq=False)
class CellAverage(LocalPredictor):
    space: Space
    cells: Cells
    shape: Literal["grid", "tree"]
    cell_width: float | dict[str, float] | None
    edges: dict[str, list[float]] | None
    on_empty: OnEmpty
    curve: TuningCurve | None

    @lazy
    def _occupied(self) -> tuple[Distinct | None, Floats]:
        """The numbering of the cells, and their sums, with a last row of zeros for all others.

        Keys that are few enough are their own numbers.
        """
        sample, n_keys = self.space.sample, self.cells.n_keys()
        chunks = slices(len(sample), _CHUNK)

        def add_up(chunks: list[slice]) -> Floats:
            sums = np.zeros((int(n_keys) + 1, 1 + sample.n_targets))
            for rows in chunks:
                sample.add_to(sums, self._numbers(sample.table, rows, None), rows)
            return sums

        def group(rows: slice) -> tuple[Floats, Floats]:
            cells = Distinct(self.cells.keys(sample.table, rows))
            return cells.keys, sample.sums(cells.ids, len(cells), rows)

        if n_keys * sample.n_targets <= min(len(sample), 1 << 20):
            shares = [chunks[i::N_THREADS] for i in range(min(N_THREADS, len(chunks)))]
            return None, np.sum(each(add_up, shares), axis=0)
        keys, sums = map(
            np.concatenate, zip(*each_slice(group, len(sample), 8 * _CHUNK), strict=True)
        )
        cells = Distinct(keys)
        return cells, np.vstack([cells.sum(sums), np.zeros(sums.shape[1])])

    @lazy
    def _n_cells(self) -> int:
        return int(np.count_nonzero(self._occupied[1][:, 0]))

    @lazy
    def _cell_of_row(self) -> Ints:
        return self._find(self.space.sample.table)

    def _numbers(self, table: Table, rows: slice, numbering: Distinct | None) -> Ints:
        keys = self.cells.keys(table, rows)
        return keys[:, 0].astype(np.int64) if numbering is None else numbering.find(keys)

    def _find(self, table: Table) -> Ints:
        find = partial(self._numbers, table, numbering=self._occupied[0])
        return np.concatenate(each_slice(find, len(table), _CHUNK))

    def estimate(self, table: Table) -> Estimate:
        sums = self._occupied[1].take(self._find(table), axis=0)
        return averages(sums, self.space.sample, self.on_empty)

    def neighborhood(self, query: Table) -> Neighborhood:
        rows = np.flatnonzero(self._cell_of_row == self._find(query)[0])
        return self._normalised(rows, np.ones(len(rows)), query)

    def seconds_per_row(self) -> float:
        return 1e-7 * (2 + len(self.inputs()) + np.log2(self._n_cells))

    def summary(self) -> FittedPartition:
        return FittedPartition(
            cells=self.shape,
            cell_width=self.cell_width,
            edges=self.edges,
            n_cells=self._n_cells,
            scaling=self.metric.scaling,
            on_empty=self.on_empty,
        )
