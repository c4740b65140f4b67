"""The commands that predict, and measure how well."""

from typing import Annotated, Any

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
Quantiles = Annotated[
    str | None, typer.Option(metavar="0.1,0.5,0.9", help="Add these quantiles of the target.")
]
Confidence = Annotated[
    float | None, typer.Option(help="Add an interval for the true mean, as in --confidence 0.95.")
]
Slopes = Annotated[
    bool | None, typer.Option("--slopes", help="For degree 1: add each number's derivative.")
]
_ANSWER_OPTIONS = (
    *("keep", "coverage", "threshold", "positive_class"),
    *("quantiles", "confidence", "slopes"),
)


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
    quantiles: Quantiles = None,
    confidence: Confidence = None,
    slopes: Slopes = None,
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
    quantiles: Quantiles = None,
    confidence: Confidence = None,
    slopes: Slopes = None,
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
