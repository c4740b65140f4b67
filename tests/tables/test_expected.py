"""Rows sent to a model are read as training's were."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from voisin.reading import Expected, ReadAs, TableError, conform, read_body
from voisin_service.table_files import write_table

MODEL = Expected({"x": "number", "zip": "category"}, frozenset({"x", "zip"}))


def rows(body, expected=MODEL):
    return read_body(body, None, expected).frame.rows()


def one_column(type_, **training):
    return Expected({"x": type_}, frozenset("x"), read_as=ReadAs(format="csv", **training))


@pytest.mark.parametrize(
    "body",
    [
        b'{"rows": [[1.5, "75001"]]}',
        b'{"rows": [{"zip": 75001, "x": "1.5", "other": {"deep": []}}]}',
        b'{"rows": [{"zip ": 75001.0, "x": 1.5}]}',
        b'{"columns": {"zip": ["75001"], "other": [], "x": [1.5]}}',
        b"when;zip;when;x\n01/02/2024;75001;inf;1,5\n",
        write_table(pl.DataFrame({"other": [[1]], "zip": [75001], "x": [1.5]}), "parquet"),
    ],
)
def test_columns_are_matched_by_name_and_others_ignored(body):
    assert rows(body) == [(1.5, "75001")]


@pytest.mark.parametrize("body", [b'{"rows": [[null, null]]}', b'{"rows": [["NA", ""]]}'])
def test_missing_values_have_the_type_of_training(body):
    frame = read_body(body, None, MODEL).frame
    assert frame.rows() == [(None, None)]
    assert frame["x"].dtype.is_numeric()
    assert frame["zip"].dtype == pl.String


@pytest.mark.parametrize("type_", ["number", "boolean", "category", "datetime"])
def test_an_empty_column_can_be_any_type(type_):
    assert rows(b"x,n\n,1\n", one_column(type_)) == [(None,)]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"x,zips\n1,a\n", "lacks the column 'zip'.* Rename 'zips'"),
        (b"x,Zip,ZIP\n1,a,b\n", "lacks the column 'zip'"),
        (b'[{"x": 1, "zip": "a"}, {"x": 2}]', "Row 1 lacks the column 'zip'"),
        (b'{"rows": [[1, "a"], [2]]}', "Row 1 has 1 values; send 2, in the order 'x', 'zip'"),
        (b'{"rows": [[1, "a"], ["yes", "a"]]}', "'x' has 'yes' in row 1, which is not a number"),
        (b"x,zip\nabc,a\n", "'x' has 'abc' in row 0"),
        (b"x,zip\ninf,a\n", "infinite"),
        (b"x,zip,x\n1,a,2\n", "2 columns are named 'x'"),
    ],
)
def test_refusals_name_the_cause(body, message):
    with pytest.raises(TableError, match=message):
        rows(body)


def test_optional_columns_are_read_if_present():
    expected = replace(MODEL, required=frozenset("x"))
    assert rows(b'[{"x": 1}]', expected) == [(1,)]
    assert rows(b'[{"x": 1}, {"x": 2, "zip": 3}]', expected) == [(1, None), (2, "3")]


def test_positional_names_the_cells_of_lists():
    assert rows(b'{"rows": [["a", 1]]}', replace(MODEL, positional=("zip", "x"))) == [(1, "a")]


def test_lists_have_all_the_optional_columns_or_none():
    types = {"x": "number", "shop": "category", "till": "category"}
    expected = Expected(types, frozenset("x"), optional=("shop", "till"))
    assert rows(b"[[1, 17.0, 2]]", expected) == [(1, "17", "2")]
    assert rows(b"[[1], [2]]", expected) == [(1,), (2,)]
    with pytest.raises(TableError, match="Row 0 has 2 values; send 3"):
        rows(b"[[1, 17]]", expected)
    with pytest.raises(TableError, match="Row 1 has 3 values; send 1"):
        rows(b"[[1], [1, 17, 2]]", expected)
    labelled = replace(expected, types=types | {"y": "number"}, positional=(*types, "y"))
    assert read_body(b"[[1, 5]]", None, labelled).frame.to_dicts() == [{"x": 1, "y": 5}]


def test_training_holds_only_where_the_batch_is_open():
    german = one_column("number", separator=";", decimal=",")
    assert rows(b"x;n\n3.353;1\n", german) == [(3353,)]
    assert rows(b"x\n1,234\n", german) == [(1.234,)]
    assert rows(b"x;n\n3.35;1\n", german) == [(3.35,)]
    assert rows(b"x,n\n3.353,1\n", german) == [(3.353,)]
    assert rows(b'{"rows": [[3.353], ["NA"]]}', german) == [(3.353,), (None,)]
    american = one_column("datetime", date_order="mdy")
    assert rows(b'{"rows": [["01/02/2024"]]}', american) == [(date(2024, 1, 2),)]
    assert rows(b"x\n01/02/2024\n31/01/2024\n", american)[0] == (date(2024, 2, 1),)
    with pytest.raises(TableError, match="date_order="):
        rows(b"x\n01/02/2024\n", one_column("datetime"))


def test_the_missing_values_of_training_hold():
    assert rows(b'{"rows": [[-999], [1]]}', one_column("number", missing=["-999"])) == [
        (None,),
        (1,),
    ]
    assert rows(b'{"rows": [["NA"]]}', one_column("category", missing=["NA"])) == [(None,)]


def test_kept_columns_are_copied_as_written():
    expected = replace(one_column("number"), keep=("id", "n", "day", "price", "far"))
    body = b"x;id;n;day;price;far\n1;007;12;01/02/2024;1.230;inf\n"
    assert rows(body, expected) == [(1, "007", 12, "01/02/2024", "1.230", "inf")]
    expected = replace(expected, keep=("id",))
    assert rows(b'[{"x": 1, "id": "12"}]', expected) == [(1, "12")]
    assert rows(b"x;id\n1;1.000\n2;3.353\n", expected) == [(1, "1.000"), (2, "3.353")]
    with pytest.raises(TableError, match="lacks the column 'id'"):
        rows(b'{"rows": [[1]]}', expected)


def test_conform_gives_a_dataset_the_types_of_training():
    dataset = pl.DataFrame({"id": ["007"], "zip": [75001], "x": ["01"], "other": [1]})
    assert conform(dataset, replace(MODEL, keep=("id",))).rows() == [(1, "75001", "007")]
    with pytest.raises(TableError, match="lacks the column 'zip'"):
        conform(dataset.drop("zip"), MODEL)
    with pytest.raises(TableError, match="not a number"):
        conform(dataset.with_columns(x=date(2024, 1, 31)), MODEL)
