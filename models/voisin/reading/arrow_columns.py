"""Brings Arrow's columns, from a file or from a data frame, to polars with their meaning."""

import json
from collections.abc import Callable, Mapping
from typing import Any
from uuid import UUID

import numpy as np
import polars as pl
import pyarrow as pa

_MONTHS = "JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC"
_DAYS = "MON TUE WED THU FRI SAT SUN"
_BRACKETS = {"left": "[{}, {})", "right": "({}, {}]", "both": "[{}, {}]", "neither": "({}, {})"}

Extension = tuple[str, bytes]  # the name of a library's own type, and its settings as JSON


def from_arrow(
    name: str, column: pa.Array | pa.ChunkedArray, notes: Mapping[bytes, bytes] | None = None
) -> pl.Series:
    """The values. pyarrow leaves a type that no library has registered in its field's `notes`."""
    notes = notes or {}
    kind = notes.get(b"ARROW:extension:name", b"").decode()
    extension = kind, notes.get(b"ARROW:extension:metadata", b"")
    chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
    parts = [_from_chunk(chunk, extension) for chunk in chunks] or [pl.Series()]
    return (pl.concat(parts) if len(parts) > 1 else parts[0]).alias(name)


def _from_chunk(array: pa.Array, extension: Extension) -> pl.Series:
    if pa.types.is_dictionary(array.type):
        values = _from_chunk(array.dictionary, extension)
        if values.dtype.is_nested():
            raise ValueError("a dictionary holds lists or records")  # each row would get a copy
        return values.gather(pl.Series(array.indices))
    if isinstance(array, pa.ExtensionArray):
        settings = getattr(array.type, "__arrow_ext_serialize__", bytes)()
        array, extension = array.storage, (array.type.extension_name, settings)
    if extension[0] == "pandas.period":
        return _period_starts(array, json.loads(extension[1])["freq"])
    if extension[0] == "pandas.interval":
        form = _BRACKETS[json.loads(extension[1])["closed"]]
        return _texts(array, lambda ends: form.format(ends["left"], ends["right"]))
    if extension[0] == "arrow.uuid":
        return _texts(array, lambda cell: str(UUID(bytes=cell)))
    if pa.types.is_timestamp(array.type):
        array = array.view(pa.timestamp(array.type.unit))  # in UTC; polars lacks zones like +05:30
    values = pl.Series(array)
    if values.has_nulls() and values.dtype in (pl.String, pl.Binary):
        # Arrow does not check what a null text cell points to, and polars would follow it.
        present = values.is_not_null()
        positions = (present.cum_sum().cast(pl.Int64) - 1).set(~present, None)
        return values.drop_nulls().gather(positions)
    return values


def _texts(array: pa.Array, write: Callable[[Any], str]) -> pl.Series:
    return pl.Series([cell and write(cell) for cell in array.to_pylist()], dtype=pl.String)


def _period_starts(ordinals: pa.Array, frequency: str) -> pl.Series:
    """pandas numbers its periods from the one that holds 1970-01-01, and its weeks from 1."""
    kind, _, end = frequency.lstrip("0123456789").partition("-")
    counts = ordinals.fill_null(0).to_numpy()
    if kind == "W":
        counts, unit = 7 * counts + (_DAYS.index(end) // 4 + 1) % 7 - 10, "D"
    elif kind in ("Q", "Y", "A"):
        counts, unit = (3 if kind == "Q" else 12) * counts + _MONTHS.index(end) // 4 - 11, "M"
    else:
        unit = {"min": "m", "T": "m", "H": "h", "S": "s"}.get(kind, kind)
    starts = counts.astype(f"datetime64[{unit}]").astype("datetime64[us]")
    return pl.Series(np.where(np.asarray(ordinals.is_valid()), starts, np.datetime64("NaT", "us")))
