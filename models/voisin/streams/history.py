"""A stream's stored rows, with what was answered for each."""

from collections.abc import Iterable, Iterator
from datetime import date

import numpy as np
import polars as pl

from voisin.compiled.online_state import STREAM
from voisin.reading import frames
from voisin.reading.cells import level_text
from voisin.streams.answer import StreamAnswer
from voisin.streams.dictionary import Dictionary
from voisin.streams.packing import unpack_rows
from voisin.streams.rows import Rows
from voisin.streams.settings import LARGEST, Layout
from voisin.streams.shelf import END, Block
from voisin.support.arrays import Floats
from voisin.support.errors import Refusal, quote
from voisin.support.settings import Label
from voisin.support.supervision import checkpoint

Time = float | str | date


def series_name(dictionary: Dictionary, series: Label | None) -> str | None:
    if series is not None and dictionary.settings.series is None:
        raise Refusal(f"This stream has no `series` column, so leave out series={quote(series)}.")
    return None if series is None else level_text(series) or ""


def time_of(layout: Layout, since: Time | None) -> float:
    """A time that a user wrote, as the rows have it."""
    if since is None or layout.time_type is None:
        return -END
    try:
        column = pl.Series(frames.as_type("since", [since], layout.time_type, layout.read_as))
        time = float(
            (column.cast(pl.Datetime("us")) if layout.has_dates else column).to_physical()[0]
        )
    except (Refusal, TypeError):
        time = np.nan
    if not abs(time) <= LARGEST:
        wanted = "a date, such as 2024-01-31" if layout.has_dates else "a number"
        raise Refusal(f"since={quote(since)} must be {wanted}, as the stream's times are.")
    return time


def rows_since(blocks: Iterable[tuple[str, Block]], since: float) -> Iterator[tuple[str, Rows]]:
    for series, block in blocks:
        checkpoint()
        rows = unpack_rows(block.data)
        if (start := int(rows.steps.times.searchsorted(since))) < len(rows):
            yield series, rows[start:]


def time_column(layout: Layout, times: Floats) -> pl.Series:
    column = pl.Series("time", times)
    if layout.has_dates:
        moments = column.cast(pl.Int64).cast(pl.Datetime("us"))
        return moments if layout.has_fractions else moments.cast(pl.Date)
    return column if layout.has_fractions else column.cast(pl.Int64)


def history_table(
    dictionary: Dictionary, layout: Layout, parts: list[tuple[str, Rows]]
) -> pl.DataFrame:
    """A member's weight is 0 where it slept, and its forecast null."""
    settings, target, names = dictionary.settings, dictionary.target, dictionary.names(layout)
    rows = Rows.join([rows for _, rows in parts] or [_no_rows(dictionary)], tuple(names))
    steps, columns = rows.steps, dict[str, pl.Series]()
    if settings.series:
        series = pl.Series([series for series, _ in parts], dtype=pl.String)
        columns["series"] = series[np.repeat(np.arange(len(parts)), [len(r) for _, r in parts])]
    columns["time"] = time_column(layout, steps.times)
    if settings.key:
        columns["key"] = pl.Series(dtype=pl.String) if rows.keys is None else rows.keys
    columns["target"] = StreamAnswer.of(target, steps.truths, steps.bounds).columns()["prediction"]
    columns |= StreamAnswer.of(target, steps.made[:, STREAM], steps.bounds).columns()
    for j, name in enumerate(names):
        columns[f"weight_{name}"] = pl.Series(steps.weights[:, j])
    for j, name in enumerate(() if target.classes else names):
        columns[f"forecast_{name}"] = pl.Series(steps.forecasts[:, j, 0], nan_to_null=True)
    return pl.DataFrame(columns)


def _no_rows(dictionary: Dictionary) -> Rows:
    width = dictionary.target.width
    return Rows.unanswered((), np.zeros(0), np.zeros((0, width)), np.zeros((0, 0, width)), False)
