"""Reading a stream: its risks, and its rows."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
from pydantic import FiniteFloat, TypeAdapter

from voisin.streams.history import history_table, rows_since, series_name, time_of
from voisin.streams.rows import Rows
from voisin.streams.settings import Layout
from voisin.streams.summary import Scored
from voisin.support.errors import quote
from voisin_service.errors import InvalidRequest, NotFound
from voisin_service.operations import streams
from voisin_service.operations.stream_shelf import StoredShelf
from voisin_service.operations.streams import OpenStream
from voisin_service.schemas.streams import HistoryQuery, Stream, StreamQuery
from voisin_service.storage import Store
from voisin_service.storage.records import StreamRecord

Part = tuple[str, Rows]

_PARTS_A_FRAME = 64
# The series, time and key of a page's last row.
_CURSOR = TypeAdapter(tuple[str, FiniteFloat, str])
_GROUPS = {
    "probabilities": "probability_",
    "in_set": "in_set_",
    "weights": "weight_",
    "forecasts": "forecast_",
}


class _View:
    """The rows that a query asks for, at one moment."""

    def __init__(
        self, stream: OpenStream, record: StreamRecord, shelf: StoredShelf, query: StreamQuery
    ) -> None:
        self.record, self.shelf, self.layout = record, shelf, Layout.model_validate(record.layout)
        self.series = series_name(stream.dictionary, query.series)
        self.since = time_of(self.layout, query.since)
        if self.series is not None and not shelf.newest(self.series):
            raise NotFound(f"The stream {record.name!r} has no series {quote(self.series)}.")

    def parts(self) -> Iterator[Part]:
        return rows_since(self.shelf.scan(self.series, self.since), self.since)

    def parts_after(self, series: str, time: float, key: str) -> Iterator[Part]:
        since = max(time, self.since)
        for _, rows in rows_since(self.shelf.scan(series, since), since):
            is_past = pl.Series(rows.steps.times == time)
            n_past = int((is_past if rows.keys is None else is_past & (rows.keys <= key)).sum())
            if n_past < len(rows):
                yield series, rows[n_past:]
        if self.series is None:
            yield from rows_since(self.shelf.scan(None, self.since, after=series), self.since)


@contextmanager
def _viewing(store: Store, stream: OpenStream, query: StreamQuery) -> Iterator[_View]:
    with store.database.reading() as session:
        record = stream.again(session)
        yield _View(stream, record, StoredShelf(session, record), query)


def assess(store: Store, stream: OpenStream, query: StreamQuery) -> tuple[Stream, Scored]:
    with _viewing(store, stream, query) as view:
        parts, newest = [rows for _, rows in view.parts()], view.shelf.newest(view.series)
    scored = Scored(stream.dictionary, view.layout, parts)
    del parts
    return Stream(**dict(streams.show(view.record)) | dict(scored.summary(newest))), scored


def read_tables(store: Store, stream: OpenStream, query: StreamQuery) -> Iterator[pl.DataFrame]:
    """The whole history, read at one moment and then made into frames as they are wanted."""
    with _viewing(store, stream, query) as view:
        parts = list(view.parts())
    return (
        history_table(stream.dictionary, view.layout, parts[start : start + _PARTS_A_FRAME])
        for start in range(0, max(len(parts), 1), _PARTS_A_FRAME)
    )


def read_page(
    store: Store, stream: OpenStream, query: HistoryQuery
) -> tuple[pl.DataFrame, str | None]:
    """The fields of `HistoryRow` for a page of rows, and the cursor of the next."""
    parts, room, cursor = list[Part](), query.limit, None
    with _viewing(store, stream, query) as view:
        found = view.parts_after(*_place(query.cursor)) if query.cursor else view.parts()
        for series, rows in found:
            if room:
                parts.append((series, rows[:room]))
            if len(rows) > room:
                cursor = _cursor(*parts[-1])
                break
            room -= len(rows)
    return _grouped(history_table(stream.dictionary, view.layout, parts)), cursor


def _cursor(series: str, rows: Rows) -> str:
    place = series, float(rows.steps.times[-1]), "" if rows.keys is None else rows.keys[-1]
    return base64.urlsafe_b64encode(_CURSOR.dump_json(place)).decode()


def _place(cursor: str) -> tuple[str, float, str]:
    try:
        return _CURSOR.validate_json(base64.urlsafe_b64decode(cursor))
    except ValueError as error:
        raise InvalidRequest(f"The cursor {quote(cursor)} is not the `next` of a page.") from error


def _grouped(table: pl.DataFrame) -> pl.DataFrame:
    """JSON has a map where a table has a column for each member or class."""
    columns = [column for column in table if not column.name.startswith(tuple(_GROUPS.values()))]
    for name, prefix in _GROUPS.items():
        own = {c.name.removeprefix(prefix): c for c in table if c.name.startswith(prefix)}
        columns += [pl.DataFrame(own).to_struct(name)] if own else []
    return pl.DataFrame(columns)
