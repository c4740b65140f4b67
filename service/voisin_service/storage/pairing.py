"""A database and its files belong together, and each says so.

The sweep removes the files that no record names. Beside another service's files, or after the loss
of the database, that would be all of them.
"""

from sqlalchemy import select

from voisin_service.errors import DamagedFile, StorageUnavailable
from voisin_service.storage import Store
from voisin_service.storage.records import IdentityRecord, new_id

OWNER_FILE = "owner"


def pair(store: Store) -> None:
    """Mark the files as this database's, or refuse them if they are another's."""
    with store.database.writing() as session:
        identity = session.scalar(select(IdentityRecord)) or IdentityRecord(id=new_id("db"))
        session.add(identity)
    try:
        owner = store.files.read(OWNER_FILE)
    except DamagedFile:
        return store.files.write(OWNER_FILE, identity.id.encode())
    if owner != identity.id.encode():
        raise StorageUnavailable(
            "These files belong to another database. Put that database back, or choose an empty "
            "folder or bucket; `voisin restore` copies a service from one place to another."
        )
