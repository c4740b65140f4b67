"""The commands that ask a model about rows, or about itself."""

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
    upload_options,
)
from voisin_service.cli.output import print_answer, print_json, progress_bar
from voisin_service.cli.risks import measured_lines, positive_position, risk_lines
from voisin_service.cli.summaries import batch_summary
from voisin_service.figures import number

if TYPE_CHECKING:
    from voisin_service.client.answers import Label

app = typer.Typer()

Keep = Annotated[
    list[str] | None, typer.Option(metavar="A,B", help="Columns to copy into the answer.")
]
Coverage = Annotated[
    float | None, typer.Option(help="Add intervals or class sets, as in --coverage 0.9.")
]
Threshold = Annotated[
    float | None, typer.Option(help="For two classes: the probability that replaces 0.5.")
]
PositiveClass = Annotated[
    str | None, typer.Option(metavar="CLASS", help="The class that --threshold is about.")
]
_ANSWER_OPTIONS = ("keep", "coverage", "threshold", "positive_class")


def _answer_options(context: typer.Context) -> dict[str, Any]:
    return {name: value for name, value in context.params.items() if name in _ANSWER_OPTIONS}


@app.command()
def predict(
    context: typer.Context,
    model: Ref,
    file: File,
    keep: Keep = None,
    coverage: Coverage = None,
    threshold: Threshold = None,
    positive_class: PositiveClass = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print a prediction for each row of a table, as CSV."""
    options = _answer_options(context) | read_options(read)
    with connected(url) as client:
        if as_json:
            print_json(client.predict(model, table_of(file), **options))
        else:
            typer.echo(client.predict_csv(model, table_of(file), **options), nl=False)


@app.command()
def batch(
    context: typer.Context,
    model: Ref,
    file: File,
    keep: Keep = None,
    coverage: Coverage = None,
    threshold: Threshold = None,
    positive_class: PositiveClass = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Score a table of any size into a new dataset, which `voisin rows` prints."""
    options, upload = _answer_options(context), upload_options(file, read)
    with connected(url) as client, progress_bar("Scoring") as show:
        done = client.run_batch(model, table_of(file), read=upload, on_progress=show, **options)
    print_answer(done, as_json, batch_summary(done))


@app.command()
def risk(
    context: typer.Context,
    model: Ref,
    file: Annotated[
        str | None, typer.Argument(help="Rows with the target. By default, the held-out ones.")
    ] = None,
    threshold: Threshold = None,
    positive_class: PositiveClass = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print how well a model predicts, with standard errors."""
    options = _answer_options(context) | read_options(read)
    with connected(url) as client:
        found = client.model(model)
        positive = positive_position(found, positive_class)
        if file is None:
            report = client.risk(found["id"], **options)
            print_answer(report, as_json, risk_lines(report, positive))
        else:
            measured = client.risk(found["id"], table_of(file), **options)
            print_answer(measured, as_json, measured_lines(measured, positive))


@app.command()
def explain(
    model: Ref,
    file: File,
    top: Annotated[int | None, typer.Option(help="The most training rows for each row.")] = None,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Training's columns to show.")
    ] = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print the training rows and the members behind each prediction."""
    options = {"top": top, "keep": keep} | read_options(read)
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
def report(model: Ref, url: Url = None) -> None:
    """Print a model's report, an HTML page that needs no other file."""
    with connected(url) as client:
        typer.echo(client.report(model).encode(), nl=False)


def _explanation_rows(explanations: list[dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    yield "ROW", "PREDICTION", "FROM", "WEIGHT", "VALUE"
    for row, item in enumerate(explanations):
        start = str(row), _cell(item["prediction"])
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
