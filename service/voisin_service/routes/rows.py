"""The rows that are sent to a model: a table in the body, or the name of a stored one."""

import polars as pl
from fastapi import Request

from voisin.reading import Expected, ReadOptions, TypedTable, read_body
from voisin_service.operations import predictions
from voisin_service.routes.access import admin_only
from voisin_service.routes.bodies import table_bytes, with_charset
from voisin_service.routes.parameters import service_of
from voisin_service.routes.serving import read
from voisin_service.routes.work import supervised


async def rows_sent(request: Request, options: ReadOptions, expected: Expected) -> pl.DataFrame:
    return await rows_in(request, await table_bytes(request), options, expected)


async def rows_in(
    request: Request, data: bytes, options: ReadOptions, expected: Expected
) -> pl.DataFrame:
    source = await read(request, data, read_body, with_charset(request, options), expected)
    if isinstance(source, TypedTable):
        return source.frame
    await admin_only(request)
    store = service_of(request).store
    return await supervised(request, predictions.stored_rows, store, source, expected)
