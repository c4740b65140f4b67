import gc
import io
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from voisin.reading import ReadOptions, TableError, TableTooLarge, limits, read_body
from voisin_service.table_files import write_table

TABLE = [["a", "b"], [1, "x"], [2, "y"]]


def workbook(at=(0, 0), **sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(at[0] + number, at[1], row)
    return buffer.getvalue()


def test_a_sheet_keeps_its_types_and_every_digit():
    frame = pl.DataFrame(
        {
            "small": [1e-12, 0.123456789012345],
            "whole": [1, None],
            "zip": ["01000", "75001"],
            "flag": [True, False],
            "day": [date(2024, 1, 31), None],
            "moment": [datetime(2024, 1, 31), datetime(2024, 1, 31, 10, 30)],
        }
    )
    body = workbook(at=(2, 1), Sales=[["Title"], [], frame.columns, *frame.rows()])
    table = read_body(body)
    assert_frame_equal(table.frame, frame, check_exact=True)
    assert (table.read_as.sheet, table.read_as.header_row) == ("Sales", 4)


def test_a_decimal_comma_in_text_leaves_stored_numbers_alone():
    body = workbook(
        Data=[["a", "b", "c"], [1.234, "1,5", 1], ["n/a", "3.353", "NA"], [1e-12, 2, 3]]
    )
    assert read_body(body).frame.rows() == [(1.234, 1.5, 1), (None, 3353, None), (1e-12, 2, 3)]


def test_notes_and_empty_sheets_are_passed_over():
    body = workbook(Notes=[["Read me"], ["Thanks"]], Data=TABLE, Empty=[])
    assert read_body(body).read_as.sheet == "Data"


def test_several_tables_need_sheet():
    body = workbook(One=TABLE, Two=TABLE[:2])
    with pytest.raises(TableError, match="sheet=One"):
        read_body(body)
    with pytest.raises(TableError, match="no sheet 'Three'"):
        read_body(body, ReadOptions(sheet="Three"))
    assert read_body(body, ReadOptions(sheet="Two")).frame.height == 1


def test_an_empty_workbook_is_refused():
    with pytest.raises(TableError, match="empty"):
        read_body(workbook(Empty=[]))


@pytest.mark.parametrize("method", ["write_parquet", "write_ipc", "write_ipc_stream"])
def test_stored_types_become_the_four_column_types(method):
    stored = pl.DataFrame(
        {
            "byte": pl.Series([1], dtype=pl.UInt8),
            "nan": pl.Series([float("nan")], dtype=pl.Float32),
            "money": [Decimal("1.50")],
            "level": pl.Series(["1"], dtype=pl.Categorical),
            "zip": ["75001"],
            "day": ["2024-01-31"],
            "moment": pl.Series([datetime(2024, 1, 31, tzinfo=UTC)])
            .dt.convert_time_zone("Asia/Tokyo")
            .dt.cast_time_unit("ns"),
            "wait": [timedelta(minutes=1)],
            "hour": [time(10, 30)],
        }
    )
    buffer = io.BytesIO()
    getattr(stored, method)(buffer)
    frame = read_body(buffer.getvalue()).frame
    day, moment = date(2024, 1, 31), datetime(2024, 1, 31)
    assert frame.row(0) == (1, None, 1.5, "1", "75001", day, moment, 60.0, 37_800.0)
    assert (frame["byte"].dtype, frame["moment"].dtype) == (pl.Int64, pl.Datetime("us"))


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.Series([1.0, float("inf")]), "row 1, which is infinite"),
        (pl.Series([["a"]]), "numbers alone"),
        (pl.Series([b"\xff"]), "type Binary"),
        (pl.Series([10**8]).cast(pl.Date), "outside the years"),
        (pl.Series([], dtype=pl.Int64), "no rows"),
    ],
)
def test_columns_that_cannot_be_used_are_refused(column, message):
    with pytest.raises(TableError, match=message):
        read_body(write_table(column.to_frame("x"), "parquet"))


@pytest.mark.parametrize("format", ["parquet", "arrow", "xlsx"])
def test_a_cut_file_is_refused(format):
    frame = pl.DataFrame({"a": [1, 2]})
    body = workbook(Data=TABLE) if format == "xlsx" else write_table(frame, format)
    with pytest.raises(TableError, match=f"(?i){format}"):
        read_body(body[:-30])


@pytest.mark.parametrize(
    "method", ["write_parquet", "write_ipc", "write_ipc_stream", "write_excel"]
)
def test_a_damaged_file_is_read_or_refused(method):
    buffer = io.BytesIO()
    getattr(pl.DataFrame({"a": [1, None] * 8, "b": ["x", None] * 8}), method)(buffer)
    n_refused = 0
    for generator in map(random.Random, range(300)):
        body = bytearray(buffer.getvalue())
        body[generator.randrange(len(body))] = generator.randrange(256)
        try:
            read_body(bytes(body))
        except TableError:
            n_refused += 1
    assert n_refused > 30


def test_reading_parquet_leaves_no_metadata_for_the_collector():
    def count():
        return sum(type(held) is pq.FileMetaData for held in gc.get_objects())

    pl.DataFrame({"a": [1], "b": ["x"]}).write_parquet(file := io.BytesIO())
    gc.collect()
    gc.disable()
    try:
        before = count()
        read_body(file.getvalue())
        assert count() == before
    finally:
        gc.enable()


def test_a_saved_pandas_index_is_named_as_in_csv():
    body = pd.DataFrame({"a": [1, 2, 3]}, index=[9, 5, 7]).to_parquet()
    assert read_body(body).frame.columns == ["a", "Unnamed: 1"]


def test_a_sheet_with_one_far_cell_is_refused_before_it_is_loaded():
    with pytest.raises(TableTooLarge, match="cells in a sheet"):
        read_body(workbook(at=(1_000_000, 16_000), Data=TABLE))


@pytest.mark.parametrize(
    ("limit", "body"),
    [
        ("MAX_ROWS", b"a,b\n" + b"1,2\n" * 101),
        ("MAX_ROWS", b"a,b\r" + b"1,2\r" * 101),
        ("MAX_ROWS", write_table(pl.DataFrame({"a": [0] * 101}), "parquet")),
        ("MAX_COLUMNS", pl.DataFrame({f"c{i}": [1] for i in range(101)}).write_csv().encode()),
        ("MAX_CELLS", b"\n".join(b'{"c%d": 1}' % i for i in range(11))),
        ("MAX_UNPACKED_BYTES", write_table(pl.DataFrame({"a": ["text"] * 30}), "parquet")),
        ("MAX_UNPACKED_BYTES", workbook(Data=TABLE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(monkeypatch, limit, body):
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(TableTooLarge, match="more than 100 "):
        read_body(body)


def test_json_depth_is_limited():
    depth = limits.MAX_JSON_DEPTH + 2
    with pytest.raises(TableTooLarge, match="nested"):
        read_body(b"[" * depth + b"]" * depth)
