"""The mean of the training rows that share a cell with the query."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from pydantic import model_validator

from voisin.columns.metric import Scaling, plain_metric
from voisin.data.buckets import Buckets
from voisin.data.predictor import Estimate, Features, RowWeights
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.local.base import (
    LocalLearner,
    LocalPredictor,
    OnEmpty,
    averages,
    check_names,
    fallback,
)
from voisin.local.cell_totals import CellTotals
from voisin.local.cell_tree import fit_boxes
from voisin.local.cells import Cells, Edges, Grid, choose_count, choose_width, quantile_edges
from voisin.local.space import Space
from voisin.local.tuning import TuningCurve
from voisin.support.arrays import Ints
from voisin.support.errors import Refusal
from voisin.support.lazy import lazy
from voisin.support.progress import Progress
from voisin.support.settings import Auto, Count, Number, Positive, Result
from voisin.support.tags import stored

Shape = Literal["grid", "tree", "quantile"]


@stored("partition")
class Partition(LocalLearner):
    """The mean of the training rows in the same cell."""

    kind: Literal["partition"] = "partition"
    cells: Shape | None = None
    """`tree` (the boxes of a pruned tree), unless `cell_width` or `edges` asks for a `grid`, or
    `n_cells` for `quantile` cells, which hold equal counts along each number."""
    cell_width: Positive | dict[str, Positive] | Auto | None = None
    """The width h of the grid's cells [jh, (j+1)h): a number, a map that names every numeric
    feature, or `auto` for the one of least leave-one-out risk."""
    edges: dict[str, list[Number]] | None = None
    """Rising edges by feature name, with an unbounded cell at each end. A numeric feature that
    is not named is not cut."""
    n_cells: Count | Auto | None = None
    """The quantile cells along each number, or `auto` for the count of least leave-one-out risk.
    Equal values share a cell, which can leave fewer."""
    on_empty: OnEmpty = "mean"

    @model_validator(mode="after")
    def _one_kind_of_cell(self) -> Self:
        has_width = self.cell_width not in (None, "auto")
        if self.edges is not None and has_width:
            raise Refusal("give either cell_width or edges, not both")
        is_other = self.cells in ("grid", "tree") or (self.edges, self.cell_width) != (None, None)
        if self._is_by_quantile() and is_other:
            raise Refusal('n_cells goes with cells="quantile", and with no cell_width or edges')
        if self._is_by_quantile() and self.scaling == "learned":
            raise Refusal("quantile cells are the same at any scale; leave out scaling")
        if self.cells == "tree" and (self.edges is not None or has_width):
            raise Refusal('cell_width and edges describe a grid; leave out cells="tree"')
        if self.edges is not None and self.scaling == "learned":
            raise Refusal('edges cannot be given in learned units; use scaling="none"')
        for name, edges in (self.edges or {}).items():
            if (np.diff(edges) <= 0).any():
                raise Refusal(f"the edges of {name!r} must rise strictly")
        return self

    def check(self, sample: Sample, features: Features) -> None:
        if isinstance(self.cell_width, dict):
            check_names("cell_width", self.cell_width, sample.table, features)
        check_names("edges", self.edges or {}, sample.table, features, every=False)

    def _is_by_quantile(self) -> bool:
        return self.cells == "quantile" or self.n_cells is not None

    def _has_units(self) -> bool:
        is_placed = self.edges is not None or self._is_by_quantile()
        return is_placed or self.cell_width not in (None, "auto")

    def keeps_sign(self) -> bool:
        return super().keeps_sign() or (self._is_by_quantile() and self.n_cells in (None, "auto"))

    def fit_as_given(
        self, sample: Sample, features: Features, progress: Progress
    ) -> "PartitionPredictor":
        if self._is_by_quantile():
            predictor = self._fit_quantiles(sample, features)
        elif self.cells == "tree" or not (self.cells or self.cell_width or self.edges is not None):
            return self._fit_tree(sample, features, progress)
        else:
            predictor = self._fit_grid(sample, features)
        progress.finish()
        return predictor

    def _fit_tree(
        self, sample: Sample, features: Features, progress: Progress
    ) -> "PartitionPredictor":
        # A tree is the same at any scale, so this metric serves only to report distances.
        space = Space(plain_metric(sample.table, features, self._scaling(sample, features)), sample)
        cells, curve = fit_boxes(sample, features, progress)
        return PartitionPredictor(space, cells, "tree", None, None, self.on_empty, curve)

    def _fit_quantiles(self, sample: Sample, features: Features) -> "PartitionPredictor":
        metric, count, curve = plain_metric(sample.table, features, "none"), self.n_cells, None
        if not isinstance(count, int):
            count, curve = choose_count(metric, sample, fallback(sample, self.on_empty))
        edges = quantile_edges(metric, sample.table)(count)
        cells, space = Edges.of(metric, sample.table, edges), Space(metric, sample)
        return PartitionPredictor(
            space, cells, "quantile", None, edges, self.on_empty, curve, count
        )

    def _fit_grid(self, sample: Sample, features: Features) -> "PartitionPredictor":
        width = "auto" if self.cell_width is None else self.cell_width
        curve = None
        cells: Cells
        space = self._space(sample, features)
        if self.edges is not None:
            cells = Edges.of(space.metric, sample.table, self.edges)
        elif isinstance(width, dict):
            cells = Grid(space.metric.widened(sample.table, width), 1.0, sample.table)
        else:
            if width == "auto":
                width, curve = choose_width(space.metric, sample, fallback(sample, self.on_empty))
            cells = Grid(space.metric, width, sample.table)
        chosen = None if self.edges is not None or width == "auto" else width
        return PartitionPredictor(space, cells, "grid", chosen, self.edges, self.on_empty, curve)


class FittedPartition(Result):
    kind: Literal["partition"] = "partition"
    cells: Shape
    """The kind of cell in effect."""
    cell_width: float | dict[str, float] | None
    """In the data's units when `scaling` is `none`."""
    edges: dict[str, list[float]] | None
    """As given, or at the quantiles."""
    n_cells: int
    """The number of cells that hold a training row."""
    n_cells_per_number: int | None = None
    """For quantile cells, the setting `n_cells`, as given or chosen."""
    scaling: Scaling
    """The scaling in effect. A tree's cells are the same at any scale."""
    on_empty: OnEmpty


@stored("partition.predictor")
@dataclass(frozen=True, eq=False)
class PartitionPredictor(LocalPredictor):
    space: Space
    cells: Cells
    shape: Shape
    cell_width: float | dict[str, float] | None
    edges: dict[str, list[float]] | None
    on_empty: OnEmpty
    curve: TuningCurve | None
    n_cells_per_number: int | None = None

    @lazy
    def _totals(self) -> CellTotals:
        return CellTotals(self.cells, self.space.sample)

    @lazy
    def _buckets(self) -> Buckets:
        return Buckets(self.cell_numbers(), len(self._totals.sums))

    def estimate(self, table: Table) -> Estimate:
        sums = self._totals.sums.take(self._totals.find(table), axis=0)
        return averages(sums, self.space.sample, self.on_empty)

    def cell_numbers(self) -> Ints:
        """Equal for the training rows of one cell."""
        return self._totals.find(self.space.sample.table)

    def row_weights(self, table: Table, top: int = 0) -> Iterator[RowWeights]:
        for i, cell in enumerate(self._totals.find(table)[:, None]):
            yield self._evenly(self._buckets.rows(cell)[0], table.take(slice(i, i + 1)))

    def prepare(self) -> None:
        self._totals  # noqa: B018

    def seconds_per_row(self) -> float:
        return 1e-7 * (2 + len(self.inputs()) + np.log2(self._totals.n_occupied))

    def summary(self) -> FittedPartition:
        return FittedPartition(
            cells=self.shape,
            cell_width=self.cell_width,
            edges=self.edges,
            n_cells=self._totals.n_occupied,
            n_cells_per_number=self.n_cells_per_number,
            scaling=self.metric.scaling,
            on_empty=self.on_empty,
        )
