"""Transactions on the records."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, create_engine, event, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import Session, sessionmaker

from voisin_service.errors import StorageUnavailable
from voisin_service.storage.records import JobRecord

BUSY_SECONDS = 30


class Database:
    """A SQLite file that several threads and processes share."""

    def __init__(self, path: Path) -> None:
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)
        event.listen(self._engine, "connect", _configure)
        event.listen(self._engine, "begin", _begin)
        self._readers = sessionmaker(self._engine, expire_on_commit=False)
        self._writers = sessionmaker(
            self._engine.execution_options(begin="IMMEDIATE"), expire_on_commit=False
        )

    def reading(self) -> AbstractContextManager[Session]:
        """A consistent view, which waits for no writer."""
        return _transaction(self._readers)

    def writing(self) -> AbstractContextManager[Session]:
        """A transaction that runs alone, so that what it checks still holds when it commits."""
        return _transaction(self._writers)

    def on_write(self, callback: Callable[[], None]) -> None:
        """Call back after each write that this process commits."""
        event.listen(self._writers, "after_commit", lambda _: callback())

    def ping(self) -> None:
        with self.reading() as session:
            session.execute(select(JobRecord.id).limit(1))

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def _transaction(sessions: sessionmaker[Session]) -> Iterator[Session]:
    try:
        with sessions.begin() as session:
            yield session
    except OperationalError as error:
        raise StorageUnavailable(f"The database failed: {error.orig}.") from error


def _configure(connection: sqlite3.Connection, _: object) -> None:
    # Left to itself the driver begins only at the first write, after the checks that precede it.
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _begin(connection: Connection) -> None:
    mode = connection.get_execution_options().get("begin", "DEFERRED")
    connection.exec_driver_sql(f"BEGIN {mode}")
