"""API keys. Only their hashes are stored."""

import hashlib
import secrets
from typing import NamedTuple

from sqlalchemy import select

from voisin_service.errors import NotFound
from voisin_service.schemas.roles import Role
from voisin_service.storage import Store
from voisin_service.storage.records import KeyRecord, new_id, now


class Grant(NamedTuple):
    role: Role | None
    needs_key: bool


def create_key(store: Store, role: Role) -> str:
    """Make a key and return it, which is the only time that it can be seen."""
    key = f"voisin_{secrets.token_urlsafe(32)}"
    with store.database.writing() as session:
        session.add(KeyRecord(id=new_id("key"), digest=_digest(key), role=role))
    return key


def list_keys(store: Store) -> list[KeyRecord]:
    with store.database.reading() as session:
        return list(session.scalars(select(KeyRecord).order_by(KeyRecord.id)))


def revoke_key(store: Store, id_or_key: str) -> None:
    matches = (KeyRecord.id == id_or_key) | (KeyRecord.digest == _digest(id_or_key))
    with store.database.writing() as session:
        record = session.scalar(select(KeyRecord).where(matches))
        if record is None:
            raise NotFound("There is no such key; `voisin keys list` shows their ids.")
        record.revoked_at = record.revoked_at or now()


def has_keys(store: Store) -> bool:
    """Whether a key was ever made, revoked or not."""
    with store.database.reading() as session:
        return session.scalar(select(KeyRecord.id).limit(1)) is not None


def grant_for(store: Store, key: str) -> Grant:
    """What the bearer of a key may do. Until the first key is made, anyone local is an admin."""
    if not has_keys(store):
        return Grant(Role.ADMIN, needs_key=False)
    valid = (KeyRecord.digest == _digest(key)) & KeyRecord.revoked_at.is_(None)
    with store.database.reading() as session:
        role = session.scalar(select(KeyRecord.role).where(valid))
    return Grant(Role(role) if role else None, needs_key=True)


def _digest(key: str) -> str:
    # A key is 256 random bits, so a salt or a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
