"""What the commands print. Results go to standard output, and all else to standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn

import typer

from voisin_service.figures import printable


def fail(message: str, status: int = 1) -> NoReturn:
    typer.echo(printable(message), err=True)
    raise SystemExit(status)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value))


def print_answer(answer: object, as_json: bool, rows: Iterable[Sequence[str]]) -> None:
    if as_json:
        print_json(answer)
    else:
        print_table(rows)


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Aligned columns with no borders and no wrapping, so that grep and awk can read them."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())


@contextmanager
def progress_bar(work: str) -> Iterator[Callable[[Any], None]]:
    """A bar on a terminal, which leaves no trace; nothing in a log or a pipe."""
    from rich.console import Console
    from rich.progress import Progress, TimeElapsedColumn

    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[:-1], TimeElapsedColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Uploading", total=None)

        def show(job: Any) -> None:
            stage = "Queued" if job["status"] == "queued" else work
            bar.update(task, description=stage, total=1, completed=job["progress"])

        yield show
