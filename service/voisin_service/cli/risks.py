"""A risk in a few words, each figure with its standard error."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from voisin_service.figures import (
    RARE_SHARE,
    auc_error,
    binomial_error,
    counted,
    rate_with_error,
    rmse_with_error,
)

if TYPE_CHECKING:
    from voisin_service.client import MeasuredRisk, Model, Risk, RiskReport


def positive_position(model: "Model", label: str | None = None) -> int | None:
    """Where the positive class, or the one that `label` names, is among two classes."""
    if len(classes := model["classes"] or []) != 2:
        return None
    wanted = str(model["positive_class"] if label is None else label)
    is_first = wanted != str(classes[1]) and wanted.lower() == str(classes[0]).lower()
    return 0 if is_first else 1


def risk_lines(report: "RiskReport", positive: int | None) -> Iterator[tuple[str, str]]:
    """The held-out risks, by their labels."""
    if not (held_out := report["held_out"]):
        yield "Held out", "not measured"
        return
    yield "Held out", score(held_out, positive)
    if groups := report["new_groups"]:
        yield f"New {groups['column']}", score(groups, positive)
    if later := report["later"]:
        yield f"Later {later['column']}", score(later, positive)
    for label, other in [
        ("A constant", report["baseline"]),
        ("Picking one member", report["best_member"]),
        ("Members' mean", report["mean_of_members"]),
    ]:
        if other:
            yield label, score(other, positive)
    if single := report["best_single"]:
        yield "Best in hindsight", f"{score(single, positive)} ({single['member']})"


def measured_lines(risk: "MeasuredRisk", positive: int | None) -> Iterator[tuple[str, str]]:
    yield counted(risk["n"], "row"), score(risk, positive)
    if risk["n_in_training"]:
        yield "In training", f"{risk['n_in_training']:,} of them, which flatter the model"
        if new := risk["new_rows"]:
            yield counted(new["n"], "new row"), score(new, positive)


def score(risk: "Risk", positive: int | None) -> str:
    return ", ".join(figures(risk, positive))


def figures(risk: "Risk", positive: int | None) -> list[str]:
    """The most telling first: with a rare class, ranking, since never naming it errs little."""
    if (rate := risk["zero_one"]) is None:
        return [rmse_with_error(risk["squared"], risk["squared_se"])]
    errors = f"{rate_with_error(rate, risk['n'])} errors"
    auc, precision, counts = risk["auc"], risk["average_precision"], risk["confusion"]
    if auc is None or precision is None or counts is None or positive is None:
        return [errors]
    n_positive, n_negative = sum(counts[positive]), max(sum(counts[1 - positive]), 1)
    ranking = [
        f"AUC {auc:.3f} ± {auc_error(auc, n_positive, n_negative):.3f}",
        f"average precision {precision:.3f} ± {binomial_error(precision, n_positive):.3f}",
    ]
    return [*ranking, errors] if n_positive < RARE_SHARE * risk["n"] else [errors, ranking[0]]
