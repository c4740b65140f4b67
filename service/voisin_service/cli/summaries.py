"""A model, a dataset or a batch, in a few lines or in one."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from voisin_service.cli.risks import figures, positive_position, risk_lines
from voisin_service.figures import chosen_settings, counted, percent

if TYPE_CHECKING:
    from voisin_service.client import Batch, Client, Dataset, Model

HEADINGS = ("MODEL", "ID", "STATUS", "METHOD", "TARGET", "ROWS", "ALIASES", "HELD OUT")
DATASET_HEADINGS = ("DATASET", "ID", "ROWS", "COLUMNS", "STORED")
BATCH_HEADINGS = ("BATCH", "STATUS", "MODEL", "DATASET", "ROWS", "RESULT")
MOST_NAMES = 8


def summary(model: "Model", client: "Client") -> Iterator[tuple[str, str]]:
    yield "Model", f"{_versioned(model)} ({model['id']})" if model["name"] else model["id"]
    yield "Target", f"{model['request']['target']} ({model['task']}, {_rows(model)})"
    if model["positive_class"] is not None:
        yield "Positive", str(model["positive_class"])
    yield "Features", _some(model["features"])
    if model["ignored"]:
        yield "Ignored", _some(model["ignored"])
    if model["fitted"] is None or model["risk"] is None:
        yield "Status", _status(model)
        return
    yield from _method(model["fitted"])
    yield from risk_lines(model["risk"], positive_position(model))
    for warning in model["warnings"]:
        yield "Warning", warning["detail"]
    yield "Report", client.report_url(model["id"])


def table_row(model: "Model") -> tuple[str, ...]:
    """A model's cells, under `HEADINGS`."""
    held_out = model["risk"]["held_out"] if model["risk"] else None
    return (
        _versioned(model) if model["name"] else "-",
        model["id"],
        model["status"],
        (model["fitted"] or model["request"]["method"])["kind"],
        model["request"]["target"],
        str(model["n_rows"]),
        ",".join(model["aliases"]) or "-",
        figures(held_out, positive_position(model))[0] if held_out else "-",
    )


def dataset_summary(dataset: "Dataset") -> Iterator[tuple[str, str]]:
    yield "Dataset", f"{dataset['name']} ({dataset['id']})" if dataset["name"] else dataset["id"]
    yield "Rows", f"{dataset['n_rows']:,}"
    for column in dataset["columns"]:
        length = f" of {column['length']}" if column.get("length") else ""
        missing = f", {column['n_missing']:,} missing" if column["n_missing"] else ""
        yield f"  {column['name']}", column["type"] + length + missing


def dataset_row(dataset: "Dataset") -> tuple[str, ...]:
    sizes = dataset["n_rows"], len(dataset["columns"])
    return dataset["name"] or "-", dataset["id"], *map(str, sizes), dataset["created_at"][:19]


def batch_summary(batch: "Batch") -> Iterator[tuple[str, str]]:
    cells = batch["id"], _status(batch), *batch_row(batch)[2:]
    return zip(map(str.title, BATCH_HEADINGS), cells, strict=True)


def batch_row(batch: "Batch") -> tuple[str, ...]:
    ids = batch["model"], batch["dataset"]
    return batch["id"], batch["status"], *ids, str(batch["n_rows"]), batch["result"] or "-"


def _status(job: "Model | Batch") -> str:
    detail = percent(job["progress"]) if job["status"] == "running" else job["error"]
    return f"{job['status']}: {detail}" if detail else job["status"]


def _versioned(model: "Model") -> str:
    return f"{model['name']}@{model['version']}"


def _rows(model: "Model") -> str:
    rows, dropped = counted(model["n_rows"], "row"), model["n_rows_dropped"]
    if not model["n_rows"]:
        return "trained elsewhere"
    return f"{rows}; {dropped:,} with no target left out" if dropped else rows


def _method(fitted: dict[str, Any]) -> Iterator[tuple[str, str]]:
    settings = (f"{name}={value}" for name, value in chosen_settings(fitted).items())
    yield "Method", ", ".join([fitted["kind"], *settings])
    if members := [member for member in fitted.get("members", ()) if member["weight"]]:
        members.sort(key=lambda member: -abs(member["weight"]))
        yield "Weights", _some([f"{member['name']} {member['weight']:.2f}" for member in members])


def _some(names: Sequence[str]) -> str:
    shown, more = ", ".join(names[:MOST_NAMES]), len(names) - MOST_NAMES
    return f"{shown} and {more:,} more" if more > 0 else shown
