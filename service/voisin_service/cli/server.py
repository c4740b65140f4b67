"""The commands that work on the data itself: `serve` and `keys`."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from voisin_service.errors import ServiceError
from voisin_service.loopback import is_loopback
from voisin_service.schemas.roles import Role

if TYPE_CHECKING:
    from voisin_service.storage import Store

app = typer.Typer()
keys_app = typer.Typer(help="Manage API keys. Changes apply at once.", no_args_is_help=True)
app.add_typer(keys_app, name="keys")

DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="VOISIN_DATA_DIR",
        help="The folder of datasets, models and keys.",
        show_default="the user's data directory",
    ),
]


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="VOISIN_HOST", help="Any address but loopback needs a key.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(envvar="VOISIN_PORT", min=0, max=65535)] = 8000,
    data_dir: DataDir = None,
    workers: Annotated[
        int, typer.Option(envvar="VOISIN_WORKERS", min=1, help="API processes.")
    ] = 1,
    first_key: Annotated[
        bool, typer.Option("--first-key", help="If there is no key yet, make and print one.")
    ] = False,
    access_log: Annotated[
        bool, typer.Option("--access-log", envvar="VOISIN_ACCESS_LOG", help="Log each request.")
    ] = False,
) -> None:
    """Run the service."""
    import uvicorn

    with _open_store(data_dir) as store:
        _require_key(store, host, first_key)
    typer.echo(f"Data folder: {os.environ['VOISIN_DATA_DIR']}", err=True)
    typer.echo("Loading the kernels. The first start compiles them, in up to a minute.", err=True)
    uvicorn.run(
        "voisin_service.app:create_app",
        factory=True,
        host=host,
        port=port,
        workers=workers,
        access_log=access_log,
        ws="none",
        timeout_graceful_shutdown=30,
        # A process that is compiling is slow to answer its supervisor.
        timeout_worker_healthcheck=120,
    )


@keys_app.command("create")
def create_key(
    role: Annotated[Role, typer.Option(help="A predict key only predicts on rows that it sends.")],
    data_dir: DataDir = None,
) -> None:
    """Print a new key, once. From then on, the service needs a key."""
    from voisin_service.operations import keys

    with _open_store(data_dir) as store:
        typer.echo(keys.create_key(store, role))


@keys_app.command("list")
def list_keys(data_dir: DataDir = None) -> None:
    """Print each key's id, role, time of creation and state."""
    from voisin_service.operations import keys

    with _open_store(data_dir) as store:
        for key in keys.list_keys(store):
            state = "revoked" if key.revoked_at else "active"
            typer.echo(f"{key.id}  {key.role:7}  {key.created_at:%Y-%m-%dT%H:%M:%SZ}  {state}")


@keys_app.command("revoke")
def revoke_key(
    key: Annotated[str, typer.Argument(help="The key's id, or the key itself.")],
    data_dir: DataDir = None,
) -> None:
    """Revoke a key. Revoking the last does not open the service again."""
    from voisin_service.operations import keys

    with _open_store(data_dir) as store:
        keys.revoke_key(store, key)


def _require_key(store: "Store", host: str, make_first: bool) -> None:
    from voisin_service.operations import keys

    if keys.has_keys(store):
        return
    if make_first:
        typer.echo(f"Admin key, shown only this once: {keys.create_key(store, Role.ADMIN)}")
    elif not is_loopback(host):
        _fail(
            f"Listening on {host!r} needs a key: run `voisin keys create --role admin`, or add "
            "--first-key."
        )


@contextmanager
def _open_store(data_dir: Path | None) -> Iterator["Store"]:
    """Open and migrate the data folder. What goes wrong there ends the command in one line."""
    from pydantic import ValidationError

    from voisin_service.settings import Settings
    from voisin_service.storage import Store
    from voisin_service.storage.migrations import migrate

    try:
        settings = Settings()
        folder = (data_dir or settings.data_dir).resolve()
        # The API processes read their settings from the environment.
        os.environ["VOISIN_DATA_DIR"] = str(folder)
        store = Store.open(folder)
        with closing(store.database):
            migrate(store.database)
            yield store
    except ValidationError as error:
        first = error.errors()[0]
        _fail(f"VOISIN_{str(first['loc'][0]).upper()}: {first['msg']}.")
    except (ServiceError, OSError) as error:
        _fail(str(error))


def _fail(message: str) -> NoReturn:
    typer.echo(message, err=True)
    raise typer.Exit(1)
