"""The training rows, and the members, behind a prediction."""

import numpy as np

from voisin.aggregation.combination import Combination
from voisin.aggregation.member import Single
from voisin.arrays import Floats, Ints
from voisin.local.base import LocalPredictor
from voisin.predictor import Fit, Neighborhood, Predictor
from voisin.risk import choose_classes
from voisin.sample import Sample
from voisin.settings import Label, Result
from voisin.table import Table


class Neighbor(Result):
    row: int
    """In the training table, from 0."""
    weight: float
    """A local line gives some rows a negative one."""
    distance: float
    """In scaled units. In an aggregate, by the local member that weighs this row most."""
    target: Label
    """The row's target."""


class MemberPrediction(Result):
    name: str
    """The member's name."""
    weight: float
    """Its weight in the aggregate."""
    prediction: Label
    """Its own prediction."""
    probabilities: list[float] | None
    """Its own class probabilities."""


class Explanation(Result):
    prediction: Label
    """The same as predict gives."""
    probabilities: list[float] | None
    """For a classification, in the order of the classes."""
    empty: bool
    """No training row is near. The fallback's weights are shown."""
    neighbors: list[Neighbor]
    """The heaviest first. In an aggregate, those of its local members."""
    other_weight: float
    """The weight of the rows that are not listed, and of members that average no rows."""
    other_contribution: float | None
    """For a regression, what that weight adds to the listed rows' weighted targets."""
    members: list[MemberPrediction] | None = None
    """For an aggregate, the members that have a weight."""


def local_members(predictor: Predictor) -> list[tuple[str, float, LocalPredictor]]:
    """The local averages within a predictor, with their names and weights."""
    if not isinstance(predictor, Combination):
        return [("", 1.0, predictor)] if isinstance(predictor, LocalPredictor) else []
    return [
        (predictor.fitted.members[part.positions[0]].name, part.weights[0], part.bank.predictor)
        for part in predictor.parts
        if isinstance(part.bank, Single) and isinstance(part.bank.predictor, LocalPredictor)
    ]


def explain(fit: Fit, table: Table, top: int, row_numbers: Ints | None) -> list[Explanation]:
    sample = fit.sample
    values, empty = fit.predictor.estimate(table)
    members = _member_predictions(fit.predictor, table, sample)
    explanations = []
    for i, shown in enumerate(_shown(values, sample)):
        near, total = _merged(fit.predictor, table.take(slice(i, i + 1)), top)
        targets = sample.y[near.rows]
        labels = [sample.classes[int(c)] for c in targets] if sample.classes else targets
        rows = near.rows if row_numbers is None else row_numbers[near.rows]
        explanations.append(
            Explanation(
                prediction=shown[0],
                probabilities=shown[1],
                empty=i in empty,
                neighbors=[
                    Neighbor(row=row, weight=weight, distance=distance, target=label)
                    for row, weight, distance, label in zip(rows, *near[1:], labels, strict=True)
                ],
                other_weight=total,
                other_contribution=None
                if sample.classes
                else values[i, 0] - near.weights @ targets,
                members=members and members[i],
            )
        )
    return explanations


def _shown(values: Floats, sample: Sample) -> list[tuple[Label, list[float] | None]]:
    if sample.classes is None:
        return [(value, None) for value in values[:, 0].tolist()]
    labels = [sample.classes[c] for c in choose_classes(values)]
    return list(zip(labels, values.tolist(), strict=True))


def _member_predictions(
    predictor: Predictor, table: Table, sample: Sample
) -> list[list[MemberPrediction]] | None:
    if not isinstance(predictor, Combination):
        return None
    by_row: list[list[MemberPrediction]] = [[] for _ in range(len(table))]
    for part in predictor.parts:
        for position, values in zip(part.positions, part.bank.evaluate(table)[0], strict=True):
            member = predictor.fitted.members[position]
            for listed, (label, probabilities) in zip(by_row, _shown(values, sample), strict=True):
                listed.append(
                    MemberPrediction(
                        name=member.name,
                        weight=member.weight,
                        prediction=label,
                        probabilities=probabilities,
                    )
                )
    return by_row


def _merged(predictor: Predictor, query: Table, top: int) -> tuple[Neighborhood, float]:
    """The heaviest rows over all the local members, and the weight that they leave."""
    parts = [Neighborhood(np.zeros(0, np.int64), np.zeros(0), np.zeros(0))]
    other = (
        sum(p.weights.sum() for p in predictor.parts) if isinstance(predictor, Combination) else 1.0
    )
    for _, weight, member in local_members(predictor):
        near = member.neighborhood_or_fallback(query)
        parts.append(near._replace(weights=near.weights * weight))
        other -= weight
    rows, weights, distances = map(np.concatenate, zip(*parts, strict=True))
    if len(parts) > 2:
        heaviest = np.argsort(-np.abs(weights))
        rows, first, copy_of = np.unique(rows[heaviest], return_index=True, return_inverse=True)
        weights, distances = np.bincount(copy_of, weights[heaviest]), distances[heaviest][first]
    sizes = np.abs(weights)
    (heavy,) = np.nonzero(sizes >= (np.partition(sizes, -top)[-top] if len(sizes) > top else 0))
    listed = heavy[np.lexsort((distances[heavy], -sizes[heavy]))[:top]]
    other += np.delete(weights, listed).sum()
    return Neighborhood(rows[listed], weights[listed], distances[listed]), float(other)
