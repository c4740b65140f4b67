"""A prediction as a table, with one row for each row asked about."""

from typing import Any

import polars as pl

from voisin import Answer, RowWarning
from voisin.support.errors import quote_all
from voisin_service.errors import InvalidRequest


def answer_table(answer: Answer, kept: list[pl.Series]) -> pl.DataFrame:
    columns: dict[str, Any] = {}
    for _, values, header, labels in answer.outputs():
        headers = [f"{header}_{_text(label)}" for label in labels]
        columns |= zip(headers, values.T, strict=True) if labels else {header: values}
    columns["empty"] = answer.is_empty
    columns["warnings"] = _warnings_by_row(answer.warnings, len(answer.predictions))
    if taken := [column.name for column in kept if column.name in columns]:
        raise InvalidRequest(
            f"keep names {quote_all(taken)}, which the answer has too; rename it, or ask for JSON."
        )
    return pl.DataFrame({column.name: column for column in kept} | columns)


def _text(label: object) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def _warnings_by_row(warnings: list[RowWarning], n_rows: int) -> pl.Series:
    notes: list[str | None] = [None] * n_rows
    for warning in warnings:
        note = f"{warning.column}: {warning.reason}"
        for row in warning.rows:
            notes[row] = f"{notes[row]}; {note}" if notes[row] else note
    return pl.Series(notes, dtype=pl.String)
