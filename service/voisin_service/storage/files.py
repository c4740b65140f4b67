"""The files of datasets and models. Keys are made from ids, never from a client's text."""

import io
import logging
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from voisin_service.errors import DamagedFile, StorageUnavailable
from voisin_service.settings import ServiceSettings

if TYPE_CHECKING:
    from obstore.store import S3Config

logger = logging.getLogger(__name__)

Content = bytes | IO[bytes]
RESERVED_BYTES = 2**26
_ENVIRONMENT_LOCK = threading.Lock()


class Files:
    """Files that never change once written."""

    def __init__(self, objects: LocalStore | S3Store) -> None:
        self._objects = objects
        self._undeleted: set[str] = set()

    @contextmanager
    def adding(self, key: str, data: Content) -> Iterator[None]:
        """Write a file for the record that the block commits, and remove it if the block fails."""
        self.write(key, data)
        try:
            yield
        except StorageUnavailable:
            raise  # a commit whose answer was lost may have held, so the sweep decides
        except Exception:
            self.delete(key)
            raise

    def write(self, key: str, data: Content) -> None:
        with storage_failures(f"write {key}"):
            self._put(key, data)

    def read(self, key: str) -> bytes:
        with _reading(key):
            return self._objects.get(key).bytes().to_bytes()

    def open(self, key: str) -> io.RawIOBase:
        """A file that fetches only the parts that are read."""
        with _reading(key):
            return _Ranges(self._objects, key, self._objects.head(key)["size"])

    def delete(self, key: str) -> None:
        """Remove a file that no record names. A failure is logged, and kept for a retry."""
        try:
            with storage_failures(f"delete {key}"), suppress(FileNotFoundError):
                self._remove(key)
        except StorageUnavailable:
            self._undeleted.add(key)
        else:
            self._undeleted.discard(key)

    def retry_deletes(self) -> None:
        """Try the failed deletes again. If this process ends first, a sweep finds their files."""
        for key in self._undeleted.copy():
            self.delete(key)

    def written(self, folder: str) -> dict[str, datetime]:
        """When each file of a folder was last written to, by key."""
        with storage_failures(f"list {folder}"):
            pages = self._objects.list(folder, chunk_size=1000)
            return {item["path"]: item["last_modified"] for page in pages for item in page}

    def _put(self, key: str, data: Content) -> None:
        self._objects.put(key, data)

    def _remove(self, key: str) -> None:
        self._objects.delete(key)


class Folder(Files):
    """Files on a local disk. obstore hides those that are half-written, and a sweep must not."""

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        super().__init__(LocalStore(self._root, mkdir=True))

    def written(self, folder: str) -> dict[str, datetime]:
        times = {}
        for path in (self._root / folder).glob("*"):
            with suppress(FileNotFoundError):
                times[f"{folder}/{path.name}"] = datetime.fromtimestamp(path.stat().st_mtime, UTC)
        return times

    def _put(self, key: str, data: Content) -> None:
        disk = shutil.disk_usage(self._root)
        size = len(data) if isinstance(data, bytes) else os.fstat(data.fileno()).st_size
        # The database needs room even to record a deletion, which is how space is won back.
        if disk.free - size < min(RESERVED_BYTES, disk.total // 20):
            raise OSError(f"{size:,} bytes would fill the disk, which has {disk.free:,} free")
        super()._put(key, data)
        # obstore renames into place but never syncs, and any of these folders may be new.
        for path in (self._root / key, (self._root / key).parent, self._root):
            sync(path)

    def _remove(self, key: str) -> None:
        (self._root / key).unlink()


def bucket(settings: ServiceSettings) -> Files:
    """Files in S3. The endpoint and the keys are always given, so the client looks for none."""
    assert settings.storage_url
    assert settings.storage_access_key
    assert settings.storage_secret_key
    config: S3Config = {
        "endpoint": settings.storage_endpoint,
        "region": settings.storage_region,
        "access_key_id": settings.storage_access_key,
        "secret_access_key": settings.storage_secret_key.get_secret_value(),
        "disable_bulk_delete": True,  # some stores have only the plain DELETE
    }
    if settings.storage_session_token:
        config["session_token"] = settings.storage_session_token.get_secret_value()
    with _without_aws_variables():
        objects = S3Store.from_url(
            settings.storage_url,
            config=config,
            # The default of 30 seconds covers a whole download, which a large model may exceed.
            client_options={"allow_http": True, "timeout": "1h", "read_timeout": "60s"},
            retry_config={"max_retries": 6, "retry_timeout": timedelta(seconds=10)},
        )
    return Files(objects)


@contextmanager
def _without_aws_variables() -> Iterator[None]:
    """obstore reads dozens of them as it builds a client, and cannot be told not to."""
    with _ENVIRONMENT_LOCK:
        hidden = {name: os.environ.pop(name) for name in list(os.environ) if name[:4] == "AWS_"}
        try:
            yield
        finally:
            os.environ.update(hidden)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def storage_failures(action: str) -> Iterator[None]:
    try:
        yield
    except (BaseError, OSError) as error:
        # The cause holds paths on the server, so it goes to the log and not to the client.
        logger.error("Could not %s: %s", action, str(error).partition("\n")[0])
        raise StorageUnavailable(
            f"The service could not {action}; its disk may be full or failing."
        ) from error


@contextmanager
def _reading(key: str) -> Iterator[None]:
    with storage_failures(f"read {key}"):
        try:
            yield
        except FileNotFoundError as error:
            raise DamagedFile(f"The stored file {key} is missing.") from error


class _Ranges(io.RawIOBase):
    def __init__(self, objects: LocalStore | S3Store, key: str, size: int) -> None:
        self._objects, self._key, self._size = objects, key, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = (0, self._position, self._size)[whence] + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        length = max(min(len(buffer), self._size - self._position), 0)
        if length:
            with _reading(self._key):
                data = self._objects.get_range(self._key, start=self._position, length=length)
            buffer[:length] = memoryview(data)
        self._position += length
        return length
