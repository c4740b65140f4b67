"""A file as people save it gives the clean file's frame, or a refusal that names the cause."""

from datetime import date

import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from voisin.reading import ReadOptions, TableError, read_body

CLEAN = "town,area,rooms,sold\nSète,12.5,3,2024-01-31\nLyon,,2,2024-02-03\nNice,7.25,5,\n"
FRAME = pl.DataFrame(
    {
        "town": ["Sète", "Lyon", "Nice"],
        "area": [12.5, None, 7.25],
        "rooms": [3, 2, 5],
        "sold": [date(2024, 1, 31), date(2024, 2, 3), None],
    }
)
SEMICOLONS = CLEAN.replace(",", ";")
QUOTED = "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines())
SAVED_AS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "separator hint": "sep=;\r\n" + SEMICOLONS,
    "Windows line ends": CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "quotes": QUOTED,
    "padding": CLEAN.replace(",", " , "),
    "padded quotes": QUOTED.replace(",", ", "),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("\n", ",\n", 1),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n") + "  \n",
    "blank rows": CLEAN.replace("Lyon", ",,,\nLyon") + ",,,\n",
    "title": "Sales\n\n" + CLEAN,
    "title with a comma": "Sales, by town\n" + CLEAN,
    "padded title": "Sales,,,\n,,,\n" + CLEAN,
    "comments": "# Exported on 1 May, 2024\n# Source: registry\n" + CLEAN,
    "group names": "Place,Size,,\n" + CLEAN,
    "placeholders": CLEAN.replace(",,", ",#N/A,").replace(",\n", ",NA\n"),
    "decomposed accents": CLEAN.replace("è", "e\u0300"),
}


def read(text, **options):
    return read_body(text.encode(), ReadOptions(**options)).frame


@pytest.mark.parametrize("form", SAVED_AS)
def test_saved_forms_give_the_clean_frame(form):
    assert_frame_equal(read(SAVED_AS[form]), FRAME)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_encodings_are_told_from_the_content(encoding):
    table = read_body(CLEAN.encode(encoding))
    assert_frame_equal(table.frame, FRAME)
    assert table.read_as.encoding == encoding


def test_an_accent_far_into_the_file_is_read():
    text = "town,n\n" + "Lyon,1\n" * 60_000 + "Sète,2\n"
    assert read_body(text.encode("cp1252")).frame["town"][-1] == "Sète"


def test_other_encodings_are_given():
    table = read_body("город,n\nОмск,1\n".encode("cp1251"), ReadOptions(encoding="cp1251"))
    assert table.frame.to_dicts() == [{"город": "Омск", "n": 1}]


@pytest.mark.parametrize("encoding", ["utf-8", "no-such", "hex"])
def test_a_wrong_encoding_is_refused(encoding):
    with pytest.raises(TableError, match="send the right encoding"):
        read_body(CLEAN.encode("cp1252"), ReadOptions(encoding=encoding))


def test_read_as_records_the_choices():
    read_as = read_body(b"Title\na;b\n1,5;31/01/2024\n").read_as
    assert (read_as.separator, read_as.decimal, read_as.date_order) == (";", ",", "dmy")
    assert (read_as.format, read_as.header_row, read_as.missing) == ("csv", 1, None)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (pd.DataFrame({"x": [1.5, 2]}).to_csv(), {"Unnamed: 0": [0, 1], "x": [1.5, 2]}),
        (pd.DataFrame([[5, 6]]).to_csv(index=False), {"0": [5], "1": [6]}),
        ('"","x","y"\n"1",NA,"a"\n', {"Unnamed: 0": [1], "x": ["NA"], "y": ["a"]}),
        ('"x","y"\n"r1",2,3\n', {"Unnamed: 0": ["r1"], "x": [2], "y": [3]}),
        ("a,,c\nx,y,z\nu,v,w\n", {"a": ["x", "u"], "Unnamed: 1": ["y", "v"], "c": ["z", "w"]}),
        ("a,b,\n1,2,3\n", {"a": [1], "b": [2], "Unnamed: 2": [3]}),
        ("Title\nland,2019,2020\nFR,1,2\n", {"land": ["FR"], "2019": [1], "2020": [2]}),
        ("#,x\n1,2\n", {"#": [1], "x": [2]}),
        ("[id],x\n1,2\n", {"[id]": [1], "x": [2]}),
        ("BMI,x\n1,2\n", {"BMI": [1], "x": [2]}),
        ("a,tags\n1,x;y\n2,u;v\n", {"a": [1, 2], "tags": ["x;y", "u;v"]}),
        ("a;price, EUR\nx;1,5\n", {"a": ["x"], "price, EUR": [1.5]}),
        ('a,b\n5" pipe,1\n6" pipe,2\n', {"a": ['5" pipe', '6" pipe'], "b": [1, 2]}),
        ('"a\nb",c\n"x,\n""y""",\nz,1\n', {"a\nb": ['x,\n"y"', "z"], "c": [None, 1]}),
        ("a,b\n1,\n2,\n", {"a": [1, 2], "b": [None, None]}),
        ("x\n1\n\n3\n\n", {"x": [1, None, 3]}),
        ('x\n1\n""\n', {"x": [1, None]}),
        ("x\r1\r3\r\r", {"x": [1, 3]}),
        ("x\n1,5\n2\n", {"x": [1.5, 2]}),
        ('name\n"Doe, J"\nRoe\n', {"name": ["Doe, J", "Roe"]}),
        ('name\n"Doe; J"\nRoe\n', {"name": ["Doe; J", "Roe"]}),
        ("full name\nJo Doe\n", {"full name": ["Jo Doe"]}),
    ],
)
def test_headers_and_cells(text, columns):
    assert read(text).to_dict(as_series=False) == columns


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (" \n\n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\n,\n", "no rows"),
        ("a,a\n1,2\n", "2 columns are named 'a'"),
        ("a,b,c\n1,2,3\n4,5\n6,7,8\n", "Row 1 .* 2 cells"),
        ('a,b,c\n"x,y",2,3\n4,5\n', "Row 1 .* 2 cells"),
        ("a,b\n1,2\n3,4,5\n", "Row 1 .* 3 cells"),
        ("a,b\n1,5,2\n3,4,5\n", "Row 0 .* 3 cells"),
        ("a,b\nx,y\nu,v,w\nr,s,t\n", "Row 1 .* 3 cells"),
        ("^a$,b\n1,2\n", "cannot be named"),
        ('a,b\n1,2\n3,"x\n4,5\n', "Row 1 has a quote"),
        ("5.1,3.5,setosa\n4.9,3.0,setosa\n", "add a header"),
        ("a,b\nx,1\ny,2\nTotal,3\n", "Row 2 .* total"),
        ("a,b\nlength,mass\n1.5,2.5\n2.5,1.5\n", "'length' in row 0"),
        ("a b\n1 2\n3 4\n", "separator=space"),
        ("<html><body>Sign in</body></html>", "HTML"),
        ("\x1f\x00\x01\x02\x03\x04\x05", "known format"),
    ],
)
def test_refusals_name_the_cause(text, message):
    with pytest.raises(TableError, match=message):
        read(text)


def test_a_company_named_total_is_a_row():
    assert read("firm,n\nBP,1\nShell,2\nTotal,7\n").height == 3


def test_options_settle_the_layout():
    assert read("a  b\n1  2\n", separator="space").to_dicts() == [{"a": 1, "b": 2}]
    assert read("10,20\n1,2\n", header_row=0).columns == ["10", "20"]
    with pytest.raises(TableError, match="not one character"):
        read(CLEAN, separator=";;")


def test_five_thousand_columns():
    frame = pl.DataFrame({f"f{i}": [i + 0.5, -1.25] for i in range(5000)})
    assert read(frame.write_csv()).equals(frame)
