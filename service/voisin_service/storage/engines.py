"""SQLite and PostgreSQL, set up alike: readers see a snapshot, and writers take turns."""

import sqlite3
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url

BUSY_SECONDS = 30
CONNECT_SECONDS = 5
WRITE_LOCK = int.from_bytes(b"voisin")


class Engines(NamedTuple):
    """Two views of one pool of connections."""

    reader: Engine
    writer: Engine


def sqlite(path: Path) -> Engines:
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        connect_args={"timeout": BUSY_SECONDS},
        max_overflow=-1,
        hide_parameters=True,
    )
    event.listen(engine, "connect", _configure_sqlite)
    return Engines(_beginning(engine, "BEGIN DEFERRED"), _beginning(engine, "BEGIN IMMEDIATE"))


def postgresql(url: str, schema: str | None) -> Engines:
    """Nothing outlasts a transaction, since a pooler may give the next one another connection."""
    engine = create_engine(
        make_url(url).set(drivername="postgresql+psycopg"),
        connect_args={
            "connect_timeout": CONNECT_SECONDS,
            "tcp_user_timeout": 1000 * BUSY_SECONDS,
            "prepare_threshold": None,
        },
        pool_pre_ping=True,
        hide_parameters=True,
    )
    # A writer that hangs is dropped before those that wait behind it give up.
    setup = f"SET LOCAL lock_timeout = '{BUSY_SECONDS}s';"
    setup += f"SET LOCAL idle_in_transaction_session_timeout = '{BUSY_SECONDS // 2}s';"
    if schema:
        setup += f'SET LOCAL search_path = "{schema}";'
    # A writer reads what is committed, since a snapshot would date from before it got the lock.
    writer = engine.execution_options(isolation_level="READ COMMITTED")
    return Engines(
        _beginning(engine.execution_options(isolation_level="REPEATABLE READ"), setup),
        _beginning(writer, f"{setup} SELECT pg_advisory_xact_lock({WRITE_LOCK})"),
    )


def _beginning(engine: Engine, statement: str) -> Engine:
    """A view of the engine whose transactions open with this statement."""

    def begin(connection: Connection) -> None:
        connection.exec_driver_sql(statement)

    view = engine.execution_options()
    event.listen(view, "begin", begin)
    return view


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself the driver begins only at the first write, after the checks that precede it.
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
