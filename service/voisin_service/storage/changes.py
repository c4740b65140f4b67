"""Whether anyone, in any process, has written to the database since it was last asked."""

import sqlite3
from contextlib import suppress

from voisin_service.storage.database import Database


class ChangeWatch:
    """SQLite tells in microseconds. Of PostgreSQL, the answer is always that someone may have."""

    def __init__(self, database: Database) -> None:
        with database.reading() as session:
            url = session.connection().engine.url
        self._connection, self._version = None, None
        if url.get_backend_name() == "sqlite":
            self._connection = sqlite3.connect(str(url.database), 0, check_same_thread=False)

    def has_changed(self) -> bool:
        """Never blocks. One thread at a time may call it."""
        before, self._version = self._version, None
        if self._connection:
            with suppress(sqlite3.Error):
                [self._version] = self._connection.execute("PRAGMA data_version").fetchall()
        return self._version is None or self._version != before

    def close(self) -> None:
        if self._connection:
            self._connection.close()
