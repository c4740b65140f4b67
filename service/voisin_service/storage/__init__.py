"""Where the service keeps things: records in a database, and their files beside it.

The record is the truth. A file is written and synced before the record that names it commits, and
removed after that record is gone, so a crash can leave a spare file but never a missing one.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from voisin_service.settings import ServiceSettings
from voisin_service.storage.database import Database
from voisin_service.storage.engines import postgresql, sqlite
from voisin_service.storage.files import Files, Folder, bucket

DATABASE_FILE = "voisin.db"


@dataclass(frozen=True)
class Store:
    """The records and the files of one service."""

    database: Database
    files: Files

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Open a data folder, creating it for its owner alone if it is new."""
        return cls(_sqlite_in(data_dir), _folder_in(data_dir))

    @classmethod
    def of(cls, settings: ServiceSettings) -> Self:
        """Open PostgreSQL and S3 where they are set, and the data folder for the rest."""
        url, schema, data_dir = settings.database_url, settings.database_schema, settings.data_dir
        engines = postgresql(url.get_secret_value(), schema) if url else None
        return cls(
            Database(*engines, schema) if engines else _sqlite_in(data_dir),
            bucket(settings) if settings.storage_url else _folder_in(data_dir),
        )


def _sqlite_in(data_dir: Path) -> Database:
    return Database(*sqlite(_private(data_dir) / DATABASE_FILE))


def _folder_in(data_dir: Path) -> Files:
    return Folder(_private(data_dir) / "files")


def _private(data_dir: Path) -> Path:
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return data_dir
