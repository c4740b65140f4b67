"""Each column gets the type that all its cells show, and nothing is guessed in silence."""

from datetime import date, datetime

import polars as pl
import pytest
from polars.testing import assert_series_equal

from voisin import column_type
from voisin.reading import ReadOptions, TableError, read_body

DAY = date(2024, 1, 31)


def read(cells, separator=";", **options):
    """Read the cells as the column x, beside one that says nothing about them."""
    lines = ["x" + separator + "n", *(f'"{cell}"{separator}1' for cell in cells)]
    return read_body("\n".join(lines).encode(), ReadOptions(**options)).frame["x"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "-2", "0", ""], [1, -2, 0, None]),
        (["1.0", "2"], [1.0, 2.0]),
        (["1e3", "2.5E-1", ".5"], [1000.0, 0.25, 0.5]),
        (["NA", "NaN", "#DIV/0!", "-", "4"], [None, None, None, None, 4]),
        (["NaN", "0.5"], [None, 0.5]),
        (["1,234.5", "12"], [1234.5, 12.0]),
        (["1.234,5", "1.000"], [1234.5, 1000.0]),
        (["1,5", "1.000"], [1.5, 1000.0]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1.234.567", "3.353"], [1234567, 3353]),
        (["1\u202f234,5", "1\xa0000"], [1234.5, 1000.0]),
        (["1'234.50"], [1234.5]),
        (["12,34,567"], [1234567]),
        (["$1,200.50", "-$3", "($4.00)", "$-5"], [1200.5, -3.0, -4.0, -5.0]),
        (["12,5 €", "3 €"], [12.5, 3.0]),
        (["12.5%", "0", "3 %"], [12.5, 0.0, 3.0]),
        (["−3", "4-", "１２"], [-3, -4, 12]),
        (["12 kg", "3kg"], [12, 3]),
        (["9223372036854775807"], [2**63 - 1]),
        (["true", "FALSE", "NA"], [True, False, None]),
        (["2024-01-31", "", "NaT"], [DAY, None, None]),
        (["2024/1/31", "31 Jan 2024", "January 31st, 2024", "31-Jan-24"], [DAY] * 4),
        (["31/01/2024", "01/02/2024"], [DAY, date(2024, 2, 1)]),
        (["1/31/24", "1/2/99"], [DAY, date(1999, 1, 2)]),
        (["01.02.2024"], [date(2024, 2, 1)]),
        (["01/01/2024"], [date(2024, 1, 1)]),
        (
            ["2024-01-31", "2024-01-31 10:30"],
            [datetime(2024, 1, 31), datetime(2024, 1, 31, 10, 30)],
        ),
        (["2024-01-31T01:00:00.5+01:00"], [datetime(2024, 1, 31, 0, 0, 0, 500_000)]),
        (
            ["1/31/2024 12:05 AM", "Wed, 31 Jan 2024 00:05:00 GMT"],
            [datetime(2024, 1, 31, 0, 5)] * 2,
        ),
    ],
)
def test_typed_columns(cells, values):
    assert_series_equal(read(cells), pl.Series("x", values))


@pytest.mark.parametrize(
    "cells",
    [
        ["yes", "no"],
        ["T", "F"],
        ["FR", "NA", "None"],
        ["75001", "01000"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["536365", "536366", "536367", "536368", "C536379"],
        ["0", "1", "2"] * 4 + ["3+"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "10.0.0.2"],
        ["5 min", "2 h"],
        ["10-20", "20-30"],
        ["10:30", "11:75"],
        ["true", "false", "maybe"],
        ["Paris", "paris"],
    ],
)
def test_labels_stay_as_written(cells):
    assert read(cells).to_list() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["12", "3.353"], r"'x' has '3.353' in row 1.* decimal=\. for 3.353 or decimal=, for 3353"),
        (["1,234"], "decimal="),
        (["01/02/2024"], "date_order=dmy for 2024-02-01 or date_order=mdy for 2024-01-02"),
        (["24-01-31"], "date_order=ymd"),
        (["1.5", "2,5"], "another decimal"),
        (["31/01/2024", "01/31/2024"], "another date_order"),
        (["1.5", "about 2", "3"], "'about 2' in row 1.* missing.* types=x:category"),
        (["2024-01-31", "2024-02-30"], "'2024-02-30' in row 1, which is not a date"),
        (["1.5", "-inf"], "row 1, which is infinite"),
        (["inf", "inf", "inf", "1.5"], "row 0, which is infinite"),
        (["1e999"], "infinite"),
        (["$5", "€6"], "'€6' in row 1.* one unit"),
        (["5%", "0.05"], "one unit"),
    ],
)
def test_refusals_name_the_cell_and_the_remedy(cells, message):
    with pytest.raises(TableError, match=message):
        read(cells)


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["3.353"], {"decimal": ","}, [3353]),
        (["3.353"], {"decimal": "."}, [3.353]),
        (["01/02/2024"], {"date_order": "mdy"}, [date(2024, 1, 2)]),
        (["24/01/31"], {"date_order": "ymd"}, [DAY]),
        (["FR", "NA"], {"missing": ["NA"]}, ["FR", None]),
        (["FR", "NA"], {"missing": [""]}, ["FR", "NA"]),
        (["-999,0", "refused", "NA", "1,5"], {"missing": ["-999,refused"]}, [None] * 3 + [1.5]),
        (["1", "2"], {"types": ["x:category,n:number"]}, ["1", "2"]),
        (["007"], {"types": ["x:number"]}, [7]),
        (["yes", "0"], {"types": ["x:boolean"]}, [True, False]),
        (["20240131"], {"types": ["x:datetime"]}, [DAY]),
    ],
)
def test_options_settle_a_column(cells, options, values):
    assert_series_equal(read(cells, **options), pl.Series("x", values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"types": ["x:text"]}, "COLUMN:TYPE"),
        ({"types": ["y:number"]}, "types names 'y'"),
        ({"types": ["x:datetime"]}, "not a date"),
        ({"decimal": ","}, "not a number with decimal=,"),
    ],
)
def test_options_that_do_not_fit_are_refused(options, message):
    with pytest.raises(TableError, match=message):
        read(["1.5"], **options)


def test_where_commas_separate_cells_the_point_is_decimal():
    assert read(["1.234"], ",").to_list() == [1.234]
    assert read(["52,000"], ",").to_list() == [52000]


def test_other_columns_settle_an_open_one():
    frame = read_body(b"a;b;c;d\n3.353;1,5;01/02/2024;31/01/2024\n").frame
    assert frame.row(0) == (3353, 1.5, date(2024, 2, 1), DAY)


@pytest.mark.parametrize("text", [b"a;b;c\n3.353;1,5;1.5\n", b'a,b\n3.353,"1,2"\n'])
def test_signs_that_disagree_settle_nothing(text):
    with pytest.raises(TableError, match=r"'a' has '3\.353'"):
        read_body(text)


def test_the_last_of_many_cells_decides_the_type():
    whole = [str(number) for number in range(60_000)]
    assert read([*whole, "2.7"])[-1] == 2.7
    assert read([*whole, "007"])[-1] == "007"
    with pytest.raises(TableError, match="'oops' in row 60000"):
        read([*whole, "oops"])


def test_column_type_names_every_dtype():
    frame = read_body(b"a,b,c,d,e,f\n1,1.5,true,x,2024-01-31,2024-01-31 10:00\n").frame
    types = ["number", "number", "boolean", "category", "datetime", "datetime"]
    assert list(map(column_type, frame)) == types
