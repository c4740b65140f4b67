"""Puts several datasets end to end."""

from collections import ChainMap
from collections.abc import Sequence
from itertools import chain

import polars as pl

from voisin import column_type
from voisin.reading import ReadAs, TableError, limits, units
from voisin.support.errors import quote, quote_all
from voisin_service.operations.dataset_files import row_width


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
    limits.check_shape(sum(frame.height for frame in frames), max(map(row_width, frames)))
    return pl.DataFrame([_concat_column([frame[name] for frame in frames]) for name in names])


def _concat_column(parts: list[pl.Series]) -> pl.Series:
    # A part with no values says nothing about the type.
    filled = {position: part for position, part in enumerate(parts) if part.count()}
    first = min(filled, default=0)
    dtype, wanted = parts[first].dtype, column_type(parts[first])
    for position, part in filled.items():
        if column_type(part) != wanted:
            raise TableError(
                f"Column {quote(part.name)} is a {wanted} in dataset {first} of concat and a "
                f"{column_type(part)} in dataset {position}; upload one again with "
                f"types={part.name}:TYPE so that they agree."
            )
        lengths = [getattr(type_, "size", None) for type_ in (dtype, part.dtype)]
        if lengths[0] != lengths[1]:
            raise TableError(
                f"Column {quote(part.name)} has vectors of {lengths[0]} numbers in dataset {first} "
                f"of concat and of {lengths[1]} in dataset {position}; they must have one length."
            )
        if getattr(part.dtype, "inner", part.dtype) in (pl.Float64, pl.Datetime):
            dtype = part.dtype
    return pl.concat(
        part.cast(dtype) if part.count() else pl.Series(part.name, [], dtype).clear(len(part))
        for part in parts
    )


def shared_reading(readings: Sequence[ReadAs]) -> ReadAs:
    """What holds for all the parts of a dataset, which is itself read from Parquet."""
    settings = {
        name: value
        for name, value in readings[0]
        if all(getattr(reading, name) == value for reading in readings)
    }
    markers = [set(reading.missing) for reading in readings if reading.missing is not None]
    if len(markers) == len(readings):
        settings["missing"] = sorted(set.intersection(*markers))
    settings["units"] = _shared_units(readings)
    settings["spellings"] = {
        name: dict(ChainMap(*(reading.spellings[name] for reading in readings)))
        for name in readings[0].spellings
        if all(name in reading.spellings for reading in readings)
    }
    return ReadAs(**{"format": "parquet"} | settings)


def _shared_units(readings: Sequence[ReadAs]) -> dict[str, str]:
    shared: dict[str, str] = {}
    for name, unit in chain.from_iterable(reading.units.items() for reading in readings):
        if len(units.distinct([shared.setdefault(name, unit), unit])) > 1:
            raise TableError(
                f"Column {quote(name)} is in {quote(shared[name])} in one dataset of concat and in "
                f"{quote(unit)} in another; convert one, and upload it again."
            )
    return shared
