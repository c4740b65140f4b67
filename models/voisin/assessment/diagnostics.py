"""What a fit chose and why, and the conditions under which local averaging is consistent."""

import math
from collections.abc import Sequence

import numpy as np

from voisin.assessment.importance import Importance
from voisin.assessment.local_parts import LocalPart, as_local, local_parts
from voisin.compiled.columns import NUMBER
from voisin.data.predictor import Predictor
from voisin.data.table import Table
from voisin.local.base import LocalPredictor
from voisin.local.partition import PartitionPredictor
from voisin.local.tuning import TuningCurve
from voisin.support.arrays import Floats
from voisin.support.settings import Result
from voisin.support.tags import stored


@stored("consistency")
class Consistency(Result):
    """Stone's conditions and the partition theorems' quantities, as means over held-out rows."""

    n: int
    """The rows whose weights were measured."""
    sum_squared_weights: float | None
    """It should fall to 0 as the table grows."""
    effective_neighbors: float | None
    """Its inverse."""
    mean_distance: float | None
    """To the neighbours, by their weights, in scaled units. It should fall to 0."""
    non_empty_share: float
    """The sum of the weights before any fallback. It should rise to 1."""
    cell_diameter: float | None = None
    """In scaled units: a grid's own, or else that of the box around the cell's rows."""
    rows_per_cell: float | None = None
    """The training rows in a query's cell. It should grow without bound."""
    n_h_d: float | None = None
    """For a grid, the number of rows times a cell's volume. It should grow without bound."""


class FeatureScale(Result):
    name: str
    """The feature's name."""
    scale: float | None
    """The change in a number that adds 1 to a distance (on average, if it is transformed)."""
    transformed: bool
    """Whether a monotone curve evens out the number's values."""
    share: float
    """Its share of the mean squared distance between two training rows."""


class MemberDiagnostics(Result):
    name: str
    """The member's name."""
    tuning_curve: TuningCurve | None
    """Null when nothing was tuned."""
    feature_scales: list[FeatureScale]
    """How much each feature counts in a distance."""


class Diagnostics(Result):
    importance: list[Importance] | None = None
    """How much the whole model relies on each column, the most first. Null with no validation."""
    tuning_curve: TuningCurve | None = None
    """Null when nothing was tuned."""
    feature_scales: list[FeatureScale] | None = None
    """How much each feature counts in a distance."""
    consistency: Consistency | None = None
    """Null for an aggregate, and with no validation."""
    members: list[MemberDiagnostics] | None = None
    """For an aggregate, those of its local members that have a weight."""


def diagnose(
    predictor: Predictor, measured: Consistency | None, importance: list[Importance] | None
) -> Diagnostics:
    if local := as_local(predictor):
        return Diagnostics(
            importance=importance,
            tuning_curve=local.predictor.curve,
            feature_scales=_feature_scales(local),
            consistency=measured,
        )
    members = [
        MemberDiagnostics(
            name=part.name, tuning_curve=part.predictor.curve, feature_scales=_feature_scales(part)
        )
        for part in {part.name: part for part in local_parts(predictor)}.values()
    ]
    return Diagnostics(importance=importance, members=members)


def _feature_scales(part: LocalPart) -> list[FeatureScale]:
    metric, sample = part.predictor.metric, part.predictor.space.sample
    table = sample.table.take(
        sample.some_rows(min(5000, 2_000_000 // len(sample.table.columns) + 50))
    )
    squares = metric.shares(table, sample.random("pairs").permutation(len(table)))
    sources = [
        j if column.source is None else column.source for j, column in enumerate(table.columns)
    ]
    shares = np.bincount(sources, squares) / (squares.sum() or 1.0)
    numbers = {axis.column: axis for axis in metric.axes if axis.kind == NUMBER}
    return [
        FeatureScale(
            name=table.columns[j].name,
            scale=numbers[j].mean_scale() if j in numbers else None,
            transformed=j in numbers and len(numbers[j].knots) > 0,
            share=shares[j],
        )
        for j in dict.fromkeys(sources[j] for j in metric.features)
    ]


def measure_weights(predictor: LocalPredictor, table: Table) -> Floats:
    """For each row: its weights' sum of squares, mean distance, count and cell diameter."""
    measures = np.full((len(table), 4), np.nan)
    for i, (rows, weights, distances, _) in enumerate(predictor.row_weights(table)):
        measures[i, 2] = len(rows)
        if len(rows):
            sizes = np.abs(weights).clip(max=1e100)
            measures[i, :2] = sizes @ sizes, np.average(distances, weights=sizes)
        if len(rows) and isinstance(predictor, PartitionPredictor):
            points = predictor.metric.queries(predictor.space.sample.table.take(rows)).points
            sides = np.minimum(np.ptp(points, axis=0) ** 2, predictor.metric.caps)
            measures[i, 3] = np.sqrt(sides.sum()) * predictor.metric.unit
    return measures


def consistency(
    final: LocalPredictor, measures: Sequence[Floats], non_empty_share: float
) -> Consistency:
    columns = np.concatenate(measures).T
    squares, distance, count, diameter = (
        None if np.isnan(column).all() else float(np.nanmean(column)) for column in columns
    )
    volume = None
    if isinstance(final, PartitionPredictor) and final.cell_width is not None:
        width = final.cell_width
        n_numbers = sum(axis.kind == NUMBER for axis in final.metric.axes)
        widths = list(width.values()) if isinstance(width, dict) else [width] * n_numbers
        diameter = math.hypot(*widths)
        volume = math.exp(min(math.log(len(final.space.sample)) + sum(map(math.log, widths)), 700))
    return Consistency(
        n=columns.shape[1],
        sum_squared_weights=squares,
        effective_neighbors=1 / squares if squares else None,
        mean_distance=distance,
        non_empty_share=non_empty_share,
        cell_diameter=diameter,
        rows_per_cell=count if isinstance(final, PartitionPredictor) else None,
        n_h_d=volume,
    )
