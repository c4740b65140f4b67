"""`voisin streams`: the commands of streams."""

import json
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import typer

from voisin_service.cli.connection import AsJson, File, Read, Url, connected, read_options, table_of
from voisin_service.cli.output import fail, print_answer, print_json, print_table
from voisin_service.cli.use import Keep
from voisin_service.figures import counted, number, percent, printable

app = typer.Typer(
    help="Combine forecasts, or watch models, with weights that follow the truth.",
    no_args_is_help=True,
)

Name = Annotated[str, typer.Argument(help="The stream's name.")]
Series = Annotated[str | None, typer.Option(help="One series. By default, all of them.")]
Since = Annotated[str | None, typer.Option(help="Only the rows of this time or later.")]
_RIVALS = {
    "stream": "The stream",
    "mean_of_members": "Mean of the members",
    "best_member": "Best member, in hindsight",
    "best_weights": "Best fixed weights, in hindsight",
}


def _option(help: str, metavar: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar)


@app.command()
def create(
    name: Name,
    target: Annotated[str, _option("The column of the truth.")],
    time: Annotated[str, _option("A column of dates or numbers.")],
    columns: Annotated[
        list[str] | None,
        _option("Members that are columns. With no member named, every numeric one is.", "A,B"),
    ] = None,
    model: Annotated[list[str] | None, _option("A stored model as a member.", "REF")] = None,
    dictionary: Annotated[str | None, _option("Any other members, as a list.", "JSON")] = None,
    series: Annotated[str | None, _option("A column whose values have their own weights.")] = None,
    key: Annotated[str | None, _option("A column that tells apart rows of one time.")] = None,
    loss: Annotated[str | None, _option("squared, absolute, percentage or pinball.")] = None,
    level: Annotated[float | None, _option("The quantile of pinball.")] = None,
    rule: Annotated[str | None, _option("auto or mlpol.")] = None,
    delay: Annotated[
        float | None, _option("How far ahead the forecasts are; days, for dates.")
    ] = None,
    coverage: Annotated[float | None, _option("Of the intervals; 0.9 by default.")] = None,
    classes: Annotated[str | None, _option("Where the members do not name them.", "A,B")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make a stream."""
    members = [{"kind": "model", "model": ref} for ref in model or ()] + _members(dictionary)
    if columns:
        members.append({"kind": "columns", "names": ",".join(columns).split(",")})
    fields: dict[str, Any] = {
        "dictionary": members or None,
        "series": series,
        "key": key,
        "loss": loss,
    }
    fields |= {"rule": rule, "classes": classes and classes.split(",")}
    numbers = {"level": level, "delay": delay, "coverage": coverage}
    given = {field: value for field, value in (fields | numbers).items() if value is not None}
    with connected(url) as client:
        made = client.streams.create(name, target, time, **given)
    if as_json:
        print_json(made)
    else:
        typer.echo(f"Made {name}. Send it rows with: voisin streams observe {name} FILE")


def _members(text: str | None) -> list[Any]:
    try:
        members = json.loads(text or "[]")
    except ValueError:
        members = None
    if not isinstance(members, list):
        fail("""--dictionary takes a JSON list, as in '[{"kind": "columns"}]'.""", 2)
    return members


@app.command()
def observe(
    name: Name,
    file: File,
    keep: Keep = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Store forecasts, truths or corrections, and print each row's prediction as CSV."""
    with connected(url) as client:
        send = client.streams.observe if as_json else client.streams.observe_csv
        _print(send(name, table_of(file), keep=keep, **read_options(read)))


@app.command()
def predict(
    name: Name,
    file: File,
    keep: Keep = None,
    read: Read = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Print each row's prediction as CSV, and store nothing."""
    with connected(url) as client:
        send = client.streams.predict if as_json else client.streams.predict_csv
        _print(send(name, table_of(file), keep=keep, **read_options(read)))


@app.command()
def summary(
    name: Name, series: Series = None, since: Since = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Print the newest weights, and the risk beside the members'."""
    with connected(url) as client:
        stream = client.streams.summary(name, series=series, since=since)
    if as_json:
        return print_json(stream)
    live = stream["risk"]["stream"]
    scored = f", {live['n']:,} scored" if live else ", none scored yet"
    covered = f"; coverage {percent(live['coverage'])}" if live and live["coverage"] else ""
    typer.echo(printable(f"{name}: {counted(stream['n_rows'], 'row')}{scored}{covered}"))
    print_table(_summary_rows(stream))


def _summary_rows(stream: Mapping[str, Any]) -> Iterator[list[str]]:
    live = stream["risk"]["stream"]
    field = "rmse" if stream["loss"] == "squared" and live and live["rmse"] is not None else "loss"
    yield ["", field.upper(), "WEIGHT", "MEAN LOSS ABOVE THE BEST'S"]
    for rival, title in _RIVALS.items():
        if live:
            yield [title, number(stream["risk"][rival][field]), "", ""]
    for member in stream["members"]:
        risk, error = member["risk"], member["difference_se"]
        above = f"{number(member['difference'])} ± {number(error)}" if error else ""
        yield [
            member["name"],
            number(risk[field]) if risk else "",
            percent(member["weight"]),
            above,
        ]


@app.command()
def history(
    name: Name, series: Series = None, since: Since = None, url: Url = None, as_json: AsJson = False
) -> None:
    """Print each row's target, prediction, bounds and weights as CSV."""
    with connected(url) as client:
        if as_json:
            _print([*client.streams.history(name, series=series, since=since)])
        else:
            _print(client.streams.history_csv(name, series=series, since=since))


@app.command()
def report(name: Name, series: Series = None, since: Since = None, url: Url = None) -> None:
    """Print a stream's report, an HTML page that needs no other file."""
    with connected(url) as client:
        _print(client.streams.report(name, series=series, since=since).encode())


@app.command("list")
def list_streams(url: Url = None, as_json: AsJson = False) -> None:
    """List the streams, the newest first."""
    with connected(url) as client:
        found = list(client.streams)
    rows = (
        [s["name"], s["target"], s["rule"], str(s["n_series"]), str(s["n_rows"])] for s in found
    )
    print_answer(found, as_json, [["NAME", "TARGET", "RULE", "SERIES", "ROWS"], *rows])


@app.command()
def delete(name: Name, url: Url = None) -> None:
    """Delete a stream, with all its rows."""
    with connected(url) as client:
        client.streams.delete(name)


def _print(answer: object) -> None:
    if isinstance(answer, bytes):
        typer.echo(answer, nl=False)
    else:
        print_json(answer)
