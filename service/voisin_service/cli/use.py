"""The commands that use stored models: `predict`, `models` and `report`."""

from typing import Annotated

import typer

from voisin_service.cli.connection import AsJson, File, Read, Url, connected, read_options, table_of
from voisin_service.cli.output import print_json, print_table
from voisin_service.cli.summaries import HEADINGS, table_row

app = typer.Typer()

Ref = Annotated[
    str, typer.Argument(help="An id, a name (its newest ready version), name@3 or name@alias.")
]


@app.command()
def predict(
    model: Ref,
    file: File,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Columns to copy into the answer.")
    ] = None,
    coverage: Annotated[
        float | None, typer.Option(help="Add intervals or class sets, as in --coverage 0.9.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="For two classes: the probability that replaces 0.5.")
    ] = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print a prediction for each row of a table, as CSV."""
    options = {"keep": keep, "coverage": coverage, "threshold": threshold} | read_options(read)
    with connected(url) as client:
        if as_json:
            print_json(client.predict(model, table_of(file), **options))
        else:
            typer.echo(client.predict_csv(model, table_of(file), **options), nl=False)


@app.command()
def models(
    name: Annotated[str | None, typer.Option(help="Only the versions of this name.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the models, the newest first."""
    with connected(url) as client:
        found = list(client.models(name))
    if as_json:
        print_json(found)
    else:
        print_table([HEADINGS, *map(table_row, found)])


@app.command()
def report(model: Ref, url: Url = None) -> None:
    """Print a model's report, an HTML page that needs no other file."""
    with connected(url) as client:
        typer.echo(client.report(model).encode(), nl=False)
