"""Long lists and columns take another parser, which must never give another table."""

import json
import random

import pytest

from tables.outcomes import assert_same_outcome, outcome
from voisin.reading import Expected, json_arrays, json_cells, read_table

TYPES = {"n": "number", "x": "number", "a:[b": "category", "on": "boolean", "day": "datetime"}
TYPES |= {"plain": "category", "whole": "number", "code": "category", "nothing": "number"}
MODEL = Expected(TYPES, frozenset(TYPES))
TEXTS = ["é: [1, 2]", 'say "hi", {', " padded ", "", None, "NA", "back\\", "null", "😀\n"]


def as_columns(rows):
    return {"columns": dict(zip(TYPES, zip(*rows, strict=True), strict=True))}


FORMS = {
    "rows": lambda rows: json.dumps({"rows": rows}),
    "bare": lambda rows: json.dumps(rows, separators=(",", ":"), ensure_ascii=False),
    "indented rows": lambda rows: json.dumps({"rows": rows}, indent="\t").replace("\n", "\r\n"),
    "columns": lambda rows: json.dumps(as_columns(rows)),
    "indented columns": lambda rows: json.dumps(as_columns(rows), indent=1, ensure_ascii=False),
}


def lists(n_rows=json_cells.LONG):
    return [
        [
            None if i % 7 == 3 else i,
            i / 7e5 if i % 2 else -i,
            TEXTS[i % len(TEXTS)],
            [True, False, None][i % 3],
            f"2024-01-{i % 28 + 1:02}",
            ["a, b", "", " [c]", None][i % 4],
            2**62 + i,
            i % 5,
            None,
        ]
        for i in range(n_rows)
    ]


def assert_both_parsers_agree(data, expected, monkeypatch):
    quick = outcome(data, expected)
    with monkeypatch.context() as patch:
        patch.setattr(json_arrays, "LONG", len(data))
        slow = outcome(data, expected)
    assert_same_outcome(quick, slow)


@pytest.mark.parametrize("form", FORMS)
def test_usual_arrays_make_no_python_objects(form, monkeypatch):
    rows = lists(9000)
    data = FORMS[form](rows).encode()
    columns = json_arrays.read_arrays(data, MODEL).columns
    assert list(map(list, zip(*columns, strict=True))) == rows
    assert_both_parsers_agree(data, MODEL, monkeypatch)
    assert_both_parsers_agree(data, None, monkeypatch)


@pytest.mark.parametrize("form", ["rows", "columns"])
@pytest.mark.parametrize(
    ("position", "cell"),
    [
        *((0, cell) for cell in (2.7, "12", True, 2**64 - 1, [1], [], {"a": 1})),
        *((1, cell) for cell in (10**30, 1e300, 5e-324, float("nan"))),
        *((2, cell) for cell in (3.0, "\ud800", "\0")),
        (3, 1),
        (4, "31/01/2024"),
        *((6, cell) for cell in (0.5, -(2**63), 2**63)),
        (7, 1.0),
    ],
    ids=ascii,
)
def test_one_odd_cell(position, cell, form, monkeypatch):
    rows = lists()
    rows[-2][position] = cell
    assert_both_parsers_agree(FORMS[form](rows).encode(), MODEL, monkeypatch)


@pytest.mark.parametrize("expected", [None, Expected({"a": "number"}, frozenset("a"))])
@pytest.mark.parametrize(
    "body",
    [
        '{"columns": {"a": [ONES], "a": [2, ONES]}}',
        '{"columns": {"a": [ONES], " a": [ONES]}}',
        '{"columns": {"a": [ONES], "b": [ONES, 1]}}',
        '{"columns": {"a": [ONES], "b": [ONES, nul]}}',
        '{"columns": {"a": [ONES], "b": 0}}',
        '{"columns": {"a": [ONES,]}}',
        '{"columns": {"a": [ONES]1]}}',
        '{"columns": {"a": [ROWS]}}',
        '{"columns": {"a": [ONES]}, "b": 1}',
        '{"columns": [ONES]}',
        '{"rows": [ROWS]}',
        '{"rows": [ROWS, []]}',
        '{"rows": [ROWS, [1, 2]]}',
        '{"rows": [ROWS, 1]}',
        '{"rows": [ROWS]} {"rows": [ROWS]}',
        "[ROWS]]",
    ],
)
def test_an_odd_document(body, expected, monkeypatch):
    n_rows = json_cells._PART_CELLS + 1  # what follows them starts a part
    for name, cell in (("ONES", "1"), ("ROWS", "[1]")):
        body = body.replace(name, ",".join([cell] * n_rows))
    assert_both_parsers_agree(body.encode(), expected, monkeypatch)


@pytest.mark.parametrize("zero", [b"-0", b"-0.0", b"0.0"])
@pytest.mark.parametrize("n_rows", [1, json_cells.LONG])
def test_every_zero_is_one_category(zero, n_rows):
    data = b'{"columns": {"a": [%b null, %b]}}' % (b"1.5," * n_rows, zero)
    assert (
        read_table(data, expected=Expected({"a": "category"}, frozenset("a"))).frame["a"][-1] == "0"
    )


def test_damage_anywhere_changes_both_tables_alike(monkeypatch):
    monkeypatch.setattr(json_arrays, "LONG", 2)
    monkeypatch.setattr(json_cells, "_PART_CELLS", 3)
    monkeypatch.setattr(json_cells, "PART_BYTES", 64)
    draw, n_taken = random.Random(0), 0
    bodies = [write(lists(10)).encode() for write in FORMS.values()]
    pieces = [*(bytes([code]) for code in b'"\\{}[],:\n\0\xff-0e. '), b"", b"null", b"],[", b'""']
    for _ in range(1500):
        body = draw.choice(bodies)
        at = draw.randrange(len(body))
        body = body[:at] + draw.choice(pieces) + body[at + draw.choice([0, 1, 1, 2, 9]) :]
        if json_arrays.read_arrays(body, MODEL):
            n_taken += 1
            assert_both_parsers_agree(body, MODEL, monkeypatch)
    assert n_taken > 100
