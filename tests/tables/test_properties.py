"""Seeded properties: tables come back as they were saved, and nothing escapes as a crash."""

import csv
import io
from datetime import date, datetime

import orjson
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from voisin.reading import Expected, ReadOptions, TableError, read_body
from voisin_service.table_files import write_table

seeded = settings(max_examples=150, derandomize=True, database=None, deadline=None)

CELLS = [
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
    st.dates(date(1000, 1, 1)),
    st.datetimes(datetime(1000, 1, 1)),
    st.text('ab é,;"\n\t|', max_size=6).map("x{}x".format),
]
NAMES = ["a", "b c", "é", "a.*", "digits", "literal"]
PIECES = [
    *',,,;;\t\n\n\n\r"" .-/:%$()[]{}\0é−',
    *("a", "b", "*", "0", "1", "12", "234", "2024", "Jan", "NA", "inf", "e9", "true", "sep="),
    *("2024-01-31", "T23:59:60", "+99", "9" * 20, "a,b\n", '{"rows":', '{"a":'),
]
TYPES = st.sampled_from(["number", "boolean", "category", "datetime"])


@st.composite
def frames(draw):
    n_rows, n_columns = draw(st.integers(0, 6)), draw(st.integers(2, len(NAMES)))
    columns = {}
    for name in draw(st.permutations(NAMES))[:n_columns]:
        cell = draw(st.sampled_from(CELLS))
        # The first column has no holes, since a row of holes is a blank row.
        rest = st.lists(cell | st.none() if columns else cell, min_size=n_rows, max_size=n_rows)
        columns[name] = [draw(cell), *draw(rest)]
    return pl.DataFrame(columns)


@seeded
@given(frames(), st.sampled_from(["csv", "parquet", "arrow", "json"]))
def test_what_is_written_is_read_back(frame, format):
    body = orjson.dumps(frame.to_dicts()) if format == "json" else write_table(frame, format)
    read = read_body(body).frame
    assert (read.schema, read.rows()) == (frame.schema, frame.rows())


@seeded
@given(frames(), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans())
def test_any_dialect_gives_the_same_frame(frame, separator, line_end, quote_all):
    text = io.StringIO()
    quoting = csv.QUOTE_ALL if quote_all or line_end == "\r" else csv.QUOTE_MINIMAL
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([frame.columns, *frame.rows()])
    read = read_body(text.getvalue().encode("utf-16"), ReadOptions(decimal=".")).frame
    assert (read.schema, read.rows()) == (frame.schema, frame.rows())


def read_or_refusal(body, expected=None):
    try:
        return read_body(body, None, expected).frame
    except TableError as error:
        return str(error)


@seeded
@given(
    st.lists(st.integers(-(10**8), 10**8) | st.integers(-9999, 9999), min_size=1, max_size=4),
    st.integers(0, 4),
    st.sampled_from([".", ".,", ". ", ",", ",.", ",\xa0"]),
)
def test_numbers_are_read_right_or_refused(wholes, n_decimals, marks):
    values = [whole / 10**n_decimals for whole in wholes]
    local = str.maketrans({".": marks[0], ",": marks[1:]})
    lines = (f"{value:,.{n_decimals}f};k".translate(local) for value in values)
    result = read_or_refusal("\n".join(["x;k", *lines]).encode())
    assert "decimal=" in result if isinstance(result, str) else result["x"].to_list() == values


@seeded
@given(
    st.lists(st.dates(date(1970, 1, 1), date(2060, 1, 1)), min_size=1, max_size=3),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%y-%m-%d", "%d-%b-%y", "%B %d %Y"]),
)
def test_dates_are_read_right_or_refused(days, form):
    result = read_or_refusal("\n".join(["x,k", *(f"{day:{form}},k" for day in days)]).encode())
    assert "date_order=" in result if isinstance(result, str) else result["x"].to_list() == days


def assert_sound(result):
    if isinstance(result, str):
        assert "The table cannot be read" not in result  # the refusal that names no cause
        return
    assert result.height > 0
    for column in result:
        assert column.dtype in (pl.Int64, pl.Float64, pl.Boolean, pl.String, pl.Date, pl.Datetime)
        assert not column.dtype.is_float() or column.is_finite().all()
    assert len(orjson.loads(orjson.dumps(result.rows()))) == result.height


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=25).map("".join).map(str.encode) | st.binary())
def test_any_bytes_give_a_sound_table_or_a_refusal(body):
    assert_sound(read_or_refusal(body))


@seeded
@given(
    st.lists(
        st.lists(st.sampled_from(PIECES), max_size=4).map("".join) | st.none() | st.one_of(CELLS),
        min_size=1,
        max_size=4,
    ),
    st.none() | TYPES,
)
def test_any_cells_give_a_sound_table_or_a_refusal(cells, type_):
    expected = type_ and Expected({"a": type_}, frozenset("a"))
    body = orjson.dumps({"columns": {"a": cells}})
    assert_sound(read_or_refusal(body, expected))
