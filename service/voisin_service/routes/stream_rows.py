"""Rows sent to a stream. A small prediction that needs no database stays on the event loop."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl
from fastapi import Request, Response

from voisin.reading import QUICK_BYTES, Expected, ReadAs, TypedTable, read_body, read_ready
from voisin.streams.intake import take_in
from voisin_service.errors import Forbidden
from voisin_service.operations import observations
from voisin_service.operations.predictions import stored_rows
from voisin_service.operations.reading_room import need_room_to_read
from voisin_service.operations.streams import OpenStream
from voisin_service.routes.access import is_admin
from voisin_service.routes.bodies import charset_of, table_bytes, with_charset
from voisin_service.routes.formats import table_format
from voisin_service.routes.parameters import service_of
from voisin_service.routes.serving import QUICK_ROWS, QUICK_SECONDS
from voisin_service.routes.stream_answers import check_answerable, respond
from voisin_service.routes.work import allowance_of, supervised
from voisin_service.schemas.streams import RowsQuery
from voisin_service.table_files import TableFormat

# What a row costs, at most, for each pair of members and for each input of a model.
_PAIR_SECONDS, _INPUT_SECONDS = 4e-7, 1e-4


async def answer_rows(request: Request, name: str, query: RowsQuery, storing: bool) -> Response:
    wanted, data = table_format(request), await table_bytes(request)
    is_quick = not storing and wanted is None
    if is_quick and (response := _answer_at_once(request, name, data)):
        return response
    arguments = request, name, query, data, wanted, storing
    return await supervised(request, _answer, *arguments, takes_turns=True)


def _answer_at_once(request: Request, name: str, data: bytes) -> Response | None:
    stream = service_of(request).streams.peek(name)
    if stream is None or (rows := _small_json(request, stream, data, stream.to_predict)) is None:
        return None
    n_rows = max(map(len, rows.values()))
    seconds = sum(model.estimator.seconds_per_row for model in stream.models)
    seconds += _PAIR_SECONDS * len(stream.dictionary.names(stream.layout)) ** 2
    seconds += _INPUT_SECONDS * len(stream.dictionary.inputs)
    if n_rows > QUICK_ROWS or n_rows * seconds > QUICK_SECONDS:
        return None
    sent = take_in(stream.dictionary, stream.layout, rows, storing=False)
    answer = observations.predict_at_hand(stream, sent, not is_admin(request))
    return None if answer is None else respond(stream, answer, [], None)


def _small_json(
    request: Request, stream: OpenStream, data: bytes, expected: Expected
) -> Mapping[str, Any] | None:
    """Its columns, with no frame. A stream's first rows must also tell how they are written."""
    is_plain = not request.scope["query_string"] and stream.layout.time_type
    if is_plain and len(data) <= QUICK_BYTES and charset_of(request) in (None, "utf-8"):
        return read_ready(data, expected)
    return None


def _answer(
    request: Request,
    name: str,
    query: RowsQuery,
    data: bytes,
    wanted: TableFormat | None,
    storing: bool,
) -> Response:
    service = service_of(request)
    stream = service.streams.get(name)
    expected, read_as = stream.expected(storing), None
    if (rows := _small_json(request, stream, data, expected)) is None:
        frame, read_as = _read(request, query, data, expected)
        rows = frame.to_dict()
    kept, limit = [rows[column] for column in query.keep], service.settings.max_answer_size
    check_answerable(stream, max(map(len, rows.values())), kept, wanted is not None, limit)
    sent = take_in(stream.dictionary, stream.layout, rows, storing, read_as)
    if storing:
        answer = observations.observe(service.store, stream, sent)
    else:
        answer = observations.predict(service.store, stream, sent, not is_admin(request))
    return respond(stream, answer, kept, wanted)


def _read(
    request: Request, query: RowsQuery, data: bytes, expected: Expected
) -> tuple[pl.DataFrame, ReadAs | None]:
    need_room_to_read(data)
    expected = replace(expected, keep=(*expected.keep, *query.keep))
    source = read_body(data, with_charset(request, query), expected)
    if isinstance(source, TypedTable):
        frame, read_as = source.frame, source.read_as
    elif is_admin(request):
        frame, read_as = stored_rows(service_of(request).store, source, expected), None
    else:
        raise Forbidden("A predict key may only predict on rows that it sends.")
    allowance_of(request.scope).keep_only(len(data) + int(frame.estimated_size()))
    return frame, read_as
