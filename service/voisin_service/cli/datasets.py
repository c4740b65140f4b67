"""The commands that store tables and read them back."""

from typing import Annotated, Literal

import typer

from voisin_service.cli.connection import AsJson, Read, Url, connected, read_options, table_of
from voisin_service.cli.output import print_answer
from voisin_service.cli.summaries import DATASET_HEADINGS, dataset_row, dataset_summary

app = typer.Typer()

Name = Annotated[str | None, typer.Option(help="A name that can stand for the dataset's id.")]


@app.command()
def upload(
    file: Annotated[str, typer.Argument(help="A table in any format, or - for standard input.")],
    name: Name = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Store a table, and print the type of each column."""
    with connected(url) as client:
        dataset = client.upload(table_of(file), **{"name": name} | read_options(read))
    print_answer(dataset, as_json, dataset_summary(dataset))


@app.command()
def concat(
    datasets: Annotated[list[str], typer.Argument(help="Ids or names.")],
    name: Name = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Store the rows of several datasets as a new one."""
    with connected(url) as client:
        dataset = client.concat(datasets, name)
    print_answer(dataset, as_json, dataset_summary(dataset))


@app.command()
def datasets(
    dataset: Annotated[str | None, typer.Argument(help="An id or a name.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the datasets, the newest first, or show one."""
    with connected(url) as client:
        if dataset:
            print_answer(one := client.dataset(dataset), as_json, dataset_summary(one))
        else:
            found = list(client.datasets())
            print_answer(found, as_json, [DATASET_HEADINGS, *map(dataset_row, found)])


@app.command()
def rows(
    dataset: Annotated[str, typer.Argument(help="An id or a name.")],
    format: Annotated[Literal["csv", "parquet", "arrow"], typer.Option()] = "csv",
    url: Url = None,
) -> None:
    """Print a dataset's rows."""
    with connected(url) as client:
        typer.echo(client.download(dataset, format), nl=False)
