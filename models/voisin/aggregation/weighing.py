"""From the members' cross-fitted predictions to their weights, and what is reported of them."""

import numpy as np

from voisin.aggregation import solvers
from voisin.aggregation.combination import FittedAggregate, FittedMember
from voisin.aggregation.crossing import MemberMatrix


def weigh(
    predictions: MemberMatrix, solver: solvers.Solver, n_draws: int | None, evenly: bool
) -> FittedAggregate:
    """Uses the predictions up. With `evenly`, all the members get the same weight."""
    n_members, n_rows = len(predictions.values), len(predictions.rows)
    n_draws, largest = n_draws or solvers.default_draws(n_rows, n_members), predictions.largest()
    if solver == "span" and not evenly:
        (weights, objective), gap = solvers.span(*predictions.weighted()), None
        residuals = predictions.into_residuals()
    else:
        residuals, weights = predictions.into_residuals(), np.full(n_members, 1 / n_members)
        if not evenly:
            random = predictions.sample.random("draws")
            weights = solvers.convex_weights(solver, residuals, n_draws, random)
        solution = residuals.certify(weights)
        objective, gap = solution.objective, solution.duality_gap
    members = zip(predictions.names, weights, residuals.as_risk(residuals.norms**2), strict=True)
    return FittedAggregate(
        solver=solver,
        n_draws=n_draws if solver in solvers.DRAWING_SOLVERS else None,
        members=[FittedMember(name=name, weight=w, squared=risk) for name, w, risk in members],
        objective=objective,
        duality_gap=gap,
        rate=solvers.rate(n_rows, n_members),
        max_abs_value=largest,
    )
