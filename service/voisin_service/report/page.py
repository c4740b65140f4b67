"""Gathers a model's figures and plots, and fills the page with them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from voisin import Estimator, Label, Risk, RiskReport
from voisin_service.figures import chosen_settings, counted, number, percent
from voisin_service.report import plots, wording
from voisin_service.report.canvas import label
from voisin_service.report.curve import fitted_curve

MOST_CLASSES = 15
MOST_MEMBERS = 20
MOST_FEATURES = 20
MOST_CURVES = 4

_pages = Environment(
    loader=PackageLoader("voisin_service.report", "."),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_pages.filters |= {"number": number, "percent": percent, "counted": counted, "label": label}


def render_report(estimator: Estimator, title: str, model_id: str) -> str:
    risk, fitted = estimator.risk_report(), estimator.fitted_
    risks = _named_risks(risk)
    return _pages.get_template("page.html").render(
        title=title,
        model_id=model_id,
        target=estimator.target_,
        description=estimator.description_,
        kind=fitted.kind,
        settings=chosen_settings(dict(fitted)),
        verdict=wording.verdict(risk),
        findings=wording.findings(estimator, risk),
        risks=risks,
        risk_plot=plots.risks(risks),
        held_out=_held_out(estimator, risk),
        curve=fitted_curve(estimator),
        members=_members(estimator),
        tunings=_tunings(estimator),
    )


def _named_risks(risk: RiskReport) -> dict[str, Risk]:
    named = {
        "Model, held out": risk.held_out,
        "Best member, held out": risk.best_member,
        "Constant, held out": risk.baseline,
        "Model, training rows": risk.empirical,
    }
    return {name: measured for name, measured in named.items() if measured is not None}


def _held_out(estimator: Estimator, risk: RiskReport) -> dict[str, Any] | None:
    scored, classes = estimator.held_out_predictions(), estimator.description_.classes
    if scored is None or risk.held_out is None:
        return None
    y, predicted = scored
    if classes is None:
        return {
            "plot": plots.predicted_against_observed(y, predicted),
            "errors": plots.errors(y, predicted),
            "n": len(y),
            "shown": min(len(y), plots.MOST_POINTS),
        }
    # With more than two classes, each row is judged on the class that it finds likeliest.
    judged = np.ones(len(y), int) if len(classes) == 2 else predicted.argmax(axis=1)
    return {
        "plot": plots.calibration(predicted[np.arange(len(y)), judged], y == judged),
        "confusion": risk.held_out.confusion and _confusion(risk.held_out.confusion, classes),
    }


def _confusion(counts: list[list[int]], classes: list[Label]) -> dict[str, Any]:
    """The commonest classes, each cell with its share of its true class."""
    matrix = np.array(counts)
    totals = matrix.sum(axis=1)
    shown = np.sort(np.argsort(-totals, kind="stable")[:MOST_CLASSES])
    rows = [[(matrix[i, j], matrix[i, j] / max(totals[i], 1)) for j in shown] for i in shown]
    return {"classes": [classes[i] for i in shown], "rows": rows}


def _members(estimator: Estimator) -> dict[str, Any] | None:
    fitted = estimator.fitted_
    if fitted.kind != "aggregate":
        return None
    ranked = sorted(fitted.members, key=lambda member: (-abs(member.weight), member.squared))
    squared, weights = np.array([(member.squared, member.weight) for member in ranked]).T
    return {
        "shown": ranked[:MOST_MEMBERS],
        "n_others": len(ranked[MOST_MEMBERS:]),
        "other_weight": weights[MOST_MEMBERS:].sum(),
        "heaviest": abs(weights[0]) or 1.0,
        "plot": plots.members(squared, weights, fitted.objective),
    }


def _tunings(estimator: Estimator) -> list[dict[str, Any]]:
    """The tuning curve and the scales of the model, or of its heaviest local members."""
    diagnostics, fitted = estimator.diagnostics_, estimator.fitted_
    if fitted.kind != "aggregate":
        return [_tuning(None, dict(diagnostics))]
    weights = {member.name: abs(member.weight) for member in fitted.members}
    local = sorted(diagnostics.members or (), key=lambda member: -weights.get(member.name, 0))
    return [_tuning(member.name, dict(member)) for member in local[:MOST_CURVES]]


def _tuning(member: str | None, diagnostics: Mapping[str, Any]) -> dict[str, Any]:
    curve = diagnostics["tuning_curve"]
    plot: Markup | None = curve and plots.tuning_curve(curve.parameter, curve.values, curve.squared)
    scales = sorted(diagnostics["feature_scales"] or (), key=lambda feature: -feature.share)
    return {
        "member": member,
        "plot": plot,
        "scales": scales[:MOST_FEATURES],
        "n_others": len(scales[MOST_FEATURES:]),
    }
