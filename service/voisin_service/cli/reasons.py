"""The commands that show what a model has learned, and whether it still applies."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from voisin_service.cli.connection import (
    AsJson,
    File,
    Read,
    Ref,
    Url,
    connected,
    read_options,
    table_of,
)
from voisin_service.cli.output import print_answer, print_json
from voisin_service.figures import number, percent

if TYPE_CHECKING:
    from voisin_service.client.answers import Label

app = typer.Typer()


@app.command()
def explain(
    model: Ref,
    file: File,
    top: Annotated[int | None, typer.Option(help="The most training rows for each row.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Training's columns to show.")
    ] = None,
    contributions: Annotated[
        bool, typer.Option("--contributions", help="Add each column's share of the prediction.")
    ] = False,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print the training rows and the members behind each prediction."""
    options = {"top": top, "keep": keep, "contributions": contributions} | read_options(read)
    with connected(url) as client:
        explanations = client.explain(model, table_of(file), **options)
    print_answer(explanations, as_json, _explanation_rows(explanations))


@app.command()
def diagnostics(model: Ref, url: Url = None, as_json: AsJson = False) -> None:
    """Print each column's importance; with --json, the tuning curve and the rest too."""
    with connected(url) as client:
        found = client.diagnostics(model)
    rows = [
        (item["column"], _cell(item["increase"]), _cell(item["increase_se"]))
        for item in found["importance"] or ()
    ]
    heading = ("COLUMN", "RISE OF THE SQUARED RISK WHEN SHUFFLED", "±")
    print_answer(found, as_json, [heading, *rows] if rows else [("Importance", "not measured")])


@app.command()
def effects(
    model: Ref,
    column: Annotated[str, typer.Option(help="One of the model's features.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print the mean prediction as one column is set to each value."""
    with connected(url) as client:
        described = client.model(model)
        found = client.effects(described["id"], column)
    classes, positive = described["classes"] or [], described["positive_class"]
    headings = [f"P({label})" for label in (classes if positive is None else [positive])]
    rows = [
        [_cell(value), *map(_cell, means if isinstance(means, list) else [means])]
        for value, means in zip(found["values"], found["predictions"], strict=True)
    ]
    print_answer(found, as_json, [[column, *(headings or ["PREDICTION"])], *rows])


@app.command()
def cells(model: Ref, url: Url = None, as_json: AsJson = False) -> None:
    """Print a partition's occupied cells, as CSV."""
    with connected(url) as client:
        if as_json:
            print_json(list(client.cells(model)))
        else:
            typer.echo(client.cells_csv(model), nl=False)


@app.command()
def drift(
    model: Ref, file: File, read: Read = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Print the columns in which a table is unlike the training rows. It needs no target."""
    with connected(url) as client:
        found = client.drift(model, table_of(file), **read_options(read))
    rows = [
        (item["column"], f"{item['distance']:.3f}", "yes" if item["drifted"] else "no")
        for item in found["columns"]
    ]
    print_answer(found, as_json, [("COLUMN", "DISTANCE", "DRIFTED"), *rows])
    if not as_json and found["far_share"] is not None:
        typer.echo(f"{percent(found['far_share'])} of the rows are far from the training rows.")


@app.command()
def report(model: Ref, url: Url = None) -> None:
    """Print a model's report, an HTML page that needs no other file."""
    with connected(url) as client:
        typer.echo(client.report(model).encode(), nl=False)


def _explanation_rows(explanations: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    yield "ROW", "PREDICTION", "FROM", "WEIGHT", "VALUE"
    for row, item in enumerate(explanations):
        start = str(row), _cell(item["prediction"])
        if "base" in item:
            yield *start, "a typical row", "-", _cell(item["base"])
            for column, share in item["contributions"].items():
                yield *start, f"column {column}", "-", f"{'+' * (share > 0)}{number(share)}"
        for member in item["members"] or ():
            name = f"member {member['name']}"
            yield *start, name, _cell(member["weight"]), _cell(member["prediction"])
        for near in item["neighbors"]:
            kept = (f"{name}={_cell(cell)}" for name, cell in (near.get("kept") or {}).items())
            name = " ".join([f"training row {near['row']}", *kept])
            yield *start, name, _cell(near["weight"]), _cell(near["target"])
        if abs(item["other_weight"]) > 1e-9:
            yield *start, "all else", _cell(item["other_weight"]), "-"


def _cell(value: "Label | None") -> str:
    return "-" if value is None else number(value) if isinstance(value, float) else str(value)
