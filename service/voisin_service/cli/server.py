"""The commands that work on the data itself: `serve`, `keys`, `backup` and `restore`."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from voisin_service import collector
from voisin_service.cli.output import fail
from voisin_service.errors import ServiceError
from voisin_service.loopback import is_loopback
from voisin_service.schemas.roles import Role

if TYPE_CHECKING:
    from voisin_service.settings import ServiceSettings
    from voisin_service.storage import Store

app = typer.Typer()
keys_app = typer.Typer(help="Manage API keys. Changes apply at once.", no_args_is_help=True)
app.add_typer(keys_app, name="keys")

DEFAULT_PORT = 8000

DataDir = Annotated[
    Path | None,
    typer.Option(
        envvar="VOISIN_DATA_DIR",
        help="The folder of datasets, models and keys.",
        show_default="the user's data directory",
    ),
]


def _port(given: str) -> int:
    # Kubernetes tells every pod of a Service named `voisin` by VOISIN_PORT=tcp://ADDRESS:PORT.
    port = DEFAULT_PORT if str(given).startswith("tcp://") else int(given)
    if not 0 <= port < 2**16:
        raise typer.BadParameter(f"{port} is not between 0 and 65535.")
    return port


@app.command()
def serve(
    host: Annotated[
        str, typer.Option(envvar="VOISIN_HOST", help="Any address but loopback needs a key.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(envvar="VOISIN_PORT", parser=_port, metavar="INTEGER")
    ] = DEFAULT_PORT,
    root_path: Annotated[
        str, typer.Option(envvar="VOISIN_ROOT_PATH", help="The path that a proxy puts it under.")
    ] = "",
    data_dir: DataDir = None,
    workers: Annotated[
        int, typer.Option(envvar="VOISIN_WORKERS", min=1, help="API processes.")
    ] = 1,
    first_key: Annotated[
        bool, typer.Option("--first-key", help="If there is no key yet, make and print one.")
    ] = False,
    locked: Annotated[
        bool, typer.Option("--locked", help="Let nobody in until `voisin keys create` makes a key.")
    ] = False,
    access_log: Annotated[
        bool,
        typer.Option("--access-log", envvar="VOISIN_ACCESS_LOG", help="Log answers of 200 too."),
    ] = False,
) -> None:
    """Run the service."""
    collector.collect_rarely()
    import uvicorn

    from voisin_service import logs
    from voisin_service.machine import find_scratch_folder
    from voisin_service.storage.pairing import pair

    if root_path:
        os.environ["VOISIN_ROOT_PATH"] = root_path
    with _open_store(data_dir) as store:
        pair(store)
        find_scratch_folder(Path(os.environ["VOISIN_DATA_DIR"]))
        _require_key(store, host, first_key, locked)
        typer.echo(_places(), err=True)
    typer.echo("Loading the kernels. The first start compiles them, in up to a minute.", err=True)
    os.environ["VOISIN_ACCESS_LOG"] = str(access_log)
    os.environ["VOISIN_WORKERS"] = str(workers)
    with _shared_metrics() if workers > 1 else nullcontext():
        uvicorn.run(
            "voisin_service.app:create_app",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            log_config=logs.CONFIG,
            access_log=False,
            http="voisin_service.routes.connection:Connection",
            ws="none",
            proxy_headers=False,  # nothing reads the client's address
            server_header=False,
            # Longer than httpx (5 s) and most proxies (60 s) keep an idle connection, or a request
            # could be sent on one just as it closes.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=30,
            # A process that is compiling is slow to answer its supervisor.
            timeout_worker_healthcheck=120,
        )


@app.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder.")], data_dir: DataDir = None
) -> None:
    """Copy the datasets, models and keys into a new data folder. The service may be running."""
    from voisin_service.operations import backups

    with _open_store(data_dir) as store:
        lost = backups.back_up(store, folder)
    _report(lost, f"Backed up to {folder}.")


@app.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="A backup, or any other data folder.")],
    data_dir: DataDir = None,
) -> None:
    """Copy a backup into an empty service: a data folder, or PostgreSQL and S3."""
    from voisin_service.operations import backups

    with _open_store(data_dir) as store:
        lost = backups.restore(folder, store)
    _report(lost, f"Restored from {folder}.")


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


def _require_key(store: "Store", host: str, make_first: bool, locked: bool) -> None:
    from voisin_service.operations import keys

    if keys.has_keys(store):
        return
    if make_first:
        typer.echo(f"Admin key, shown only this once: {keys.create_key(store, Role.ADMIN)}")
    elif locked:
        keys.revoke_key(store, keys.create_key(store, Role.ADMIN))  # which never opens it again
        typer.echo("Locked. Make a key with `voisin keys create --role admin`.", err=True)
    elif not is_loopback(host):
        fail(
            f"Listening on {host!r} needs a key: run `voisin keys create --role admin`, or add "
            "--first-key."
        )


def _places() -> str:
    from voisin_service.settings import ServiceSettings

    settings = ServiceSettings()
    if settings.database_url and settings.storage_url:
        return f"Records in PostgreSQL, and files in {settings.storage_url}"
    return f"Data folder: {settings.data_dir}"


@contextmanager
def _shared_metrics() -> Iterator[None]:
    """Give the API processes a folder in which to add up their metrics."""
    # In memory where the system allows, since a mapped file on a full disk kills its process.
    memory = Path("/dev/shm")
    with tempfile.TemporaryDirectory(dir=memory if memory.is_dir() else None) as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        yield


def _report(lost: list[str], success: str) -> None:
    if lost:
        fail(f"All was copied but these files, which are missing: {', '.join(lost)}.")
    typer.echo(success, err=True)


@contextmanager
def _open_store(data_dir: Path | None) -> Iterator["Store"]:
    """Open and migrate the store. What goes wrong there ends the command in one line."""
    from pydantic import ValidationError

    from voisin_service.settings import ServiceSettings
    from voisin_service.storage import Store
    from voisin_service.storage.migrations import migrate

    try:
        # The API processes read their settings from the environment.
        os.environ["VOISIN_DATA_DIR"] = str((data_dir or ServiceSettings().data_dir).resolve())
        store = Store.of(_with_extra(ServiceSettings()))
        with closing(store.database):
            migrate(store.database)
            yield store
    except ValidationError as error:
        first = error.errors()[0]
        reason = first["msg"].removeprefix("Value error, ")
        fail(f"VOISIN_{str(first['loc'][0]).upper()}: {reason}.")
    except (ServiceError, OSError) as error:
        fail(str(error))


def _with_extra(settings: "ServiceSettings") -> "ServiceSettings":
    needs = {"psycopg": settings.database_url, "distributed": settings.dask_address}
    if absent := [name for name, setting in needs.items() if setting and not find_spec(name)]:
        fail(f"These settings need {absent[0]}: install Voisin with its extra [cluster].")
    return settings
