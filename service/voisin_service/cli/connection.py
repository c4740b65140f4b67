"""What the commands that call a service share: its address, and how a table reaches it."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from voisin_service.cli.output import fail

if TYPE_CHECKING:
    from voisin_service.client import Client

Url = Annotated[
    str | None,
    typer.Option(
        envvar="VOISIN_URL",
        help="The service. Its key, if it needs one, is read from VOISIN_API_KEY.",
        show_default="http://127.0.0.1:8000",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's JSON, for scripts.")]
File = Annotated[
    str,
    typer.Argument(
        help="A CSV, TSV, Parquet, Arrow, xlsx or JSON file; - for standard input; or a stored "
        "dataset's id or name."
    ),
]
Ref = Annotated[
    str, typer.Argument(help="An id, a name (its newest ready version), name@3 or name@alias.")
]
Read = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=VALUE",
        help="Settle an ambiguous file, as in --read decimal=, --read missing=NA.",
    ),
]


@contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    """A client, whose errors end the command in one line."""
    from voisin_service.client import Client, ClientError

    try:
        with Client(url) as client:
            yield client
    except ClientError as error:
        fail(str(error))
    except BrokenPipeError:
        raise  # the reader has seen enough, and typer ends quietly
    except OSError as error:
        fail(str(error))


def table_of(file: str) -> str | bytes:
    return sys.stdin.buffer.read() if file == "-" else file


def upload_options(file: str, settings: list[str] | None) -> dict[str, Any]:
    """For a file that is stored on its way to a model, under its own name."""
    return {"name": Path(file).name[:200] if file != "-" else None} | read_options(settings)


def read_options(settings: list[str] | None) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    for setting in settings or ():
        name, equals, value = setting.partition("=")
        if not equals:
            fail(f"--read has {setting!r}; write NAME=VALUE, as in --read decimal=,", 2)
        options.setdefault(name, []).append(value)
    return options
