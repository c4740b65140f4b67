import json
from datetime import date

import pytest

from voisin.reading import (
    Concat,
    DatasetReference,
    Expected,
    ReadOptions,
    TableError,
    read_body,
    read_ready,
)


@pytest.mark.parametrize(
    "body",
    [
        b'{"rows": [{"a": 1, "b": "x"}, {"b": null, "a": 2}]}',
        b'{"columns": {"a": [1, 2], "b": ["x", ""]}}',
        b' [{"a": 1, "b": "x"}, {"a": 2}]',
        b'{"a": 1, "b": "x"}\r\n\r\n{"a": "2", "b": null}\r\n',
        b'{\n  "a": 1,\n  "b": "x"\n}\n{\n  "a": 2\n}\n',
        '[{"a": 1, "b": "x"}, {"a": 2}]'.encode("utf-8-sig"),
        '[{"a": 1, "b": "x"}, {"a": 2}]'.encode("utf-16"),
    ],
)
def test_every_form_gives_the_same_table(body):
    assert read_body(body).frame.to_dict(as_series=False) == {"a": [1, 2], "b": ["x", None]}


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1, 2.5", [1.0, 2.5]),
        ('1.234, "NA", "2,5"', [1.234, None, 2.5]),
        ('"1.234"', [1.234]),
        ('"2024-01-31", null', [date(2024, 1, 31), None]),
        ('" a", "a"', [" a", "a"]),
        ('"a", 1, true, "b"', ["a", "1", "true", "b"]),
        ("18446744073709551615", ["18446744073709551615"]),
        (f"{10**22 + 1}, {10**22 + 2}, null", [f"{10**22 + 1}", f"{10**22 + 2}", None]),
        (f'"a", {10**22 + 1}', ["a", f"{10**22 + 1}"]),
        ("1e22, 2.5", [1e22, 2.5]),
        ("true, null", [True, None]),
        ("null", [None]),
    ],
)
def test_cells(cells, values):
    assert read_body(f'{{"columns": {{"x": [{cells}]}}}}'.encode()).frame["x"].to_list() == values


def test_a_single_line_of_json_lines_is_a_row():
    assert read_body(b'{"a": 1, "b": 2}\n').frame.rows() == [(1, 2)]


def test_references_are_handed_to_the_caller():
    assert read_body(b'{"dataset": "ds_1"}') == DatasetReference("ds_1")
    assert read_body(b'{"concat": ["ds_1", "ds_2"]}') == Concat(["ds_1", "ds_2"])


@pytest.mark.parametrize("body", [b'{"dataset": "ds_1"}', b'{"concat": ["ds_1"]}'])
def test_reading_options_are_not_ignored_for_a_reference(body):
    with pytest.raises(TableError, match="'missing' cannot apply"):
        read_body(body, ReadOptions(missing=["-999"]))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"[]", "no rows"),
        (b"{}", "no rows"),
        (b'{"rows": []}', "no rows"),
        (b'{"columns": {"a": []}}', "no rows"),
        (b'{"row": [{"a": 1}]}', "fields 'row'"),
        (b'{"rows": [{"a": 1}], "kep": "a"}', "'kep'"),
        (b'{"rows": [[1, 2]]}', "do not name their columns"),
        (b'{"rows": [{"a": 1}, 2]}', "Row 1"),
        (b'{"rows": [{"a": 1}, {"a": [2]}]}', "'a' has a list or an object in row 1"),
        (b'{"columns": {"a": [1], "b": [1, 2]}}', "'b' has 2 values"),
        (b'{"columns": {"a": 1}}', "send a list"),
        (b'[{"a": NaN}]', "missing one is null"),
        (b'[{"a": 1e999}]', "finite"),
        (b'{"a": 1}\n{"a": 2}\n{"a": }', "line 3"),
        (b'[{"a": "\xe9t\xe9"}]', "encoding"),
        (b'// exported\n[\n {"a": 1, "b": 2}]', "comment"),
        (b'/* two\nlines */ {"rows": [{"a": 1}]}', "comment"),
        (b'# exported\n{"a": 1}\n{"a": 2}', "comment"),
        (b'{"dataset": 1}', "must be an id"),
        (b'{"concat": []}', "must list ids or names"),
    ],
)
def test_refusals_name_the_cause(body, message):
    with pytest.raises(TableError, match=message):
        read_body(body)


NUMBERS = Expected({"a": "number", "b": "number"}, frozenset("ab"))


@pytest.mark.parametrize("copies", [1, 2000])
@pytest.mark.parametrize("form", ["lists", "columns", "records"])
def test_ready_rows_are_what_the_reader_gives(form, copies):
    rows = [[1, 2.5], [-3e20, 4]] * copies
    body = {
        "lists": {"rows": rows},
        "columns": {"columns": {"b": [row[1] for row in rows], "a": [row[0] for row in rows]}},
        "records": [{"b": b, "a": a} for a, b in rows],
    }[form]
    data = json.dumps(body).encode()
    expected = read_body(data, expected=NUMBERS).frame.to_dict(as_series=False)
    assert {name: list(values) for name, values in read_ready(data, NUMBERS).items()} == expected


@pytest.mark.parametrize("copies", [1, 2000])
@pytest.mark.parametrize("odd", [[1], [[1], 2], ["a", 2], 1, [], {"a": 1}])
def test_an_odd_row_is_named_in_a_body_of_any_size(odd, copies):
    data = json.dumps({"rows": [[1, 2]] * copies + [odd]}).encode()
    with pytest.raises(TableError, match=f"(?i)row {copies}"):
        read_ready(data, NUMBERS)


def test_a_name_that_could_not_be_stored_is_refused():
    with pytest.raises(TableError, match="cannot be named"):
        read_body(b'[{"a\\u0000b": 1}]')


@pytest.mark.parametrize(
    "last", ['{"a": 1, "t": "x", "a": 2}', '{"a"\n:1, "t": "x", "\\u0061" : 2}', '{"a": 1, "a": 2}']
)
@pytest.mark.parametrize("text", ["10:30", 'a \\": b'])
def test_a_repeated_field_is_found_in_a_long_body(last, text):
    records = f'{{"a": 1, "t": "{text}"}}, ' * 5000
    assert read_body(f'{{"rows": [{records}{{"a": 3}}]}}'.encode()).frame["a"][-1] == 3
    with pytest.raises(TableError, match="2 columns or fields are named 'a'"):
        read_body(f'{{"rows": [{records}{last}]}}'.encode())
