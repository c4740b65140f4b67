"""Copying a whole service from one store to another, which is both backup and restore."""

import pickle
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from voisin_service.errors import DamagedFile, InUse, NotFound
from voisin_service.operations import jobs
from voisin_service.operations.sweeping import named_files
from voisin_service.storage import DATABASE_FILE, Store
from voisin_service.storage.files import sync
from voisin_service.storage.migrations import migrate
from voisin_service.storage.pairing import pair
from voisin_service.storage.records import IdentityRecord, Record, new_id

# Each store keeps its own identity, so that a copy can never sweep the original's files.
TABLES = [t for t in Record.metadata.sorted_tables if t is not IdentityRecord.__table__]
_ROWS_AT_ONCE = 100


def back_up(store: Store, folder: Path) -> list[str]:
    """Make a data folder from the store. It gets its name only once it is whole."""
    if folder.exists():
        raise InUse(f"{folder} exists; name a new folder.")
    partial = folder.resolve().with_name(f"{folder.name}.{new_id('partial')}")
    target = Store.open(partial)
    with closing(target.database):
        migrate(target.database)
        lost = _copy_store(store, target)
    partial.rename(folder)
    sync(partial.parent)
    return lost


def restore(folder: Path, store: Store) -> list[str]:
    if not (folder / DATABASE_FILE).is_file():
        raise NotFound(f"{folder} is not a backup: it has no {DATABASE_FILE}.")
    source = Store.open(folder)
    with closing(source.database):
        migrate(source.database)
        return _copy_store(source, store)


def _copy_store(source: Store, target: Store) -> list[str]:
    """Copy one moment of a source that may be in use. Return the files that it had lost."""
    with target.database.reading() as session:
        _check_empty(session)
    pair(target)
    copied: set[str] = set()
    lost: set[str] = set()
    # The records hold the streams' rows, which may be far more than memory does.
    with TemporaryFile() as rows:
        while True:
            files = _snapshot(source, rows)
            # A file that is gone while a later snapshot still names it was lost, and not deleted.
            missing = {key for key in files - copied if not _copy_file(source, target, key)}
            copied |= files - missing
            if missing <= lost:
                break
            lost |= missing
        _insert(target, rows)
    for key in copied - files:
        target.files.delete(key)
    return sorted(missing)


def _snapshot(source: Store, rows: IO[bytes]) -> set[str]:
    """Write all the records to `rows`, in batches and then None. Return the files they name."""
    rows.seek(0)
    with source.database.reading() as session:
        for place, table in enumerate(TABLES):
            found = session.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE))
            for batch in found.mappings().partitions():
                pickle.dump((place, list(map(dict, batch))), rows)
        pickle.dump(None, rows)
        return named_files(session)


def _copy_file(source: Store, target: Store, key: str) -> bool:
    try:
        target.files.write(key, source.files.read(key))
    except DamagedFile:
        return False
    return True


def _insert(target: Store, rows: IO[bytes]) -> None:
    rows.seek(0)
    with target.database.writing() as session:
        _check_empty(session)
        for place, values in iter(lambda: pickle.load(rows), None):
            session.execute(insert(TABLES[place]), values)
    jobs.expire_leases(target)


def _check_empty(session: Session) -> None:
    if used := [t.name for t in TABLES if session.execute(select(t).limit(1)).first()]:
        raise InUse(f"The destination already holds {', '.join(used)}; choose an empty one.")
