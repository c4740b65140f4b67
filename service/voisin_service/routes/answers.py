"""Predictions as JSON or as a table, written a chunk at a time from their arrays."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import polars as pl
from fastapi import Response

from voisin_service.operations.answer_tables import answer_table
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.chunks import Chunks, RowCost
from voisin_service.operations.predictions import Part, in_column_order
from voisin_service.routes.formats import MEDIA_TYPES
from voisin_service.routes.pieces import JsonList, in_pieces, json_pieces
from voisin_service.table_files import TableFormat, write_frames

# Parquet's writer keeps about this much for each column of each chunk, until its footer.
_COLUMN_BYTES = 1024


def json_answer(model: ServedModel, parts: Iterable[Part], chunks: Chunks) -> Response:
    """The fields of `Prediction`, without a Python object for each number."""
    new_list = partial(JsonList, chunks.count)
    lists: dict[str, JsonList] = defaultdict(new_list)
    maps: dict[str, dict[str, JsonList]] = defaultdict(partial(defaultdict, new_list))
    warned: dict[tuple[str, str], JsonList] = defaultdict(new_list)
    for start, answer, columns in parts:
        for name, values in answer.by_row().items():
            if isinstance(values, dict):
                for key, column in values.items():
                    maps[name][key].extend(column)
            else:
                lists[name].extend(values)
        lists["empty"].extend(answer.empty + start if start else answer.empty)
        for column in columns:
            maps["kept"][column.name].extend(column.to_list())
        for warning in answer.warnings:
            warned[warning.column, warning.reason].extend([start + row for row in warning.rows])
    fields: dict[str, Any] = {"model": model.id, **lists, **maps}
    fields["warnings"] = [
        {"column": column, "reason": reason, "rows": warned[column, reason]}
        for column, reason in in_column_order(model, warned)
    ]
    if answer.classes:
        fields["classes"] = answer.classes
    return in_pieces(json_pieces(fields), "application/json")


def table_answer(
    model: ServedModel, parts: Iterable[Part], chunks: Chunks, wanted: TableFormat
) -> Response:
    unpacked = 0

    def frames() -> Iterator[pl.DataFrame]:
        nonlocal unpacked
        for part in parts:
            frame = answer_table(part.answer, part.kept)
            unpacked = int(frame.estimated_size()) + _COLUMN_BYTES * frame.width
            yield frame

    pieces = []
    for piece in write_frames(frames(), wanted):
        # A compressed answer counts as what it unpacks to, since that is the work of making it.
        chunks.count(max(len(piece), unpacked))
        pieces.append(piece)
    return in_pieces(pieces, MEDIA_TYPES[wanted], {"Voisin-Model": model.id})


def explanations_answer(
    model: ServedModel, parts: Iterable[list[dict[str, Any]]], chunks: Chunks
) -> Response:
    explanations = JsonList(chunks.count)
    for part in parts:
        explanations.extend(part)
    document = {"model": model.id, "explanations": explanations}
    return in_pieces(json_pieces(document), "application/json")


def page_answer(rows: pl.DataFrame, cursor: str | None, max_bytes: int) -> Response:
    """The fields of `RowPage`."""
    row_bytes = int(rows.estimated_size()) // max(rows.height, 1)
    row_bytes += sum(32 + len(name) for name in rows.columns)
    chunks = Chunks(rows.height, RowCost(1e-6, 1 + row_bytes), max_bytes)
    items = JsonList(chunks.count)
    for chunk in chunks if rows.height else ():
        items.extend(rows[chunk].to_dicts())
    return in_pieces(json_pieces({"items": items, "next": cursor}), "application/json")
