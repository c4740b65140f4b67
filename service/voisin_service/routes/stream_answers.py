"""A stream's answer, as JSON or as a table."""

from collections.abc import Iterator, Sequence

import numpy as np
import orjson
import polars as pl
from fastapi import Response

from voisin import StreamAnswer
from voisin.support.errors import quote_all
from voisin.support.supervision import need
from voisin_service.errors import InvalidRequest, TooLarge
from voisin_service.operations.streams import OpenStream
from voisin_service.routes.formats import MEDIA_TYPES
from voisin_service.routes.pieces import in_pieces
from voisin_service.table_files import TableFormat, write_frames

_NUMBER_BYTES = 25
_OWN_NAMES = ("prediction", "lower", "upper", "warnings")
_OWN_PREFIXES = ("probability_", "in_set_")


def check_answerable(
    stream: OpenStream, n_rows: int, kept: Sequence[pl.Series], is_table: bool, max_bytes: int
) -> None:
    """Before anything is stored, since a request that is refused must store nothing."""
    n_bytes = n_rows * _NUMBER_BYTES * (1 + 2 * stream.dictionary.target.width + len(kept))
    if n_bytes > max_bytes:
        raise TooLarge(
            f"Answering {n_rows:,} rows would take about {n_bytes:,} bytes, and "
            f"VOISIN_MAX_ANSWER_SIZE is {max_bytes:,}. Send about "
            f"{max(n_rows * max_bytes // n_bytes, 1):,} at a time; the stream comes out the same."
        )
    need("answer", 2 * n_bytes)
    taken = [c.name for c in kept if c.name in _OWN_NAMES or c.name.startswith(_OWN_PREFIXES)]
    if is_table and taken:
        raise InvalidRequest(
            f"keep names {quote_all(taken)}, which the answer has too; rename it, or ask for JSON."
        )


def respond(
    stream: OpenStream, answer: StreamAnswer, kept: list[pl.Series], wanted: TableFormat | None
) -> Response:
    if wanted is not None:
        warnings = pl.Series("warnings", [*_notes(answer)], pl.String)
        table = pl.DataFrame([*kept, *answer.columns().values(), warnings])
        return in_pieces([*write_frames([table], wanted)], MEDIA_TYPES[wanted])
    fields = {"stream": stream.record.name, **answer.by_row(), "ignored": answer.ignored}
    fields["warnings"] = [dict(warning) for warning in answer.warnings]
    fields |= {"classes": answer.classes} if answer.classes else {}
    fields |= {"kept": {column.name: column.to_list() for column in kept}} if kept else {}
    text = orjson.dumps(fields, default=np.ndarray.tolist, option=orjson.OPT_SERIALIZE_NUMPY)
    return in_pieces([text], "application/json")


def _notes(answer: StreamAnswer) -> Iterator[str | None]:
    notes: dict[int, list[str]] = {}
    for warning in answer.warnings:
        for row in warning.rows:
            notes.setdefault(row, []).append(f"{warning.column}: {warning.reason}")
    return (
        "; ".join(notes[row]) if row in notes else None for row in range(len(answer.predictions))
    )
