"""What the page keeps folded away: how the method was tuned, and what theory says of it."""

from collections.abc import Iterator

from markupsafe import Markup

from voisin import Estimator
from voisin_service.figures import number, percent
from voisin_service.report import plots
from voisin_service.report.measures import Unit

MOST_CURVES = 4
MOSTLY_REACHED = 0.95


def tunings(estimator: Estimator, unit: Unit) -> list[tuple[str, Markup]]:
    """The tuning curve of the model, or those of its heaviest local members, by name."""
    diagnostics, fitted = estimator.diagnostics_, estimator.fitted_
    curves = [("", diagnostics.tuning_curve)]
    if fitted.kind == "aggregate":
        weights = {member.name: abs(member.weight) for member in fitted.members}
        local = sorted(diagnostics.members or (), key=lambda member: -weights.get(member.name, 0))
        curves = [(member.name, member.tuning_curve) for member in local]
    tuned = [(name, curve) for name, curve in curves if curve][:MOST_CURVES]
    return [(name, plots.tuning_curve(c.parameter, c.values, c.squared, unit)) for name, c in tuned]


def remarks(estimator: Estimator) -> list[str]:
    return [*_neighborhoods(estimator), *_aggregation(estimator)]


def _neighborhoods(estimator: Estimator) -> Iterator[str]:
    measured = estimator.diagnostics_.consistency
    if measured is None:
        return
    if (neighbors := measured.effective_neighbors) is not None:
        yield (
            f"The weights of a held-out prediction were as even as those of {number(neighbors)} "
            "equal rows; for noise to average out, this should grow with the table. It is not a "
            "setting: each fit of the validation tuned its own, and rows can weigh unequally."
        )
    if measured.mean_distance is not None:
        yield (
            f"Those rows lie {number(measured.mean_distance)} away on average, in scaled units. "
            "For the bias to fade, this should shrink as the table grows."
        )
    if (share := measured.non_empty_share) < 1:
        advice = " Wider cells, a wider bandwidth or fewer features would reach more."
        yield (
            f"{percent(1 - share)} of the held-out rows had no training row near them, and got the "
            f"fallback answer.{advice if share < MOSTLY_REACHED else ''}"
        )
    if measured.rows_per_cell is not None and measured.cell_diameter is not None:
        yield (
            f"A new row's cell holds {number(measured.rows_per_cell)} training rows on average, "
            f"and is {number(measured.cell_diameter)} across."
        )
    if measured.n_h_d is not None:
        yield f"The rows times a cell's volume make {number(measured.n_h_d)}, which should grow."


def _aggregation(estimator: Estimator) -> Iterator[str]:
    fitted = estimator.fitted_
    if fitted.kind != "aggregate" or fitted.duality_gap is None:
        return
    yield (
        f"On the rows that chose them, the weights have a squared risk of "
        f"{number(fitted.objective)}. The most that other convex weights could gain there is "
        f"{fitted.duality_gap:.2g}."
    )
    yield (
        "Theory puts the cost of learning convex weights at c₀·b²·ψ or less, with "
        f"b = {number(fitted.max_abs_value)} and ψ = {number(fitted.rate)} here. Since c₀ is not "
        "known, this is no guarantee."
    )
