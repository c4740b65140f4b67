"""From the members' cross-fitted predictions to their weights, and what is reported of them."""

import numpy as np

from voisin.aggregation import solvers
from voisin.aggregation.combination import FittedAggregate, FittedMember
from voisin.aggregation.crossing import MemberMatrix
from voisin.aggregation.simplex import Residuals
from voisin.aggregation.sleepers import Sleepers, with_stand_ins
from voisin.support.arrays import Floats, one_hot


def weigh(
    predictions: MemberMatrix, solver: solvers.Solver, n_draws: int | None, evenly: bool
) -> FittedAggregate:
    """Uses the predictions up. With `evenly`, all the members get the same weight."""
    n_members, n_rows = len(predictions.values), len(predictions.rows)
    n_draws, largest = n_draws or solvers.default_draws(n_rows, n_members), predictions.largest()

    def solve(residuals: Residuals) -> Floats:
        if evenly:
            return np.full(n_members, 1 / n_members)
        random = predictions.sample.random("draws")
        return solvers.convex_weights(solver, residuals, n_draws, random)

    gap = None
    if predictions.has_missing():
        sleepers, risks = _sleepers(predictions)
        weights = sleepers.minimum()
        if solver == "select":
            weights = with_stand_ins(one_hot(n_members, int(risks.argmin())))
        elif solver != "erm" or evenly:
            weights = with_stand_ins(solve(sleepers.linearised(weights)))
        objective = sleepers.risk(weights)
    else:
        spanned = solvers.span(*predictions.weighted()) if solver == "span" and not evenly else None
        residuals = predictions.into_residuals()
        weights, objective = spanned or (solve(residuals), 0.0)
        if spanned is None:
            solution = residuals.certify(weights)
            objective, gap = solution.objective, solution.duality_gap
        risks = residuals.as_risk(residuals.norms**2)
    members = zip(predictions.names, weights, risks, strict=True)
    return FittedAggregate(
        solver=solver,
        n_draws=n_draws if solver in solvers.DRAWING_SOLVERS else None,
        members=[FittedMember(name=name, weight=w, squared=risk) for name, w, risk in members],
        objective=objective,
        duality_gap=gap,
        rate=solvers.rate(n_rows, n_members),
        max_abs_value=largest,
    )


def _sleepers(matrix: MemberMatrix) -> tuple[Sleepers, Floats]:
    """Also each member's risk on the rows that it has, or else a constant's."""
    errors, fallback = (
        (values - matrix.targets) * matrix.roots
        for values in (matrix.values, matrix.sample.mean[matrix.columns])
    )
    sleepers = Sleepers(errors, fallback, matrix.n_losses)
    shares = (sleepers.is_awake * matrix.roots**2).mean(axis=(1, 2))
    sums = np.where(shares > 0, (sleepers.errors**2).sum(axis=(1, 2)), (fallback**2).sum())
    return sleepers, sums / np.where(shares > 0, shares, 1.0) / matrix.n_losses
