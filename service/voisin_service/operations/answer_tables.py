"""A prediction as a table, with one row for each row asked about."""

from typing import Any

import numpy as np
import polars as pl

from voisin import Answer, RowWarning
from voisin_service.errors import InvalidRequest, listed
from voisin_service.operations.catalog import ServedModel


def answer_table(model: ServedModel, answer: Answer, kept: list[pl.Series]) -> pl.DataFrame:
    n_rows = len(answer.predictions)
    classes = model.estimator.description_.classes or []
    columns: dict[str, Any] = {"prediction": answer.predictions}
    if answer.probabilities is not None:
        names = [f"probability_{_text(label)}" for label in classes]
        columns |= dict(zip(names, answer.probabilities.T, strict=True))
    if answer.lower is not None:
        columns |= {"lower": answer.lower, "upper": answer.upper}
    if answer.sets is not None:
        sets = pl.Series(answer.sets)
        columns |= {f"in_set_{_text(label)}": sets.list.contains(label) for label in classes}
    columns["empty"] = np.isin(np.arange(n_rows), answer.empty)
    columns["warnings"] = _warnings_by_row(answer.warnings, n_rows)
    if taken := [column.name for column in kept if column.name in columns]:
        raise InvalidRequest(
            f"keep names {listed(taken)}, which the answer has too; rename it, or ask for JSON."
        )
    return pl.DataFrame({column.name: column for column in kept} | columns)


def _text(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _warnings_by_row(warnings: list[RowWarning], n_rows: int) -> pl.Series:
    notes = np.full(n_rows, "", dtype=object)
    for warning in warnings:
        notes[warning.rows] += f"; {warning.column}: {warning.reason}"
    return pl.Series(notes, dtype=pl.String).str.strip_prefix("; ").replace("", None)
