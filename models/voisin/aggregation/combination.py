"""A fitted aggregate: a weighted sum of members."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from voisin.aggregation.members.given import ColumnValues
from voisin.aggregation.members.member import Bank, Single
from voisin.aggregation.solvers import Solver
from voisin.columns.derivation import Derivation
from voisin.data.predictor import Estimate, Features, Predictor
from voisin.data.table import Table, Use
from voisin.data.target import Target
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import rows_numbered
from voisin.support.lazy import lazy
from voisin.support.settings import Result
from voisin.support.tags import stored
from voisin.support.threads import each_slice

_BANK_CELLS = 1 << 20  # predictions of a family that one thread holds at a time


@stored("aggregate.fitted_member")
class FittedMember(Result):
    name: str
    """As given, or else its kind or column."""
    weight: float
    """A member of weight 0 is not stored."""
    squared: float
    """Its own risk on the rows that chose the weights, cross-fitted if it learns."""


@stored("aggregate.fitted")
class FittedAggregate(Result):
    kind: Literal["aggregate"] = "aggregate"
    solver: Solver
    """What chose the weights."""
    n_draws: int | None
    """For `maurey` and `greedy`."""
    members: list[FittedMember]
    """In dictionary order."""
    objective: float
    """The risk of the weights on the rows that chose them, so not a held-out risk."""
    duality_gap: float | None
    """No convex weights have an objective lower by more than this. Null for `span`, and
    where a member has missing values, since the risk is then not convex."""
    rate: float
    """ψ: theory bounds the excess risk over the best convex combination by c₀·b²·ψ, for a
    constant c₀ that is not known."""
    max_abs_value: float
    """b: the largest absolute value of a target or of a member's prediction."""


@stored("aggregate.part")
@dataclass(frozen=True, eq=False)
class Part:
    """The members of one bank that have a weight, and their positions in the dictionary."""

    bank: Bank
    positions: Ints
    weights: Floats

    def estimate(self, table: Table) -> Estimate:
        def weigh(rows: slice) -> Estimate:
            with rows_numbered(range(rows.start, rows.stop)):
                values, empty = self.bank.evaluate(table.take(rows))
            return Estimate(np.einsum("m,mrt->rt", self.weights, values), empty + rows.start)

        chunks = each_slice(weigh, len(table), chunk_rows(len(self.weights)))
        if len(chunks) == 1:
            return chunks[0]
        return Estimate(*map(np.concatenate, zip(*chunks, strict=True)))


def refuse_missing(table: Table, columns: Features) -> None:
    for row, at in np.argwhere(np.isnan(table.values[:, list(columns)]))[:1].tolist():
        rule = "a member's prediction cannot be missing, since these weights cannot be scaled up"
        raise table.cell_error(row, columns[at], rule)


def chunk_rows(n_members: int) -> int:
    """The rows to evaluate at a time. A lone member sees to its own chunks and threads."""
    return 1 << 62 if n_members == 1 else max(16, _BANK_CELLS // n_members)


@stored("aggregate.predictor")
@dataclass(frozen=True, eq=False)
class AggregatePredictor(Predictor):
    parts: tuple[Part, ...]
    target: Target
    fitted: FittedAggregate
    derivation: Derivation | None = None
    """That of all the members, for the built-in dictionary."""
    fallback: Floats | None = None
    """The prediction for a row in which every member is missing. With none, no member may be."""

    def view(self, table: Table) -> Table:
        """The user's rows as the members see them."""
        return self.derivation.apply(table) if self.derivation else table

    def estimate(self, table: Table) -> Estimate:
        values, empty = np.zeros((len(table), self.target.width)), np.zeros(len(table), bool)
        seen, mass = self.view(table), self.awake_weights(table)
        for part in self.parts:
            estimate = part.estimate(seen)
            values += estimate.values if mass is None else np.nan_to_num(estimate.values)
            empty[estimate.empty] = True
        if mass is not None:
            values /= (mass + (mass == 0))[:, None]
            values[mass == 0], empty[mass == 0] = self.fallback, True
        return Estimate(values.clip(*self.target.limits), empty.nonzero()[0])

    def awake_weights(self, table: Table) -> Floats | None:
        """For each row, the weight of the members that it has; None if no row lacks any."""
        given = [j for columns in self._given for j in columns]
        if not given or not table.has_missing or not table.ranges[2, given].any():
            return None
        if self.fallback is None:
            refuse_missing(table, tuple(given))
        is_awake = [~np.isnan(table.values[:, columns]).any(axis=1) for columns in self._given]
        return np.array([part.weights.sum() for part in self.parts]) @ is_awake

    @lazy
    def _given(self) -> list[list[int]]:
        """For each part, the columns that hold its predictions."""
        found = (getattr(part.bank, "predictor", None) for part in self.parts)
        return [list(own.columns) if isinstance(own, ColumnValues) else [] for own in found]

    @lazy
    def _features(self) -> Features:
        return tuple(sorted({j for part in self.parts for j in part.bank.inputs()}))

    def inputs(self) -> Features:
        return self.derivation.inputs(self._features) if self.derivation else self._features

    def uses(self) -> set[tuple[int, Use]]:
        if self.derivation:
            return self.derivation.uses(self._features)
        singles = (part.bank for part in self.parts if isinstance(part.bank, Single))
        return {use for single in singles for use in single.predictor.uses()}

    def prepare(self) -> None:
        for part in self.parts:
            part.bank.prepare()

    def seconds_per_row(self) -> float:
        deriving = self.derivation.seconds_per_row() if self.derivation else 0.0
        return deriving + sum(part.bank.seconds_per_row() + 1e-7 for part in self.parts)

    def summary(self) -> FittedAggregate:
        return self.fitted
