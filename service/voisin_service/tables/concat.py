"""Puts several datasets end to end."""

from collections.abc import Sequence

import polars as pl

from . import limits
from .errors import TableError, quote, quote_all
from .table import column_type


def concat_tables(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Join the rows of frames that have the same columns, in the first one's column order."""
    if not frames:
        raise TableError("concat is empty; list at least one dataset.")
    names = frames[0].columns
    for position, frame in enumerate(frames):
        if differing := sorted(set(names) ^ set(frame.columns)):
            raise TableError(
                f"Only one of datasets 0 and {position} in concat has the column "
                f"{quote_all(differing)}; they must all have the same columns."
            )
    limits.check_shape(sum(frame.height for frame in frames), len(names))
    return pl.DataFrame([_concat_column([frame[name] for frame in frames]) for name in names])


def _concat_column(parts: list[pl.Series]) -> pl.Series:
    # A part with no values says nothing about the type.
    filled = {position: part.dtype for position, part in enumerate(parts) if part.count()}
    first = min(filled, default=0)
    dtype = parts[first].dtype
    for position, other in filled.items():
        if column_type(other) != column_type(dtype):
            raise TableError(
                f"Column {quote(parts[0].name)} is a {column_type(dtype)} in dataset {first} of "
                f"concat and a {column_type(other)} in dataset {position}; upload one again with "
                f"types={parts[0].name}:TYPE so that they agree."
            )
        if other in (pl.Float64, pl.Datetime):
            dtype = other
    return pl.concat(
        part.cast(dtype) if part.count() else pl.Series(part.name, [], dtype).clear(len(part))
        for part in parts
    )
