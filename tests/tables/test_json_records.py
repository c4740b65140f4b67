"""A large body of records takes another parser, which must never give another table."""

import json

import pytest

from tables.outcomes import assert_same_outcome, outcome
from voisin.reading import Expected, json_records, limits, read_table

N_ROWS = 8000
FORMS = {
    "array": lambda rows: json.dumps(rows),
    "compact": lambda rows: json.dumps(rows, separators=(",", ":"), ensure_ascii=False),
    "rows": lambda rows: json.dumps({"rows": rows}),
    "indented": lambda rows: json.dumps({"rows": rows}, indent=1).replace("\n", "\r\n"),
    "lines": lambda rows: "\n".join(map(json.dumps, rows)) + "\n",
}
TYPES = {"n": "number", "x": "number", "a:b": "category", "on": "boolean", "day": "datetime"}
MODEL = Expected(TYPES, frozenset(TYPES), keep=("code",))


def records():
    return [
        {
            "n": None if i % 7 == 3 else i,
            "x": i / 7 if i % 2 else i,
            "a:b": ["é: 1", 'say "hi"', " padded ", "", None, "NA", "back\\"][i % 7],
            "on": [True, False, None][i % 3],
            "day": f"2024-01-{i % 28 + 1:02}",
            "code": f"{i % 100:03}",
            "nothing": None,
        }
        for i in range(N_ROWS)
    ]


def assert_both_parsers_agree(data, expected, monkeypatch):
    assert len(data) > json_records.LEAST_BYTES
    quick = outcome(data, expected)
    monkeypatch.setattr(json_records, "LEAST_BYTES", 2 * len(data))
    slow = outcome(data, expected)
    assert_same_outcome(quick, slow)


@pytest.mark.parametrize("expected", [None, MODEL])
@pytest.mark.parametrize("form", FORMS)
def test_usual_records_make_no_python_objects(form, expected, monkeypatch):
    data = FORMS[form](records()).encode()
    assert len(json_records.read_records(data, expected).columns[0]) == N_ROWS
    assert_both_parsers_agree(data, expected, monkeypatch)


@pytest.mark.parametrize("form", FORMS)
def test_fields_that_widen_or_appear_late_make_no_python_objects(form, monkeypatch):
    rows = records()
    rows[3000]["n"], rows[5000]["nothing"], rows[-1]["late"] = 0.5, "2024-01-01", True
    data = FORMS[form](rows).encode()
    assert json_records.read_records(data, None).columns[-1].to_list()[-2:] == [None, True]
    assert_both_parsers_agree(data, None, monkeypatch)


def test_late_fields_cannot_pad_a_table_past_the_limit(monkeypatch):
    rows = [{f"x{i // 2000}": 1.0, "text": "a" * 30} for i in range(N_ROWS)]
    monkeypatch.setattr(limits, "MAX_CELLS", 4 * N_ROWS)
    assert json_records.read_records(FORMS["lines"](rows).encode(), None) is None


@pytest.mark.parametrize("row", [0, -1])
def test_one_wide_record_does_not_pad_the_others_for_a_model(row):
    rows = [{"x": i + 0.5} for i in range(30_000)]
    rows[row] |= {f"k{i}": 1 for i in range(100)}
    data, expected = FORMS["lines"](rows).encode(), Expected({"x": "number"}, frozenset("x"))
    assert json_records.read_records(data, expected) is None
    assert read_table(data, expected=expected).frame.shape == (30_000, 1)


@pytest.mark.parametrize("expected", [None, MODEL])
@pytest.mark.parametrize("row", [0, N_ROWS - 2])
@pytest.mark.parametrize("form", ["rows", "lines"])
@pytest.mark.parametrize(
    "change",
    [
        {"n": 2.7},
        {"n": "12"},
        {"n": True},
        {"n": 2**64 - 1},
        {"x": 10**30},
        {"x": float("nan")},
        {"x": [1]},
        {"a:b": 3.0},
        {"a:b": "}, {"},
        {"a:b": "\ud800"},
        {"day": "31/01/2024"},
        {"nothing": 1},
        {"new": 1},
        {" n": 1},
        {"*": 1},
        {"n\0": 1},
        {"x": ...},
        {"code": ...},
        {"nothing": ...},
        {"n": ..., "a:b": ":"},
        {"n": ..., "m": 1},
    ],
    ids=ascii,
)
def test_one_odd_record(change, form, row, expected, monkeypatch):
    rows = records()
    rows[row] = {name: value for name, value in (rows[row] | change).items() if value is not ...}
    assert_both_parsers_agree(FORMS[form](rows).encode(), expected, monkeypatch)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[:-1],
        lambda text: text[:-2] + ",]}",
        lambda text: text.replace("}, {", "} {", 1),
        lambda text: text.replace("}, {", "}, null, {", 1),
        lambda text: text.replace("}, {", '}], "more": [{', 1),
        lambda text: text.replace('"n": 7000,', '"n": 1, "n": 7000,'),
    ],
)
def test_a_damaged_array(damage, monkeypatch):
    assert_both_parsers_agree(damage(FORMS["rows"](records())).encode(), None, monkeypatch)


@pytest.mark.parametrize(
    "lines", [b'{"x":1}{"x":2}\n', b'{\n  "x": 1,\n  "t": "aaaaaaaa"\n}\n', b'{"x":1},\n{"x":2}\n']
)
def test_records_that_are_not_one_to_a_line(lines, monkeypatch):
    assert_both_parsers_agree(lines * 20_000, None, monkeypatch)
