"""What a model's numbers mean, in plain words."""

from collections.abc import Iterator

from voisin import Estimator, RiskReport
from voisin_service.figures import counted, number, percent

FEW_NEIGHBORS = 3
MOSTLY_REACHED = 0.95
SURE_GAIN = 2  # standard errors


def verdict(risk: RiskReport) -> str:
    """The one sentence to read first."""
    model, constant = risk.held_out, risk.baseline
    if model is None or constant is None:
        return (
            "This model was not validated, so nothing here says how well it predicts new rows. "
            "Its risk on its own training rows is too low a guess."
        )
    if model.zero_one is not None and constant.zero_one is not None:
        result = (
            f"gets {percent(model.zero_one)} wrong, where always answering the commonest class "
            f"gets {percent(constant.zero_one)} wrong"
        )
    else:
        result = (
            f"is typically off by {number(model.squared**0.5)} (RMSE), where always answering the "
            f"mean is off by {number(constant.squared**0.5)}"
        )
    return f"On {counted(model.n, 'row')} that it had not seen, the model {result}."


def findings(estimator: Estimator, risk: RiskReport) -> list[str]:
    notes = [warning.detail for warning in estimator.description_.warnings]
    return [*_risks(risk), *_neighborhoods(estimator), *_aggregation(estimator), *notes]


def _risks(risk: RiskReport) -> Iterator[str]:
    model, constant, best = risk.held_out, risk.baseline, risk.best_member
    if model is None or constant is None:
        return
    noise = model.squared_se or 0.0
    if model.squared >= constant.squared:
        yield "The model does no better than a constant: it finds nothing in these features."
    else:
        gain = constant.squared - model.squared
        doubt = ", which could be chance" if gain < SURE_GAIN * noise else ""
        yield f"Its squared risk is {percent(gain / constant.squared)} below a constant's{doubt}."
    if risk.empirical and risk.empirical.squared < model.squared / 2:
        yield (
            "Its risk on its own training rows is less than half the held-out one. That is usual "
            "when a row is among its own neighbours; trust the held-out figure."
        )
    if best is not None and best.squared > 0:
        change = model.squared / best.squared - 1
        side = "below" if change <= 0 else "above"
        yield f"Held out, the aggregate's risk is {percent(abs(change))} {side} its best member's."


def _neighborhoods(estimator: Estimator) -> Iterator[str]:
    measured = estimator.diagnostics_.consistency
    if measured is None:
        return
    if (neighbors := measured.effective_neighbors) is not None:
        remark = (
            "That is few, so each prediction carries much of their noise."
            if neighbors < FEW_NEIGHBORS
            else "For the noise to average out, this should grow as the table does."
        )
        yield f"A held-out prediction averaged in effect {number(neighbors)} rows. {remark}"
    if measured.mean_distance is not None:
        yield (
            f"Those rows lie {number(measured.mean_distance)} away on average, in scaled units. "
            "For the bias to fade, this should shrink as the table grows."
        )
    yield _reach(measured.non_empty_share)
    if measured.rows_per_cell is not None and measured.cell_diameter is not None:
        yield (
            f"A new row's cell holds {number(measured.rows_per_cell)} training rows on average, "
            f"and is {number(measured.cell_diameter)} across."
        )
    if measured.n_h_d is not None:
        yield f"The rows times a cell's volume make {number(measured.n_h_d)}, which should grow."


def _reach(share: float) -> str:
    if share == 1:
        return "Every held-out row had training rows near it."
    advice = " Wider cells, a wider bandwidth or fewer features would reach more."
    return (
        f"{percent(1 - share)} of the held-out rows had no training row near them, and got the "
        f"fallback answer.{advice if share < MOSTLY_REACHED else ''}"
    )


def _aggregation(estimator: Estimator) -> Iterator[str]:
    fitted = estimator.fitted_
    if fitted.kind != "aggregate":
        return
    used = sum(member.weight != 0 for member in fitted.members)
    yield (
        f"The weights fall on {used:,} of {counted(len(fitted.members), 'member')}; the others are "
        "never evaluated."
    )
    if fitted.duality_gap is not None:
        yield (
            f"On the rows that chose them, the weights have a risk of {number(fitted.objective)}. "
            f"The most that other convex weights could gain there is {fitted.duality_gap:.2g}."
        )
    yield (
        "Theory puts the cost of learning convex weights at c₀·b²·ψ or less, with "
        f"b = {number(fitted.max_abs_value)} and ψ = {number(fitted.rate)} here. Since c₀ is not "
        "known, this is no guarantee."
    )
