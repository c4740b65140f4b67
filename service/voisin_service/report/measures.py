"""A risk's figures as the page prints them, each with its standard error."""

import math
from collections.abc import Callable
from typing import NamedTuple

from voisin import Description, Risk
from voisin_service.figures import RARE_SHARE, auc_error, binomial_error, number, percent


class Figure(NamedTuple):
    value: str
    error: str | None = None

    def __str__(self) -> str:
        return f"{self.value}\xa0±\xa0{self.error}" if self.error else self.value


def figure(value: float, error: float | None, show: Callable[[float], str] = number) -> Figure:
    """The error has two digits, and a value that is smaller than it has no more decimals."""
    if not error or error < 1e-9 * abs(value):
        return Figure(show(value))
    decimals = 1 - math.floor(math.log10(error))
    value = round(value, decimals) + 0.0 if abs(value) < error else value
    return Figure(show(value), show(round(error, decimals)))


class Unit(NamedTuple):
    """What a squared risk is shown as, the same all over a page."""

    is_root: bool

    @property
    def name(self) -> str:
        return "RMSE" if self.is_root else "Brier score"

    def value(self, squared: float) -> float:
        return math.sqrt(max(squared, 0.0)) if self.is_root else squared

    def error(self, squared: float, error: float | None) -> float | None:
        return error / (2 * squared**0.5) if error and self.is_root and squared > 0 else error

    def figure(self, squared: float, error: float | None = None) -> Figure:
        return figure(self.value(squared), self.error(squared, error))


class Measures:
    """The figures that suit one model, the most telling first."""

    def __init__(self, description: Description, scored: Risk | None) -> None:
        classes = description.classes or []
        self.unit = Unit(is_root=not classes)
        self.positive = classes.index(description.positive_class) if len(classes) == 2 else None  # type: ignore[arg-type]
        counts = self._class_counts(scored) if scored else None
        self.is_rare = counts is not None and counts[0] < RARE_SHARE * sum(counts)
        """Then answering the other class every time is seldom wrong, so errors say little."""

    def _class_counts(self, risk: Risk) -> tuple[int, int] | None:
        """Of the positive rows and of the others, if there are both."""
        if self.positive is None or risk.confusion is None or risk.auc is None:
            return None
        return sum(risk.confusion[self.positive]), sum(risk.confusion[1 - self.positive])

    def of(self, risk: Risk) -> dict[str, Figure | None]:
        squared = {self.unit.name: self.unit.figure(risk.squared, risk.squared_se)}
        if risk.zero_one is None:
            mae = None if risk.mae is None else Figure(number(risk.mae))
            r2 = None if risk.r2 is None else Figure(number(round(risk.r2, 3) + 0.0))
            return {**squared, "MAE": mae, "R²": r2}
        wrong = {"Wrong": figure(risk.zero_one, binomial_error(risk.zero_one, risk.n), percent)}
        if self.positive is None:
            return {**wrong, **squared}
        auc, precision = self._ranking(risk)
        if self.is_rare:
            return {"AUC": auc, "Average precision": precision, **squared, **wrong}
        return {**wrong, "AUC": auc, **squared}

    def lead(self, risk: Risk) -> tuple[str, Figure]:
        return next((name, shown) for name, shown in self.of(risk).items() if shown)

    def auc_error(self, risk: Risk) -> float | None:
        counts = self._class_counts(risk)
        return None if counts is None or risk.auc is None else auc_error(risk.auc, *counts)

    def _ranking(self, risk: Risk) -> tuple[Figure | None, Figure | None]:
        counts, precision = self._class_counts(risk), risk.average_precision
        if counts is None or risk.auc is None or precision is None:
            return None, None
        three = "{:.3f}".format
        return (
            figure(risk.auc, self.auc_error(risk), three),
            figure(precision, binomial_error(precision, counts[0]), three),
        )
