"""Settles the decimal mark and the date order of columns that could be read in two ways."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from .errors import TableError, first_cell
from .options import ReadAs
from .text_columns import Readings, Setting


def shown_values(columns: Sequence[Readings], setting: Setting) -> set[str]:
    """Give the values of a setting that some column proves."""
    return {
        value
        for column in columns
        if column.setting == setting and len(column.by_value) == 1
        for value in column.by_value
    }


def settle(
    column: Readings, shown: Mapping[Setting, set[str]], source: ReadAs, training: ReadAs | None
) -> Readings:
    """Choose a reading by the column itself, the other columns, training, or the format."""
    if column.setting is None or len(column.by_value) == 1:
        return column
    candidates = shown.get(column.setting, set())
    if column.setting == "decimal":
        candidates = _decimal_marks(column, candidates, source, training)
    elif not candidates and training and training.date_order:
        candidates = {training.date_order}
    if len(candidates) == 1 and (value := next(iter(candidates))) in column.by_value:
        return replace(column, by_value={value: column.by_value[value]})
    raise _refusal(column)


def _decimal_marks(
    column: Readings, shown: set[str], source: ReadAs, training: ReadAs | None
) -> set[str]:
    has_points = bool(column.text.str.contains(".", literal=True).any())
    trained = training.decimal if training else None
    # Where commas separate the cells, 1.234 is a fraction, unless training's file was one such.
    if source.separator == "," and has_points:
        if training and training.separator == "," and trained == ",":
            return shown or {","}
        return {"."} if "." in shown else shown | {"."}
    if shown or trained:
        return shown or {str(trained)}
    is_for_programs = source.sheet is None and source.separator is None
    return {"."} if source.separator == "," or (is_for_programs and has_points) else set()


def _refusal(column: Readings) -> TableError:
    first, *others = column.by_value.values()
    differs = next(mask for other in others if (mask := first != other).any())
    row = differs.arg_true()[0]
    choices = " or ".join(
        f"{column.setting}={value} for {values[row]}" for value, values in column.by_value.items()
    )
    return TableError(f"{first_cell(column.text, differs)}, which is ambiguous; send {choices}.")
