"""Files as other programs and people really save them."""

import bz2
import gzip
import io
import json
import zipfile
import zlib
from datetime import date, datetime, timedelta, timezone
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from voisin import read_table
from voisin.reading import Expected, TableError, TableTooLarge, limits, read_body, read_ready
from voisin.reading import column_type as type_of

PLAIN = b"x,y\n1,2\n3,4\n"


def column(*cells, **options):
    text = "\n".join(["c;y", *(f"{cell};1" for cell in cells)])
    return read_table(text.encode(), **options)["c"].to_list()


def sent(training, body):
    """The rows of a body, as a model trained on that file reads them."""
    table = read_body(training)
    types = {column.name: type_of(column) for column in table.frame.drop("y")}
    return read_body(body, None, Expected(types, frozenset(types), read_as=table.read_as)).frame


def parquet(values, **options):
    pq.write_table(pa.table({"c": values}), file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return file.getvalue()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1200 CC", "1500 CC"], [1200, 1500]),
        (["1 year", "2 years"], [1, 2]),
        (["7 Stück", "12 Stück"], [7, 12]),
        (["3G", "4G", "5G"], None),
        (["1", "2", "3+"], None),
        (["0-9", "10-19"], None),
        (["2010-11", "2011-12"], None),
        (["2024-03", "2024-11"], [date(2024, 3, 1), date(2024, 11, 1)]),
        (["2024-W05", "2024-W05-3"], [date(2024, 1, 29), date(2024, 1, 31)]),
        (["2024-060"], [date(2024, 2, 29)]),
        (["2024Q2"], [date(2024, 4, 1)]),
        (["20240131T083000Z"], [datetime(2024, 1, 31, 8, 30)]),
        (["01:00", "9:30 pm", "36:00:01"], [3600, 77_400, 129_601]),
        (["1 days 12:00:00", "PT1H30M", "P2D"], [129_600, 5400, 172_800]),
        (["P", "P", "F"], None),
        (["5 min", "2 h"], None),
        (["(4)", "5"], [-4, 5]),
    ],
)
def test_cells_mean_what_they_say(cells, values):
    assert column(*cells) == (values or cells)


@pytest.mark.parametrize(
    ("trained", "given", "units"),
    [
        ("2 kg", "500 g", "'g'.*'kg'"),
        ("$2", "5 €", r"'€'.*'\$'"),
        ("2", "5 pears", "'pears'.*plain"),
    ],
)
def test_another_unit_than_trainings_is_refused(trained, given, units):
    with pytest.raises(TableError, match=units):
        sent(f"w,y\n{trained},1\n".encode(), f"w\n{given}\n".encode())


@pytest.mark.parametrize(
    "body",
    [
        b'{"columns": ["x"], "index": [7], "data": [[1]]}',
        b'{"x": {"7": 1}}',
        b'{"7": {"x": 1}}',
        pd.DataFrame({"x": [1]}).to_json(orient="table").encode(),
        b'{"dataframe_split": {"columns": ["x"], "data": [[1]]}}',
        b'{"dataframe_records": [{"x": 1}], "params": {}}',
        b'{"instances": [[1]]}',
        b'{"inputs": {"x": [1]}}',
        b'{"rows": [[true]]}',
        b"x\nTrue\n",
        b" X ,z\n1,a\n",
    ],
)
def test_a_model_takes_a_row_as_other_tools_write_it(body):
    assert sent(PLAIN, body).to_dicts() == [{"x": 1}]


def test_a_header_in_another_case_must_be_the_only_fit():
    with pytest.raises(TableError, match="lacks the column 'ab'"):
        sent(b"ab,y\n1,2\n", b"AB,Ab\n1,2\n")


def test_milliseconds_since_1970_ask_for_iso_dates():
    with pytest.raises(TableError, match="send ISO dates"):
        sent(b"d,y\n2024-01-01,1\n", b'[{"d": 1704067200000}]')


@pytest.mark.parametrize(
    "body", [b"41,cook,low\n52,cook,low\n33,vet,high\n", b"0.5,1\n2.5,0\n1.5,1\n"]
)
def test_a_file_with_no_header_loses_no_row(body):
    with pytest.raises(TableError, match="header_row=none"):
        read_table(body)
    assert read_table(body, header_row="none").height == 3


@pytest.mark.parametrize("header", ["country,2019,2020", "0,1,2"])
def test_numbers_can_be_names(header):
    assert read_table(f"{header}\n7,8.5,9\n4,5.5,6\n".encode()).columns == header.split(",")


def test_a_row_of_units_is_skipped_and_no_other():
    table = read_body(b"who,w,t,n\n,kg,[days],-\n" + b"a,1,2,3\n" * 9)
    assert (table.frame.rows(), table.read_as.header_row) == ([("a", 1, 2, 3)] * 9, 0)
    assert read_table(b"sex,size,n\nm,L,\nf,S,2\n").height == 2
    assert read_table(b"a,b\n(4),($5)\n1,$2\n").rows() == [(-4, -5), (1, 2)]


def test_a_column_of_amounts_in_two_units_is_refused():
    with pytest.raises(TableError, match="'500 g' in row 12, among numbers in 'kg'"):
        column(*(f"{n} kg" for n in range(1, 13)), "500 g")


def test_a_name_can_start_as_a_compressed_file_does():
    assert read_table(b"x^2,y\n1,2\n").to_dicts() == [{"x^2": 1, "y": 2}]


def test_a_footer_is_skipped_but_not_a_row_that_was_cut_short():
    assert read_table(PLAIN + b"\nSource: a survey, 2024\nProvisional\n").height == 2
    with pytest.raises(TableError, match=r"Row 2 .* has 1 cells"):
        read_table(PLAIN + b"5\n")


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        zlib.compress,
        bz2.compress,
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: zipped({"rows.csv": data, "__MACOSX/._rows.csv": b"\0"}),
    ],
)
def test_a_compressed_file_is_read_within_the_limit(pack, monkeypatch):
    assert read_table(pack(PLAIN)).rows() == [(1, 2), (3, 4)]
    with pytest.raises(TableError, match="cannot be unpacked"):
        read_table(pack(PLAIN)[:-9][:24])
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(TableTooLarge):
        read_table(pack(PLAIN + b"5,6\n" * 300))


@pytest.mark.parametrize(
    ("encoding", "towns"),
    [
        ("cp1251", ["Самара", "Новосибирск", "Пермь"]),
        ("cp1253", ["Αθήνα", "Θεσσαλονίκη", "Πάτρα"]),
        ("cp932", ["東京都", "さいたま市", "ニセコ町"]),
        ("cp1252", ["Besançon", "Málaga", "Århus"]),
    ],
)
def test_a_legacy_encoding_is_told_and_then_holds_for_a_models_rows(encoding, towns):
    file = "".join(["town,y\n", *(f"{town},1\n" for town in 3 * towns)]).encode(encoding)
    assert read_table(file)["town"].to_list() == 3 * towns
    for used in (encoding, "utf-8", "utf-16"):
        assert sent(file, f"town\n{towns[2]}\n".encode(used)).item() == towns[2]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b'{"columns": {"a": [1], "b": [2], "a": [3]}}', "2 columns or fields are named 'a'"),
        (b"PAR1 cut short", "Parquet file cannot be read"),
        (parquet([1, 2])[:-20], "Parquet file cannot be read"),
        (zipped({"a.csv": PLAIN, "b.csv": PLAIN}), "send one table alone"),
    ],
)
def test_what_would_lose_data_is_refused(body, message):
    with pytest.raises(TableError, match=message):
        read_table(body)


LAST_DAY, INDIA, KEY = datetime(9999, 12, 31), timezone(timedelta(hours=5.5)), UUID(int=7)


@pytest.mark.parametrize(
    ("file", "value"),
    [
        (parquet([LAST_DAY], use_deprecated_int96_timestamps=True, store_schema=False), LAST_DAY),
        (parquet([datetime(2024, 1, 1, tzinfo=INDIA)]), datetime(2023, 12, 31, 18, 30)),
        (parquet(["a"], use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"), "a"),
        (parquet(pa.array([KEY.bytes], pa.uuid())), str(KEY)),
        (parquet(["1.5", " "]), 1.5),
        (parquet(["15", "7"]), "15"),
        (pd.DataFrame({"c": pd.Categorical([10, 2])}).to_parquet(), "10"),
    ],
)
def test_parquet_from_other_writers(file, value):
    assert read_table(file)["c"][0] == value


@pytest.mark.parametrize(
    "frequency",
    [
        "M",
        "3M",
        "D",
        "h",
        "min",
        "Y",
        "Y-JUN",
        "Q",
        "Q-FEB",
        "W",
        "W-MON",
        "W-WED",
        "W-THU",
        "W-SAT",
    ],
)
def test_a_period_is_its_start(frequency):
    periods = pd.period_range("2020-01-15", periods=2, freq=frequency)
    file = pd.DataFrame({"c": periods}).to_parquet()
    assert read_table(file)["c"].to_list() == list(periods.start_time)


def test_a_workbooks_durations_are_seconds():
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "c")
        sheet.write_column(1, 0, [0.25, 1.5], book.add_format({"num_format": "[h]:mm"}))
    assert read_table(file.getvalue())["c"].to_list() == [21_600, 129_600]


def test_an_xls_workbook():
    book = xlwt.Workbook()
    sheet = book.add_sheet("Sales")
    for at, cell in enumerate(["x", "y", 1, "é", 3, "b"]):
        sheet.write(*divmod(at, 2), cell)
    book.save(file := io.BytesIO())
    assert read_table(file.getvalue()).rows() == [(1, "é"), (3, "b")]


@pytest.mark.parametrize(
    "last",
    [
        *("[0.1, 1e-320]", "[1, null]", "[true, 9007199254740993]", '[1, "2"]', "[1]", "[1, 2, 3]"),
        *("3", "null", "[1, [2]]", "[1, {}]", "[1, 1e999]", "[1, NaN]", "[1, 02]", "[1, 2],"),
    ],
)
def test_long_rows_of_numbers_are_read_as_any_others(last):
    expected = Expected({"a": "number", "b": "number"}, frozenset("ab"))
    body = f'{{"rows": [{json.dumps([[0.25, 2]] * 500)[1:-1]}, {last}]}}'.encode()

    def outcome(read):
        try:
            return pd.DataFrame({name: list(read()[name]) for name in "ab"}, dtype=float).to_csv()
        except TableError as error:
            return str(error)

    quick = outcome(lambda: read_ready(body, expected))
    assert quick == outcome(lambda: read_body(body, None, expected).frame)
