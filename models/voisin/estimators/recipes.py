"""A whole validated fit on a data frame, as the service runs it."""

from collections.abc import Mapping
from typing import Any

from voisin.data.encoding import require_columns
from voisin.data.roles import Roles
from voisin.estimators.base import Estimator
from voisin.estimators.methods import estimator_of
from voisin.fitting.plan import Plan, make_plan
from voisin.fitting.recipe import Recipe
from voisin.reading.frames import Frame, TypedFrame, as_frame
from voisin.support.errors import Refusal


def plan(
    recipe: Recipe,
    frame: Any,
    *,
    models: Mapping[str, Estimator] | None = None,
    validation_frame: Any = None,
) -> Plan[Estimator]:
    """Check a recipe against a data frame, or raise `Refusal`.

    `models` holds the estimators that the dictionary names, and `validation_frame` the rows of a
    validation of kind `dataset`.
    """
    columns = TypedFrame(_columns(frame))
    require_columns(columns, [recipe.target])
    y = columns.target(recipe.target, recipe.task)
    roles = Roles.of(columns, y, recipe.sample_weight, recipe.groups, recipe.time)
    for role in ("sample_weight", "groups", "time"):
        if getattr(recipe, role) == recipe.target:
            raise Refusal(f"The target {recipe.target!r} cannot also be `{role}`.")
    others = _columns(validation_frame) if recipe.validation.kind == "dataset" else None
    return make_plan(recipe, columns, roles, estimator_of, models, others)


def _columns(frame: Any) -> Frame:
    columns = as_frame(frame)
    if columns is None:
        raise Refusal(f"Expected a data frame, got {type(frame).__name__}.")
    return columns
