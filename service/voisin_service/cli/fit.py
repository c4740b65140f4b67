"""`voisin fit` and `refit`: a file in, a model out."""

import json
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
from voisin_service.cli.output import fail, print_answer, progress_bar
from voisin_service.cli.summaries import summary
from voisin_service.figures import METHOD_SETTINGS

app = typer.Typer()

METHOD, ROWS = "Method", "Rows and validation"
# The service checks every value, so the options only name its fields.
REQUEST_FIELDS = (
    *("name", "task", "positive_class", "non_negative"),
    *("sample_weight", "groups", "time", "random_state"),
)
Text = str | None


def _option(panel: str, metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel=panel)


@app.command()
def fit(
    context: typer.Context,
    file: File,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    name: Annotated[Text, typer.Option(help="The model becomes this name's next version.")] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="By default, the other columns less identifiers."),
    ] = None,
    task: Annotated[Text, typer.Option(help="regression or classification.")] = None,
    positive_class: Annotated[
        Text, typer.Option(metavar="CLASS", help="Of two classes, the one to find.")
    ] = None,
    non_negative: Annotated[
        bool | None,
        typer.Option(help="Stop predictions at 0. By default, if no target is negative."),
    ] = None,
    method: Annotated[
        str, _option(METHOD, "KIND", "aggregate, knn, kernel or partition; or all of it as JSON.")
    ] = "aggregate",
    scaling: Annotated[
        Text, _option(METHOD, "NAME", "auto, none, standard, learned or embedding.")
    ] = None,
    n_neighbors: Annotated[Text, _option(METHOD, "K", "knn: a number, or auto.")] = None,
    kernel: Annotated[
        Text, _option(METHOD, "NAME", "gaussian, laplace, epanechnikov or tricube.")
    ] = None,
    bandwidth: Annotated[Text, _option(METHOD, "H", "kernel: a number, or a JSON map.")] = None,
    degree: Annotated[Text, _option(METHOD, "0|1", "kernel: 1 fits local lines.")] = None,
    ridge: Annotated[Text, _option(METHOD, "R", "kernel: the penalty on slopes.")] = None,
    cells: Annotated[Text, _option(METHOD, "NAME", "partition: tree, grid or quantile.")] = None,
    n_cells: Annotated[Text, _option(METHOD, "N", "Quantile cells along each number.")] = None,
    cell_width: Annotated[Text, _option(METHOD, "H", "partition: a number, or a JSON map.")] = None,
    edges: Annotated[Text, _option(METHOD, "JSON", "partition: lists by feature.")] = None,
    on_empty: Annotated[Text, _option(METHOD, "NAME", "kernel, partition: mean or zero.")] = None,
    dictionary: Annotated[Text, _option(METHOD, "JSON", "aggregate: a list of members.")] = None,
    solver: Annotated[Text, _option(METHOD, "NAME", "erm, greedy, maurey, select or span.")] = None,
    n_draws: Annotated[Text, _option(METHOD, "M", "For greedy and maurey.")] = None,
    validation: Annotated[
        str, _option(ROWS, "KIND", "auto, kfold, holdout or none; or all of it as JSON.")
    ] = "auto",
    sample_weight: Annotated[Text, _option(ROWS, "COLUMN", "The rows' weights.")] = None,
    groups: Annotated[Text, _option(ROWS, "COLUMN", "Rows that no split may part.")] = None,
    time: Annotated[Text, _option(ROWS, "COLUMN", "No row is predicted from its future.")] = None,
    random_state: Annotated[int | None, _option(ROWS, "SEED", "0 by default.")] = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Upload a table, fit a model on it, and print how well it predicts."""
    given = {field: value for field, value in context.params.items() if value is not None}
    fields = {field: given[field] for field in REQUEST_FIELDS if field in given}
    settings = {
        field: _value(given[field]) for field in (*METHOD_SETTINGS, "dictionary") if field in given
    }
    fields |= {"method": _of_kind(method) | settings, "validation": _of_kind(validation)}
    if features:
        fields["features"] = [column for names in features for column in names.split(",")]
    upload = upload_options(file, read)
    with connected(url) as client, progress_bar("Fitting") as on_progress:
        model = client.fit(table_of(file), target, read=upload, on_progress=on_progress, **fields)
    print_answer(model, as_json, summary(model, client))


@app.command()
def refit(
    model: Ref,
    file: File,
    retune: Annotated[bool, typer.Option(help="Choose a local model's settings again.")] = True,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make a model's next version from its rows and new labelled ones, by the same request."""
    options = {"retune": retune} | read_options(read)
    with connected(url) as client, progress_bar("Fitting") as on_progress:
        made = client.refit(model, table_of(file), on_progress=on_progress, **options)
    print_answer(made, as_json, summary(made, client))


def _value(text: str) -> Any:
    """A number or a JSON structure if it is one, and otherwise a word."""
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False)  # NaN and infinity stay words, which are then refused
    except ValueError as error:
        if text.lstrip().startswith(("{", "[")):
            fail(f"{text!r} is not JSON: {error}.", 2)
        return text
    return value


def _of_kind(text: str) -> dict[str, Any]:
    value = _value(text)
    return value if isinstance(value, dict) else {"kind": text}
