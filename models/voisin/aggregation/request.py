"""An aggregate as it is asked for, and how that becomes a dictionary ready to fit."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self, cast

from pydantic import Field, model_validator

from voisin.aggregation.members.given import Columns
from voisin.aggregation.members.kinds import AnyMember
from voisin.aggregation.members.member import Member
from voisin.aggregation.members.stored import Pinned, StoredModel
from voisin.aggregation.solvers import DRAWING_SOLVERS, Solver
from voisin.support.errors import Refusal
from voisin.support.settings import NotBoolean, Settings


class Aggregate(Settings):
    """The convex combination of a dictionary's members that has the least squared risk."""

    kind: Literal["aggregate"] = "aggregate"
    dictionary: list[AnyMember] | None = Field(None, min_length=1, max_length=100_000)
    """The members. The default is a built-in dictionary, sized to the table."""
    solver: Solver = "erm"
    """`erm`: the exact minimum on the simplex. `maurey`: an average of random draws from those
    weights. `greedy`: the same without chance. `select`: the best member. `span`: least squares
    with any weights, for regression."""
    n_draws: Annotated[int, Field(ge=1, le=100_000), NotBoolean] | None = None
    """For `maurey` and `greedy`. The default is about the square root of the number of rows."""

    @model_validator(mode="after")
    def _draws_are_used(self) -> Self:
        if self.n_draws is not None and self.solver not in DRAWING_SOLVERS:
            raise Refusal('n_draws is for the solvers "maurey" and "greedy"')
        return self


def spell_out(
    dictionary: Sequence[Member], forecasts: list[str], models: Mapping[str, Any]
) -> list[Member]:
    """Expand `columns`, by default into the `forecasts`, and look up stored models."""
    members: list[Member] = []
    for member in dictionary:
        if isinstance(member, Columns):
            members += member.expand(forecasts)
        else:
            members.append(_pin(member, models) if isinstance(member, StoredModel) else member)
    for name, uses in Counter(member.name for member in members if member.name).items():
        if uses > 1:
            raise Refusal(f"{uses} members are named {name!r}; give each its own name.")
    if not members:
        raise Refusal("The dictionary has no member; give `columns` some names.")
    return members


def _pin(member: StoredModel, models: Mapping[str, Any]) -> Pinned:
    label, estimator = "model", cast(Any, member.model)
    if isinstance(member.model, str):
        label, estimator = member.model, models.get(member.model)
    if not hasattr(estimator, "model_"):
        raise Refusal(
            f"The member {member.model!r} is not a fitted Voisin estimator. Pass one, wrapped in"
            " scikit-learn's FrozenEstimator if the aggregate will be cloned."
        )
    if member.features is not None:
        raise Refusal("A stored model keeps its own features; leave out `features`.")
    return Pinned(name=member.name, label=label, source=estimator.model_.fit)
