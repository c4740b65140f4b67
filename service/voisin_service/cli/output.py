"""What the commands print. Results go to standard output, and all else to standard error."""

import json
from collections.abc import Sequence
from typing import NoReturn

import typer

from voisin_service.figures import printable


def fail(message: str, status: int = 1) -> NoReturn:
    typer.echo(printable(message), err=True)
    raise SystemExit(status)


def print_json(value: object) -> None:
    typer.echo(json.dumps(value))


def print_table(rows: Sequence[Sequence[str]]) -> None:
    """Aligned columns with no borders and no wrapping, so that grep and awk can read them."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
