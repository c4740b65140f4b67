"""What a model's risks mean, in plain words. Each sentence is made from the figures beside it."""

from collections.abc import Iterator
from typing import NamedTuple

from voisin import Estimator, Risk, RiskReport
from voisin_service.figures import binomial_error, counted, percent
from voisin_service.report.measures import Measures

SURE = 2  # standard errors


class Row(NamedTuple):
    """Of the table of risks."""

    name: str
    note: str
    risk: Risk


def rows(risk: RiskReport, measures: Measures) -> Iterator[Row]:
    if risk.held_out:
        known = f", of a known {risk.new_groups.column}" if risk.new_groups else ""
        yield Row("This model", f"on rows that it had not seen{known}", risk.held_out)
    if risk.new_groups:
        yield Row("This model", f"on a new {risk.new_groups.column}", risk.new_groups)
    if risk.later:
        yield Row(
            "This model",
            f"on the latest rows by {risk.later.column}, fitted on earlier ones",
            risk.later,
        )
    if risk.best_single:
        yield Row(
            "The best single member", f"{risk.best_single.member}, in hindsight", risk.best_single
        )
    if risk.best_member:
        note = "the rule “select”, which goes by each fit's training rows"
        yield Row("Picking one member in advance", note, risk.best_member)
    if risk.mean_of_members:
        yield Row("The mean of the members", "with equal weights", risk.mean_of_members)
    if risk.baseline:
        answer = "the mean" if measures.unit.is_root else "the commonest class"
        yield Row("A constant", f"always {answer}", risk.baseline)
    if risk.empirical:
        yield Row("This model", "on its training rows, which can flatter it", risk.empirical)


def verdict(estimator: Estimator, risk: RiskReport, measures: Measures) -> str:
    """What to read first."""
    model, constant = risk.held_out, risk.baseline
    if risk.empirical is None:
        return (
            "This model was trained elsewhere and imported as ONNX, so its accuracy is not known "
            "here. To measure it, send labelled rows to its risk route."
        )
    if model is None or constant is None:
        return (
            "This model was not validated, so nothing here says how well it predicts new rows. "
            "Its error on its own training rows is too low a guess."
        )
    own, plain, opening = measures.of(model), measures.of(constant), ""
    if measures.is_rare and own["AUC"] and plain["Average precision"]:
        opening = f"“{estimator.description_.positive_class}” is rare, so ranking counts most. "
        result = (
            f"has an AUC of {own['AUC']}, where a guess has 0.5 and a perfect ranking 1. Its "
            "average precision, the share of its alerts that are right, is "
            f"{own['Average precision']}, against {plain['Average precision'].value} for a guess"
        )
    elif wrong := plain.get("Wrong"):
        result = (
            f"gets {own['Wrong']} wrong, where always answering the commonest class gets "
            f"{wrong.value} wrong"
        )
    else:
        result = (
            f"is typically off by {own['RMSE']} (RMSE), where always answering the mean is off by "
            f"{measures.lead(constant)[1].value}"
        )
    others = "".join(_scenarios(risk, measures))
    return (
        f"{opening}On {counted(model.n, 'row')} that it had not seen, the model {result}.{others}"
    )


def _scenarios(risk: RiskReport, measures: Measures) -> Iterator[str]:
    def expected(scenario: Risk) -> str:
        name, shown = measures.lead(scenario)
        return f"{shown} wrong" if name == "Wrong" else f"{shown} ({name})"

    if risk.new_groups:
        yield f" For a new {risk.new_groups.column}, expect {expected(risk.new_groups)}."
    if risk.later:
        yield f" For a future {risk.later.column}, expect {expected(risk.later)}."


def warnings(estimator: Estimator, risk: RiskReport, measures: Measures) -> Iterator[str]:
    """The model's own, and whether it beats a constant, which 0.1.0 did not record."""
    model, constant, own = risk.held_out, risk.baseline, estimator.description_.warnings
    weak = [warning.detail for warning in own if warning.reason == "no_better_than_baseline"]
    if model and constant and (weak or model.squared >= constant.squared):
        if skill := _skill(model, constant, measures):
            yield (
                f"The model {skill} better than a constant does, but its probabilities are not "
                "clearly better than a constant's (see the Brier score). Do not rely on them."
            )
        else:
            yield from weak or [
                "On rows that it had not seen, the model is no better than a constant."
            ]
    yield from (warning.detail for warning in own if warning.detail not in weak)


def _skill(model: Risk, constant: Risk, measures: Measures) -> str | None:
    if model.zero_one is None or constant.zero_one is None:
        return None
    if constant.zero_one - model.zero_one > SURE * binomial_error(constant.zero_one, model.n):
        return "chooses classes"
    error = measures.auc_error(model)
    return "ranks rows" if model.auc and error and model.auc - 0.5 > SURE * error else None


def comparisons(risk: RiskReport, measures: Measures) -> Iterator[str]:
    """The model against each of its rivals, in the table's unit."""
    rivals = {
        "a constant": risk.baseline,
        "the mean of the members": risk.mean_of_members,
        "picking one member in advance": risk.best_member,
        "the best single member, in hindsight": risk.best_single,
    }
    unit, model = measures.unit, risk.held_out
    for name, rival in rivals.items():
        if model and rival and rival.squared > 0:
            change = unit.value(model.squared) / unit.value(rival.squared) - 1
            side = f"{percent(abs(change))} {'lower' if change < 0 else 'higher'} than"
            yield f"{side if abs(change) >= 5e-4 else 'the same as'} that of {name}"
