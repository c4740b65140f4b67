"""Transactions on the records."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Engine, event, exc, select
from sqlalchemy.orm import Session, sessionmaker

from voisin_service.errors import StorageUnavailable
from voisin_service.storage.records import JobRecord

logger = logging.getLogger(__name__)


class Database:
    """The records, which any number of threads and processes share."""

    def __init__(self, reader: Engine, writer: Engine, schema: str | None = None) -> None:
        self.schema = schema
        self._engine = reader
        self._readers = sessionmaker(reader, expire_on_commit=False)
        self._writers = sessionmaker(writer, expire_on_commit=False)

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
    except (exc.IntegrityError, exc.ProgrammingError, exc.DataError):
        raise  # these are faults of the service, and waiting will not mend them
    except (exc.DBAPIError, exc.TimeoutError) as error:
        # The cause names hosts and users, so it goes to the log and not to the client.
        logger.error("The database failed: %s", getattr(error, "orig", error))
        raise StorageUnavailable(
            "The database cannot be used; it may be down, or its disk full."
        ) from error
