"""From typed columns to tables, and back."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from voisin.data.table import UNSEEN, Column, Table
from voisin.reading import ReadAs, column_type
from voisin.reading.cells import level_text
from voisin.reading.frames import Frame, as_frame, as_series, as_type
from voisin.reading.names import match_names
from voisin.support.arrays import LARGEST, Array, Floats, Ints
from voisin.support.errors import CellError, Refusal

SIZE_RULE = f"infinity and sizes above {LARGEST:g} are refused"
_MICROSECONDS_A_DAY = 86_400e6
_LARGEST_COORDINATE = 1e30
_FEW_ROWS = 2000  # below this, Python's own loops beat a call to polars


def numbers(name: str, values: Any) -> Floats:
    """A target or weights, as floats: NaN if missing."""
    return np.asarray(_floats(Column(name), values), np.float64)


def _floats(column: Column, values: Any) -> Floats | list[float | None]:
    """Anything but a category, as numbers: NaN or None if missing, and days since 1970."""
    is_floats = type(values) is np.ndarray and values.dtype == float and values.ndim == 1
    if is_floats and column.type == "number":
        return values
    cells = as_type(column.name, values, column.type, column.read_as)
    if isinstance(cells, list):
        return cells
    if column.type == "datetime":
        return cells.dt.epoch("us").to_numpy() / _MICROSECONDS_A_DAY
    return np.asarray(cells.to_numpy(), np.float64)


def _vectors(column: Column, values: Any) -> Array:
    """A row for each cell, of NaN if it is missing."""
    cells = pl.Series(as_type(column.name, values, "vector", column.read_as))
    if cells.null_count() == len(cells):
        return np.full((len(cells), column.length), np.nan)
    matrix, first = cells.to_numpy(), int(cells.is_not_null().arg_max() or 0)
    if matrix.shape[1] != column.length:
        rule = f"the model takes vectors of {column.length} numbers"
        raise CellError(column.name, first, f"{matrix.shape[1]} numbers", rule)
    matrix = np.where(cells.is_null().to_numpy()[:, None], np.nan, matrix)
    for row, at in np.argwhere(np.abs(matrix) > _LARGEST_COORDINATE)[:1].tolist():
        rule = f"a vector's numbers must be finite, and below {_LARGEST_COORDINATE:g}"
        raise CellError(column.name, row, float(matrix[row, at]), rule)
    return matrix


def _fingerprints(vectors: Array) -> Floats:
    """A whole number for each vector, which is the same after a trip through float32."""
    bits = (vectors.astype(np.float32) + 0.0).view(np.uint32)
    salts = np.cumprod(np.full(vectors.shape[1], 0x9E3779B97F4A7C15, np.uint64))
    hashes = np.einsum("ij,j->i", bits, salts) >> np.uint64(20)
    return np.where(np.isnan(vectors).any(axis=1), np.nan, hashes)


def _codes(column: Column, cells: list[Any] | pl.Series) -> tuple[Floats, Ints]:
    """The level of each cell, and the rows that have none."""
    if len(cells) < _FEW_ROWS:
        texts = cells if isinstance(cells, list) else cells.to_list()
        levels = {text: column.code(text) for text in set(texts)}
        empty = {text for text in levels if level_text(text) is None}
        rows = [row for row, text in enumerate(texts) if text in empty] if empty else []
        return np.array(list(map(levels.get, texts)), np.float64), np.array(rows, np.int64)
    series = pl.Series(cells, dtype=pl.String)
    seen = series.unique()
    codes = pl.Series(list(map(column.code, seen)), dtype=pl.Float64)
    blank = [text for text in seen.drop_nulls() if level_text(text) is None]
    missing = series.is_in(blank).fill_null(True).arg_true().to_numpy().astype(np.int64)
    return series.replace_strict(seen, codes).to_numpy(), missing


def describe(name: str, series: pl.Series, read_as: ReadAs | None = None) -> Column:
    """A typed training column's type and levels, and how its text was written."""
    type = column_type(series, name)
    if type == "category":
        return Column(name, type, tuple(series.cast(pl.String).unique().sort(nulls_last=True)))
    if isinstance(series.dtype, pl.Array):
        return Column(name, type, length=series.dtype.size)
    if read_as is None:
        return Column(name, type)
    unit = read_as.units.get(name)
    return Column(name, type, unit=unit, decimal=read_as.decimal, date_order=read_as.date_order)


def encode(
    frame: Frame, columns: Sequence[Column], required: Collection[int]
) -> tuple[Table, dict[int, Ints]]:
    """The `required` columns as a table, the others being missing; and categories' empty cells."""
    try:
        given = {j: frame[columns[j].name] for j in required}
    except KeyError:
        given = _loosely_named(frame, columns, required)
    values, missing = np.empty((_length(given.values() or frame.values()), len(columns))), {}
    contents = {}
    for j, column in enumerate(columns):
        if j not in given:
            values[:, j] = UNSEEN if column.type == "category" else np.nan
        elif column.type == "category":
            cells = as_type(column.name, given[j], "category", column.read_as)
            values[:, j], missing[j] = _codes(column, cells)
            if column.is_text and values[:, j].min() == UNSEEN:
                contents[column.name] = np.array(list(cells), object)
        elif column.type == "vector":
            contents[column.name] = _vectors(column, given[j])
            values[:, j] = _fingerprints(contents[column.name])
        else:
            values[:, j] = _floats(column, given[j])
    return Table(tuple(columns), values, contents), missing


def _loosely_named(
    frame: Frame, columns: Sequence[Column], required: Collection[int]
) -> dict[int, Any]:
    names = match_names([column.name for column in columns], frame)
    if absent := [columns[j].name for j in required if columns[j].name not in names]:
        raise Refusal(f"The rows lack the columns {absent[:20]}; a missing value is a null.")
    return {j: frame[names[columns[j].name]] for j in required}


def _length(columns: Iterable[Any]) -> int:
    try:
        lengths = set(map(len, columns))
    except TypeError as error:
        raise Refusal('Each column must be a list of values, as in {"x": [1]}.') from error
    if len(lengths) != 1 or 0 in lengths:
        raise Refusal(f"The columns must have one length, above 0; got {sorted(lengths)}.")
    return lengths.pop()


def check_sizes(table: Table) -> None:
    """Refuse infinity, and numbers whose squares overflow."""
    low, high, _ = table.ranges
    for j in np.flatnonzero((low < -LARGEST) | (high > LARGEST))[:1]:
        row = int(np.flatnonzero(np.abs(table.values[:, j]) > LARGEST)[0])
        raise table.cell_error(row, j, SIZE_RULE)


def backend_of(X: Any) -> str | None:
    """The library that `decode` should answer in, to give a member what the user gave."""
    if as_frame(X) is None:
        return None
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    return str(frame.implementation) if isinstance(frame, nw.DataFrame) else "polars"


def decode(table: Table, features: Sequence[int], backend: str | None) -> Any:
    """Some columns as a data frame of that library, or as an array."""
    if backend is None:
        return table.values[:, list(features)]
    columns: dict[str, Any] = {}
    for j in features:
        column, values = table.columns[j], table.values[:, j]
        if column.type == "category":
            columns[column.name] = table.cells(j).tolist()
        elif column.type == "vector":
            cells = zip(table.cells(j).tolist(), np.isnan(values), strict=True)
            columns[column.name] = [None if is_missing else cell for cell, is_missing in cells]
        elif column.type == "datetime":
            columns[column.name] = np.round(values * _MICROSECONDS_A_DAY).astype("datetime64[us]")
        else:
            columns[column.name] = values
    if backend == "polars":
        return pl.DataFrame(columns, nan_to_null=True)
    return nw.from_dict(columns, backend=backend).to_native()  # type: ignore[arg-type]


def require_columns(frame: Frame, names: Sequence[str]) -> None:
    for name in names:
        if name not in frame:
            raise Refusal(f"There is no column {name!r}; the columns are {list(frame)[:30]}.")


def column_of(frame: Frame, name: str) -> pl.Series:
    require_columns(frame, [name])
    return as_series(name, frame[name]).alias(name)
