"""The files of datasets and models. Keys are made from ids, never from a client's text."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from obstore.exceptions import BaseError
from obstore.store import LocalStore

from voisin_service.errors import DamagedFile, StorageUnavailable

logger = logging.getLogger(__name__)


class Files:
    """A folder of files that never change once written."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._objects = LocalStore(self._root, mkdir=True)

    @contextmanager
    def adding(self, key: str, data: bytes) -> Iterator[None]:
        """Write a file for the record that the block commits, and remove it if the block fails."""
        try:
            self._write(key, data)
            yield
        except Exception:
            self.delete(key)
            raise

    def read(self, key: str) -> bytes:
        try:
            return self._objects.get(key).bytes().to_bytes()
        except FileNotFoundError as error:
            raise DamagedFile(f"The stored file {key} is missing.") from error
        except (BaseError, OSError) as error:
            raise _unavailable(f"read {key}") from error

    def delete(self, key: str) -> None:
        """Remove a file that no record names. If that fails, only its space is lost."""
        with suppress(BaseError, OSError):
            self._objects.delete(key)

    def _write(self, key: str, data: bytes) -> None:
        try:
            self._objects.put(key, data)
            # obstore renames into place but never syncs, and any of these folders may be new.
            for path in (self._root / key, (self._root / key).parent, self._root):
                _sync(path)
        except (BaseError, OSError) as error:
            raise _unavailable(f"write {key}") from error


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _unavailable(action: str) -> StorageUnavailable:
    # The cause holds paths on the server, so it goes to the log and not to the client.
    logger.exception("Could not %s", action)
    return StorageUnavailable(f"The service could not {action}; its disk may be full or failing.")
