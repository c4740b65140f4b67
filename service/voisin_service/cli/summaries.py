"""A model in a few lines, or in one."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from voisin_service.figures import chosen_settings, counted, number, percent

if TYPE_CHECKING:
    from voisin_service.client import Model, Risk

HEADINGS = ("MODEL", "ID", "STATUS", "METHOD", "TARGET", "ROWS", "ALIASES", "HELD OUT")
MOST_NAMES = 8


def summary(model: "Model") -> Iterator[tuple[str, str]]:
    """The labelled lines about a ready model."""
    assert model["fitted"] is not None
    assert model["risk"] is not None
    yield "Model", f"{_versioned(model)} ({model['id']})" if model["name"] else model["id"]
    yield "Target", f"{model['request']['target']} ({model['task']}, {_rows(model)})"
    yield "Features", _some(model["features"])
    if model["ignored"]:
        yield "Ignored", _some(model["ignored"])
    yield from _method(model["fitted"])
    held_out, baseline = model["risk"]["held_out"], model["risk"]["baseline"]
    if held_out and baseline:
        yield "Held out", f"{_score(held_out)}, against {_score(baseline)} for a constant"
    else:
        yield "Held out", "not measured"
    for warning in model["warnings"]:
        yield "Warning", warning["detail"]


def table_row(model: "Model") -> tuple[str, ...]:
    """A model's cells, under `HEADINGS`."""
    held_out = model["risk"]["held_out"] if model["risk"] else None
    return (
        _versioned(model) if model["name"] else "-",
        model["id"],
        model["status"],
        model["request"]["method"]["kind"],
        model["request"]["target"],
        str(model["n_rows"]),
        ",".join(model["aliases"]) or "-",
        _score(held_out) if held_out else "-",
    )


def _versioned(model: "Model") -> str:
    return f"{model['name']}@{model['version']}"


def _rows(model: "Model") -> str:
    rows, dropped = counted(model["n_rows"], "row"), model["n_rows_dropped"]
    return f"{rows}; {dropped:,} with no target left out" if dropped else rows


def _method(fitted: dict[str, Any]) -> Iterator[tuple[str, str]]:
    settings = (f"{name}={value}" for name, value in chosen_settings(fitted).items())
    yield "Method", ", ".join([fitted["kind"], *settings])
    if members := [member for member in fitted.get("members", ()) if member["weight"]]:
        members.sort(key=lambda member: -abs(member["weight"]))
        yield "Weights", _some([f"{member['name']} {member['weight']:.2f}" for member in members])


def _score(risk: "Risk") -> str:
    if risk["zero_one"] is not None:
        return f"{percent(risk['zero_one'])} errors"
    return f"RMSE {number(risk['squared'] ** 0.5)}"


def _some(names: Sequence[str]) -> str:
    shown, more = ", ".join(names[:MOST_NAMES]), len(names) - MOST_NAMES
    return f"{shown} and {more:,} more" if more > 0 else shown
