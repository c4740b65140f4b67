"""The local averages within a predictor, whose weights can be shown and measured."""

from typing import NamedTuple

from voisin.aggregation.combination import AggregatePredictor
from voisin.aggregation.members.member import Single
from voisin.columns.derivation import Derivation, DerivedPredictor
from voisin.data.predictor import Predictor
from voisin.data.table import Table
from voisin.local.base import LocalPredictor


class LocalPart(NamedTuple):
    predictor: LocalPredictor
    derivation: Derivation | None = None
    name: str = ""
    weight: float = 1.0

    def view(self, table: Table) -> Table:
        """The user's rows as this part sees them."""
        return self.derivation.apply(table) if self.derivation else table


def as_local(predictor: Predictor) -> LocalPart | None:
    if isinstance(predictor, DerivedPredictor) and isinstance(predictor.predictor, LocalPredictor):
        return LocalPart(predictor.predictor, predictor.derivation)
    return LocalPart(predictor) if isinstance(predictor, LocalPredictor) else None


def local_parts(predictor: Predictor) -> list[LocalPart]:
    """The predictor itself, or an aggregate's local members."""
    if not isinstance(predictor, AggregatePredictor):
        return [local] if (local := as_local(predictor)) else []
    return [
        local._replace(
            name=predictor.fitted.members[part.positions[0]].name, weight=part.weights[0]
        )
        for part in predictor.parts
        if isinstance(part.bank, Single) and (local := as_local(part.bank.predictor))
    ]
