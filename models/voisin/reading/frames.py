"""Any library's data frame, or a mapping of columns, typed as the same table would be in a file."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl
import pyarrow as pa

from .arrow_columns import from_arrow
from .columns import type_table
from .errors import TableError
from .options import ColumnType, ReadAs, ReadOptions
from .python_values import from_values, is_ready
from .spellings import has_written_classes
from .stored_columns import as_category, as_text, column_type, simplify
from .table import Expected, RawTable

Frame = Mapping[str, Any]  # columns by name: lists, arrays, or any library's series

_STORED = ReadAs(format="arrow")


class _Columns(Mapping[str, Any]):
    """Columns that are each made when they are asked for."""

    def __init__(self, labels: Iterable[Any], make: Callable[[Any], Any]) -> None:
        self._labels, self._make = {str(label): label for label in labels}, make

    def __getitem__(self, name: str) -> Any:
        return self._make(self._labels[name])

    def __contains__(self, name: object) -> bool:
        return name in self._labels

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels)

    def __len__(self) -> int:
        return len(self._labels)


class TypedFrame(_Columns):
    """A training frame, whose columns have the types that their cells show."""

    def __init__(self, frame: Frame) -> None:
        self._given = given = _Columns(frame, frame.__getitem__)
        self._read = read = cache(lambda name: _infer(name, given[name]))
        super().__init__(given, lambda name: read(name)[0])

    def read_as(self, name: str) -> ReadAs:
        return self._read(name)[1]

    def target(self, name: str, task: str) -> pl.Series:
        """A column to predict, whose classes come back as they were given."""
        if task != "classification":
            is_number = self[name].dtype.is_numeric()
            if not has_written_classes(name, is_number, self.read_as(name), task):
                return self[name]
        return as_series(name, self._given[name]).alias(name)


def read_as(frame: Frame, name: str) -> ReadAs | None:
    """How a column's numbers or dates were written, if the frame knows."""
    return frame.read_as(name) if isinstance(frame, TypedFrame) else None


def _infer(name: str, values: Any) -> tuple[pl.Series, ReadAs]:
    series = as_stored(name, values).alias(name)
    if series.dtype.is_numeric() or series.dtype.is_nested():
        return simplify(series), _STORED
    table = type_table(RawTable([series], _STORED), ReadOptions(), None)
    return table.frame.to_series(), table.read_as


def as_frame(X: Any) -> Frame | None:
    """The columns of a data frame or a mapping; None for anything else, such as an array."""
    if isinstance(X, np.ndarray):
        return None
    if isinstance(X, pl.DataFrame):
        return X.to_dict()
    if isinstance(X, Mapping) and not hasattr(X, "shape"):  # a sparse matrix may be a dict too
        return X
    try:
        frame = nw.from_native(X, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise TableError(f"{' '.join(str(error).split())}; rename all but one.") from error
    if not isinstance(frame, nw.DataFrame):
        return None
    return _Columns(frame.columns, lambda label: frame.get_column(label).to_native())


def as_series(name: str, values: Any) -> pl.Series:
    """A column in any form, with the type that it is stored as: its text is not looked into."""
    series = as_stored(name, values)
    return simplify(series.alias(name) if series.dtype.is_nested() else series)


def as_type(name: str, values: Any, wanted: ColumnType, training: ReadAs) -> list[Any] | pl.Series:
    """A column that is sent to a model, read as its type in training."""
    if isinstance(values, list) and is_ready(values, wanted):
        return values
    series = as_series(name, values)
    if wanted == "category":
        return as_text(series)
    if column_type(series, name) == wanted:
        return series
    expected = Expected({name: wanted}, frozenset(), read_as=training)
    return type_table(RawTable([series.alias(name)], _STORED), ReadOptions(), expected).frame[name]


def as_stored(name: str, values: Any) -> pl.Series:
    """A column as an Arrow file would hold it."""
    if isinstance(values, pl.Series):
        return from_values(name, values.to_list()) if values.dtype.is_object() else values
    if isinstance(values, list | tuple):
        return from_values(name, list(values))
    if isinstance(values, pa.Array | pa.ChunkedArray):
        series = from_arrow(name, values)
        return as_category(series) if pa.types.is_dictionary(values.type) else series
    if not isinstance(getattr(values, "dtype", None), np.dtype | None):  # one of pandas' own
        with suppress(pa.ArrowException, TypeError):
            return as_stored(name, pa.array(values, from_pandas=True))
    array = np.asarray(values)
    if array.ndim == 2 and array.dtype.kind in "iuf" and array.size:
        return pl.Series(name, array)
    if array.ndim != 1:
        raise TableError(f"{name!r} must be one column, but has shape {array.shape}.")
    if array.dtype.kind in "Mm":
        array = array.astype(f"{array.dtype.kind}8[us]")
    is_native = array.dtype.kind in "biufUMm" and array.dtype.isnative
    return pl.Series(name, array) if is_native else from_values(name, array.tolist())
