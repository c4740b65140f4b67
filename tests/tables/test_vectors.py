"""Columns with a list of numbers in each cell."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from voisin import column_type, read_table
from voisin.reading import Expected, ReadAs, TableError, frames, read_body
from voisin_service.operations.concat import concat_tables
from voisin_service.table_files import write_table

VECTORS = [[0.5, -2.0], None, [3.0, 0.25]]
FRAME = pl.DataFrame({"v": pl.Series(VECTORS, dtype=pl.Array(float, 2)), "y": [1, 2, 3]})
ARRAYS = pd.DataFrame({"v": [v and np.array(v) for v in VECTORS], "y": [1, 2, 3]})
MODEL = Expected({"v": "vector"}, frozenset("v"))


def saved(write, **options):
    write(file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "body",
    [
        *(write_table(FRAME, format) for format in ("csv", "parquet", "arrow")),
        saved(FRAME.write_parquet),
        saved(FRAME.write_ndjson),
        json.dumps(FRAME.to_dict(as_series=False)).encode(),
        saved(ARRAYS.to_json),
        saved(ARRAYS.to_csv, index=False),
        saved(ARRAYS.to_parquet),
        saved(ARRAYS.to_excel, index=False),
        b"v;y\n[0.5,-2];1\nNA;2\n[ 3.0e0,  .25 ];3\n",
    ],
)
def test_every_format_gives_the_same_vectors(body):
    frame = read_table(body)
    assert frame.schema == FRAME.schema
    assert frame.equals(FRAME)


@pytest.mark.parametrize(
    "values",
    [
        VECTORS,
        [(0.5, -2), float("nan"), np.array([3, 0.25])],
        [[0.5, -2], [], [3, 0.25]],
        ARRAYS["v"],
        pd.Series(VECTORS, dtype=pd.ArrowDtype(pa.list_(pa.float32()))),
        pl.Series(VECTORS),
        np.array([[0.5, -2], [np.nan, np.nan], [3, 0.25]], np.float32),
        ["[0.5, -2]", None, "[3, 0.25]"],
    ],
)
def test_every_kind_of_column_gives_the_same_vectors(values):
    typed = frames.TypedFrame({"v": values})["v"]
    for series in (typed, frames.as_type("v", values, "vector", ReadAs(format="arrow"))):
        assert (column_type(series), series.dtype.size) == ("vector", 2)
        assert series.to_list() == VECTORS


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'[{"v": [1, 2]}, {"v": [1, 2, 3]}]', "2 numbers in row 0 and 3 in row 1"),
        (b'v,y\n"[1, 2]",1\n"[1, 2, 3]",2\n', "2 numbers in row 0 and 3 in row 1"),
        (b'[{"v": [1, 2]}, {"v": [1, null]}]', "missing number inside the vector of row 1"),
        (b'v,y\n"[1, 2]",1\n"[1, nan]",2\n', "missing number inside the vector of row 1"),
        (b'v,y\n"[1, 2]",1\n"[1, inf]",2\n', "infinity in row 1"),
        (b"v,y\n[0.1 0.2 0.3],1\n[0.1 ... 0.3],2\n", "in row 1, which is not a vector"),
        (b'[{"v": ["a", "b"]}]', "numbers alone"),
        (b'[{"v": [[1], [2]]}]', "numbers alone"),
        (b'[{"v": [1, 2]}, {"v": 3}]', "in every row a list of numbers"),
        (b'[{"v": [1, 2]}, {"v": "ab"}]', "in every row a list of numbers"),
    ],
)
def test_faulty_vectors_are_refused(body, message):
    with pytest.raises(TableError, match=message):
        read_table(body)


@pytest.mark.parametrize(
    "cells", [["[0,5]", "[0,5]", "(5,9]"], ["[28, 12]", "[35]", "[1, 2, 3]"], ["[1]", "[2]"]]
)
def test_bins_and_lists_of_codes_stay_categories(cells):
    body = write_table(pl.DataFrame({"v": cells, "y": 1}), "csv")
    assert read_table(body)["v"].to_list() == cells


@pytest.mark.parametrize(
    "body",
    [
        b'{"v": [1, 2], "other": 3}',
        b'{"v": [[1, 2]]}',
        b'{"rows": [[[1, 2]]]}',
        b'{"rows": [[1, 2]]}',
        b'{"rows": [{"v": "[1, 2]"}]}',
    ],
)
def test_a_model_takes_one_vector_in_each_json_form(body):
    assert read_body(body, None, MODEL).frame.rows() == [([1, 2],)]


def test_a_model_takes_only_what_it_was_trained_on():
    missing = read_body(b'[{"v": null}]', None, MODEL).frame["v"]
    assert (column_type(missing), missing.to_list()) == ("vector", [None])
    with pytest.raises(TableError, match="not a vector"):
        read_body(b'[{"v": 3}]', None, MODEL)
    for type_ in ("number", "category"):
        with pytest.raises(TableError, match="a list in row 0"):
            read_body(b'[{"v": [3]}]', None, Expected({"v": type_}, frozenset("v")))


def test_concat_needs_one_length():
    single = FRAME.cast({"v": pl.Array(pl.Float32, 2)})
    assert concat_tables([single, FRAME]).equals(pl.concat([FRAME, FRAME]))
    with pytest.raises(TableError, match="of 2 numbers in dataset 0 of concat and of 3"):
        concat_tables([FRAME, read_table(b'[{"v": [1, 2, 3], "y": 1}]')])
