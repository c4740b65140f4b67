"""Gathers a model's figures and plots, and fills the page with them."""

import math
from typing import Any

import numpy as np

from voisin import Estimator, Label, Risk, RiskReport
from voisin_service.figures import chosen_settings, number
from voisin_service.report import plots, templates, theory, wording
from voisin_service.report.curve import whole_model
from voisin_service.report.effects import leading_effects
from voisin_service.report.measures import Measures, Unit, figure

MOST_CONFUSED = 4
MOST_LISTED = 20


def render_report(estimator: Estimator, title: str, model_id: str) -> str:
    risk, fitted = estimator.risk_report(), estimator.fitted_
    measures = Measures(estimator.description_, risk.held_out or risk.empirical)
    shape = whole_model(estimator)
    return templates.render(
        "page.html",
        title,
        model_id=model_id,
        target=estimator.target_,
        description=estimator.description_,
        fitted=fitted,
        settings=chosen_settings(dict(fitted)),
        measures=measures,
        verdict=wording.verdict(estimator, risk, measures),
        warnings=list(wording.warnings(estimator, risk, measures)),
        risks=list(wording.rows(risk, measures)),
        comparisons=list(wording.comparisons(risk, measures)),
        held_out=risk.held_out and _held_out(estimator, risk.held_out, measures),
        columns=_columns(estimator, risk.held_out, measures.unit),
        shape=shape,
        effects=[] if shape else leading_effects(estimator),
        members=_members(estimator, risk),
        tunings=theory.tunings(estimator, measures.unit),
        remarks=theory.remarks(estimator),
        most=MOST_LISTED,
    )


def _held_out(estimator: Estimator, risk: Risk, measures: Measures) -> dict[str, Any]:
    assert estimator.model_.held_out is not None
    scored, classes = estimator.model_.held_out.predictions, estimator.description_.classes
    y, predicted = scored.y, scored.values
    if classes is None:
        return {
            "plot": plots.predicted_against_observed(y, predicted[:, 0]),
            "errors": plots.errors(y, predicted[:, 0]),
            "n": len(y),
            "shown": min(len(y), plots.MOST_POINTS),
        }
    # With more than two classes, each row is judged on the class that it finds likeliest.
    positive = measures.positive
    judged = predicted.argmax(axis=1) if positive is None else np.full(len(y), positive)
    outcomes = predicted[np.arange(len(y)), judged], y == judged, scored.weights
    return {
        "ranking": measures.is_rare and plots.precision_against_recall(*outcomes),
        "calibration": plots.calibration(*outcomes),
        "confusion": risk.confusion if len(classes) <= MOST_CONFUSED else None,
        "classes": risk.confusion and _by_class(risk.confusion, classes),
    }


def _by_class(counts: list[list[int]], classes: list[Label]) -> list[dict[str, Any]]:
    """The commonest first, each with the class that it is most often taken for."""
    matrix = np.array(counts)
    totals, wrong = matrix.sum(axis=1), matrix - np.diag(matrix.diagonal())
    return [
        {
            "name": classes[i],
            "n": totals[i],
            "right": matrix[i, i] / totals[i],
            "taken_for": classes[wrong[i].argmax()] if wrong[i].any() else None,
        }
        for i in np.argsort(-totals, kind="stable")
        if totals[i]
    ]


def _columns(estimator: Estimator, risk: Risk | None, unit: Unit) -> list[dict[str, Any]]:
    """The inputs. If importance was measured, by the rise of the risk in the page's unit."""
    columns = {
        column.name: dict(column) | {"rise": None} for column in estimator.description_.inputs
    }
    importance = estimator.diagnostics_.importance
    if risk is None or not importance:
        return list(columns.values())
    rises = [unit.value(risk.squared + i.increase) - unit.value(risk.squared) for i in importance]
    # To the digits of the risk itself, so that a column of no use shows 0 and no exponent.
    decimals = 2 - math.floor(math.log10(max(unit.value(risk.squared), *rises) or 1))
    show = f"{{:,.{max(decimals, 0)}f}}".format if -12 < decimals < 9 else number
    return [
        columns[each.column]
        | {
            "rise": figure(
                round(rise, decimals) + 0.0,
                unit.error(risk.squared + each.increase, each.increase_se),
                show,
            ),
            "share": rise / rises[0] if rises[0] > 0 else 0.0,
        }
        for each, rise in zip(importance, rises, strict=True)
    ]


def _members(estimator: Estimator, risk: RiskReport) -> dict[str, Any] | None:
    fitted = estimator.fitted_
    if fitted.kind != "aggregate":
        return None
    ranked = sorted(fitted.members, key=lambda member: (-abs(member.weight), member.squared))
    return {
        "ranked": ranked,
        "n_used": sum(member.weight != 0 for member in ranked),
        # Two answers to "which is best?", from different rows, would read as a contradiction.
        "best": None if risk.best_single else min(ranked, key=lambda member: member.squared),
        "heaviest": abs(ranked[0].weight) or 1.0,
    }
