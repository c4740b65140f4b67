"""Where the service keeps things: records in a database, and their files beside it.

The record is the truth. A file is written and synced before the record that names it commits, and
removed after that record is gone, so a crash can leave a spare file but never a missing one.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from voisin_service.storage.database import Database
from voisin_service.storage.files import Files


@dataclass(frozen=True)
class Store:
    """The records and the files of one service."""

    database: Database
    files: Files

    @classmethod
    def open(cls, data_dir: Path) -> Self:
        """Open a data folder, creating it for its owner alone if it is new."""
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        return cls(Database(data_dir / "voisin.db"), Files(data_dir / "files"))
