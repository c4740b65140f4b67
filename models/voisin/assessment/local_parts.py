"""The local averages within a predictor, whose weights can be shown and measured."""

from typing import NamedTuple

from voisin.aggregation.bagging import Bag
from voisin.aggregation.combination import AggregatePredictor
from voisin.aggregation.members.member import Single
from voisin.assessment.later import Forked
from voisin.columns.derivation import Derivation, DerivedPredictor
from voisin.data.predictor import Predictor
from voisin.data.table import Table
from voisin.local.base import LocalPredictor


class LocalPart(NamedTuple):
    predictor: LocalPredictor
    derivation: Derivation | None = None
    name: str = ""
    """In an aggregate, its member's."""
    weight: float = 1.0

    def view(self, table: Table) -> Table:
        """The user's rows as this part sees them."""
        return self.derivation.apply(table) if self.derivation else table


def as_local(predictor: Predictor) -> LocalPart | None:
    """The predictor as one local average, if it is no aggregate."""
    return next((part for part in local_parts(predictor) if not part.name), None)


def local_parts(predictor: Predictor) -> list[LocalPart]:
    """Of a model that is fitted twice, those for the rows within training's time."""
    match predictor:
        case LocalPredictor():
            return [LocalPart(predictor)]
        case Forked(within=within):
            return local_parts(within)
        case DerivedPredictor(derivation=derivation, predictor=inner):
            return [part._replace(derivation=derivation) for part in local_parts(inner)]
        case Bag(predictors=fits):
            return [p._replace(weight=1 / len(fits)) for fit in fits for p in local_parts(fit)]
        case AggregatePredictor(parts=parts, fitted=fitted, derivation=derivation):
            return [
                LocalPart(
                    local.predictor,
                    local.derivation or derivation,
                    fitted.members[part.positions[0]].name,
                    local.weight * part.weights[0],
                )
                for part in parts
                if isinstance(part.bank, Single)
                for local in local_parts(part.bank.predictor)
            ]
    return []
