"""A fitted aggregate: a weighted sum of members."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from voisin.aggregation.members.member import Bank
from voisin.aggregation.solvers import Solver
from voisin.data.predictor import Estimate, Features, Predictor
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import rows_numbered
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
    """No convex weights have an objective lower by more than this. Null for `span`."""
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


def chunk_rows(n_members: int) -> int:
    """The rows to evaluate at a time. A lone member sees to its own chunks and threads."""
    return 1 << 62 if n_members == 1 else max(16, _BANK_CELLS // n_members)


@stored("aggregate.predictor")
@dataclass(frozen=True, eq=False)
class AggregatePredictor(Predictor):
    parts: tuple[Part, ...]
    target: Target
    fitted: FittedAggregate

    def estimate(self, table: Table) -> Estimate:
        values, empty = np.zeros((len(table), self.target.width)), np.zeros(len(table), bool)
        for part in self.parts:
            estimate = part.estimate(table)
            values += estimate.values
            empty[estimate.empty] = True
        return Estimate(values.clip(*self.target.limits), empty.nonzero()[0])

    def inputs(self) -> Features:
        return tuple(sorted({j for part in self.parts for j in part.bank.inputs()}))

    def prepare(self) -> None:
        for part in self.parts:
            part.bank.prepare()

    def seconds_per_row(self) -> float:
        return sum(part.bank.seconds_per_row() + 1e-7 for part in self.parts)

    def summary(self) -> FittedAggregate:
        return self.fitted
