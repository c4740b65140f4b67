import csv
from datetime import date, datetime

import polars as pl
import pytest

from voisin.reading import TableError
from voisin_service.operations.concat import concat_tables
from voisin_service.table_files import write_table


def cells(frame):
    return list(csv.reader(write_table(frame, "csv").decode().splitlines()))


def test_csv_holds_no_formula():
    frame = pl.DataFrame({"=a": ["=1+1", "@x", " +A1", "-1+1", "-5", "a=b"], "n": [-1.5] * 6})
    header, *rows = cells(frame)
    assert header == ["'=a", "n"]
    assert [row[0] for row in rows] == ["'=1+1", "'@x", "' +A1", "'-1+1", "-5", "a=b"]
    assert {row[1] for row in rows} == {"-1.5"}


def test_csv_writes_lists_and_lone_missing_values():
    assert cells(pl.DataFrame({"set": [["=a", "b"], None]})) == [["set"], ["'=a|b"], [""]]


def test_csv_of_no_rows_has_its_header():
    assert cells(pl.DataFrame(schema={"a": pl.String, "^b$": pl.Int64})) == [["a", "^b$"]]


def test_concat_matches_by_name_and_widens():
    first = pl.DataFrame(
        {"n": [1], "day": [date(2024, 1, 31)], "flag": pl.Series([None], dtype=str)}
    )
    second = pl.DataFrame({"flag": [True], "day": [datetime(2024, 2, 1, 9)], "n": [2.5]})
    assert concat_tables([first, second]).rows() == [
        (1.0, datetime(2024, 1, 31), None),
        (2.5, datetime(2024, 2, 1, 9), True),
    ]


@pytest.mark.parametrize(
    ("other", "message"),
    [({"a": [1], "b": [2]}, "has the column 'b'"), ({"a": ["x"]}, "'a' is a number .* category")],
)
def test_concat_refuses_a_mismatch(other, message):
    with pytest.raises(TableError, match=message):
        concat_tables([pl.DataFrame({"a": [1]}), pl.DataFrame(other)])
