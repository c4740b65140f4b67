"""The training rows, and the members, behind a prediction."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from pydantic import Field

from voisin.aggregation.combination import AggregatePredictor
from voisin.aggregation.fit import Fit
from voisin.assessment.later import Forked
from voisin.assessment.local_parts import local_parts
from voisin.compiled.weights import merge_rows
from voisin.data.predictor import NO_ROWS, Predictor, RowWeights
from voisin.data.sample import Sample
from voisin.data.table import Table
from voisin.support.arrays import Floats, Ints
from voisin.support.settings import Label, Result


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
    """For a classification, in the order of the classes. A local line's are its rows' weights by
    class, clipped at 0 and normalised again."""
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
    base: float | None = Field(default=None, exclude_if=lambda base: base is None)
    """With `contributions`, the mean prediction for typical training rows. For classes, the
    probability of the positive one of two, or else of the predicted one."""
    contributions: dict[str, float] | None = Field(default=None, exclude_if=lambda own: own is None)
    """If asked for, each column's Shapley value. They add up to the prediction less `base`."""


def explain(fit: Fit, table: Table, top: int, row_numbers: Ints | None) -> list[Explanation]:
    if isinstance(fit.predictor, Forked):
        by_row: dict[int, Explanation] = {}
        for predictor, rows in fit.predictor.branches(table):
            found = explain(replace(fit, predictor=predictor), table.take(rows), top, row_numbers)
            by_row |= zip(rows.tolist(), found, strict=True)
        return [by_row[row] for row in range(len(table))]
    sample = fit.sample
    values, empty = fit.predictor.estimate(table)
    empty_rows, members = set(empty.tolist()), _member_predictions(fit.predictor, table, sample)
    shown, heaviest = _shown(values, sample), _heaviest_rows(fit, table, top)
    explanations = []
    for i, ((label, probabilities), near) in enumerate(zip(shown, heaviest, strict=True)):
        rest = None if sample.target.classes else values[i, 0] - near.weights @ sample.y[near.rows]
        explanations.append(
            Explanation(
                prediction=label,
                probabilities=probabilities,
                empty=i in empty_rows,
                neighbors=_neighbors(near, sample, row_numbers),
                other_weight=near.other_weight,
                other_contribution=rest,
                members=members and members[i],
            )
        )
    return explanations


def _neighbors(near: RowWeights, sample: Sample, row_numbers: Ints | None) -> list[Neighbor]:
    rows = near.rows if row_numbers is None else row_numbers[near.rows]
    targets = sample.y[near.rows].tolist()
    labels = [sample.target.classes[int(c)] for c in targets] if sample.target.classes else targets
    fields = zip(rows.tolist(), near.weights.tolist(), near.distances.tolist(), labels, strict=True)
    return [
        Neighbor(row=row, weight=weight, distance=distance, target=label)
        for row, weight, distance, label in fields
    ]


def _shown(values: Floats, sample: Sample) -> list[tuple[Label, list[float] | None]]:
    if sample.target.classes is None:
        return [(value, None) for value in values[:, 0].tolist()]
    labels = [sample.target.classes[c] for c in sample.target.choose(values)]
    return list(zip(labels, values.tolist(), strict=True))


def _member_predictions(
    predictor: Predictor, table: Table, sample: Sample
) -> list[list[MemberPrediction]] | None:
    if not isinstance(predictor, AggregatePredictor):
        return None
    by_row: list[list[MemberPrediction]] = [[] for _ in range(len(table))]
    seen, masses = predictor.view(table), _awake_weights(predictor, table)
    for part in predictor.parts:
        for position, values in zip(part.positions, part.bank.evaluate(seen)[0], strict=True):
            member, shown = (
                predictor.fitted.members[position],
                _shown(np.nan_to_num(values), sample),
            )
            for i in np.flatnonzero(~np.isnan(values[:, 0])).tolist():
                by_row[i].append(
                    MemberPrediction(
                        name=member.name,
                        weight=member.weight / masses[i],
                        prediction=shown[i][0],
                        probabilities=shown[i][1],
                    )
                )
    return by_row


def _awake_weights(predictor: Predictor, table: Table) -> Floats:
    """What each row's weights are divided by, since some of its members may be missing."""
    masses = predictor.awake_weights(table) if isinstance(predictor, AggregatePredictor) else None
    return np.ones(len(table)) if masses is None else masses + (masses == 0)


def _heaviest_rows(fit: Fit, table: Table, top: int) -> Iterator[RowWeights]:
    """For each query, the heaviest rows of all the local members."""
    predictor = fit.predictor
    local = local_parts(predictor)
    whole, masses = 1.0, _awake_weights(predictor, table)
    if isinstance(predictor, AggregatePredictor):
        whole = sum(part.weights.sum() for part in predictor.parts)
    # A row that is light in each of several members may still be heavy in their sum.
    needed = top if len(local) == 1 else 0
    streams = [
        (part.weight, part.predictor.row_weights_or_fallback(part.view(table), needed))
        for part in local
    ]
    for mass in masses.tolist():
        members = [(weight / mass, next(near)) for weight, near in streams]
        not_local = whole - sum(weight for weight, _ in members)
        rows, weights, distances, other = _merged(members, len(fit.sample))
        sizes = np.abs(weights)
        least = np.partition(sizes, -top)[-top] if len(sizes) > top else 0.0
        (heavy,) = (sizes >= least).nonzero()
        listed = heavy[np.lexsort((rows[heavy], distances[heavy], -sizes[heavy]))[:top]]
        shown = rows[listed], weights[listed], distances[listed]
        weights[listed] = 0.0
        yield RowWeights(*shown, float(not_local + other + weights.sum()))


def _merged(members: list[tuple[float, RowWeights]], n_rows: int) -> RowWeights:
    """Each row once, with its summed weight, at its distance for the member that weighs it most."""
    if not members:
        return RowWeights(NO_ROWS, np.zeros(0), np.zeros(0))
    if len(members) == 1:
        ((share, (rows, weights, distances, other)),) = members
        return RowWeights(rows, weights * share, distances, other * share)
    parts = [(near.rows, near.weights * share, near.distances) for share, near in members]
    rows, weights, distances = map(np.concatenate, zip(*parts, strict=True))
    size = merge_rows(rows, weights, distances, np.empty(n_rows, np.int64))
    return RowWeights(rows[:size], weights[:size], distances[:size])
