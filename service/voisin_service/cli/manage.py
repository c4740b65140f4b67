"""The commands that list, name, move and remove what the service stores."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voisin_service.cli.connection import AsJson, Ref, Url, connected, table_of
from voisin_service.cli.output import fail, print_answer
from voisin_service.cli.summaries import (
    BATCH_HEADINGS,
    HEADINGS,
    batch_row,
    batch_summary,
    summary,
    table_row,
)

if TYPE_CHECKING:
    from voisin_service.client import Client

app = typer.Typer()

Text = str | None


@app.command()
def models(
    model: Annotated[Text, typer.Argument(help="An id, a name, name@3 or name@alias.")] = None,
    name: Annotated[Text, typer.Option(help="Only the versions of this name.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the models, the newest first, or show one."""
    with connected(url) as client:
        if model:
            print_answer(one := client.model(model), as_json, summary(one, client))
        else:
            found = list(client.models(name))
            print_answer(found, as_json, [HEADINGS, *map(table_row, found)])


@app.command()
def batches(
    batch: Annotated[Text, typer.Argument(help="A batch's id.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the batches, the newest first, or show one."""
    with connected(url) as client:
        if batch:
            print_answer(one := client.batch(batch), as_json, batch_summary(one))
        else:
            found = list(client.batches())
            print_answer(found, as_json, [BATCH_HEADINGS, *map(batch_row, found)])


@app.command()
def alias(
    model: Ref,
    alias: Annotated[str, typer.Argument(help="Such as production.")],
    remove: Annotated[bool, typer.Option("--remove", help="Remove the alias.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Point name@alias at a version."""
    with connected(url) as client:
        if remove:
            client.remove_alias(model, alias)
        else:
            named = client.set_alias(model, alias)
            print_answer(named, as_json, [HEADINGS, table_row(named)])


@app.command()
def export(
    model: Ref,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="By default, standard output.")
    ] = None,
    url: Url = None,
) -> None:
    """Write a model's file, which `voisin import` and voisin.load take."""
    with connected(url) as client:
        file = client.export_model(model)
        if output:
            output.write_bytes(file)
        elif typer.get_binary_stream("stdout").isatty():
            fail("A model's file is not text; give --output FILE, or redirect it.", 2)
        else:
            typer.echo(file, nl=False)


@app.command("import")
def import_model(
    file: Annotated[str, typer.Argument(help="An exported model, an ONNX file, or -.")],
    name: Annotated[Text, typer.Option(help="The model becomes this name's next version.")] = None,
    target: Annotated[Text, typer.Option(metavar="COLUMN", help="ONNX: what it predicts.")] = None,
    features: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="ONNX: the columns of its one matrix.")
    ] = None,
    classes: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="ONNX: names for the classes 0, 1...")
    ] = None,
    positive_class: Annotated[Text, typer.Option(metavar="CLASS", help="ONNX: of two.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Store a model that was made elsewhere."""
    with connected(url) as client:
        model = client.import_model(
            table_of(file),
            name=name,
            target=target,
            features=features,
            classes=classes,
            positive_class=positive_class,
        )
    print_answer(model, as_json, summary(model, client))


@app.command()
def cancel(
    job: Annotated[str, typer.Argument(help="A batch's id, or a model's id or name@3.")],
    url: Url = None,
) -> None:
    """Stop a fit or a batch."""
    with connected(url) as client:
        (client.cancel_batch if _is_batch(job) else client.cancel_model)(job)


@app.command()
def delete(
    what: Annotated[str, typer.Argument(help="Any id, a model's name@3, or a dataset's name.")],
    dataset: Annotated[
        bool, typer.Option("--dataset", help="Mean the dataset, though a model has its name too.")
    ] = False,
    url: Url = None,
) -> None:
    """Delete a model, a batch or a dataset."""
    with connected(url) as client:
        if dataset or what.startswith("ds_"):
            client.delete_dataset(what)
        elif _is_batch(what):
            client.delete_batch(what)
        elif "@" in what or what.startswith("mdl_") or what in _model_names(client):
            client.delete_model(what)
        else:
            client.delete_dataset(what)


@app.command()
def health(
    metrics: Annotated[bool, typer.Option("--metrics", help="Print its metrics.")] = False,
    url: Url = None,
) -> None:
    """Check that the service can take requests."""
    with connected(url) as client:
        typer.echo(client.metrics().rstrip() if metrics else client.health()["status"])


def _model_names(client: "Client") -> set[str | None]:
    return {model["name"] for model in client.models()}


def _is_batch(ref: str) -> bool:
    return ref.startswith("bat_") and "@" not in ref
