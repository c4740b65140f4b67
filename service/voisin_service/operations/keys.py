"""API keys. Only their hashes are stored. A browser holds a pass that stands for one."""

import hashlib
import hmac
import secrets
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import select
from sqlalchemy.orm import Session

from voisin_service.errors import NotFound, Unauthorized
from voisin_service.schemas.roles import Role
from voisin_service.storage import Store
from voisin_service.storage.records import IdentityRecord, KeyRecord, new_id, now

PASS_LIFE = timedelta(days=30)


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


def issue_pass(store: Store, key: str) -> str:
    """A token for reading the pages. The key cannot be found from it, and its end ends it."""
    with store.database.reading() as session:
        record = session.scalar(select(KeyRecord).filter_by(digest=_digest(key), revoked_at=None))
        if record is None:
            raise Unauthorized("This key is wrong, or has been revoked.")
        if record.role != Role.ADMIN:
            raise Unauthorized("This is a predict key. Reports show training rows: use an admin's.")
        return _signed(session, record, str(int((now() + PASS_LIFE).timestamp())))


def honours_pass(store: Store, token: str) -> bool:
    key_id, _, rest = token.partition(".")
    expiry = rest.partition(".")[0]
    with store.database.reading() as session:
        record = session.scalar(select(KeyRecord).filter_by(id=key_id, revoked_at=None))
        if record is None:
            return False
        is_ours = hmac.compare_digest(token.encode(), _signed(session, record, expiry).encode())
    return is_ours and now().timestamp() < int(expiry)


def _signed(session: Session, record: KeyRecord, expiry: str) -> str:
    # A backup holds the key's hash, but not the database's identity.
    secret = f"{session.scalar(select(IdentityRecord.id))} {record.digest}"
    signature = hmac.new(secret.encode(), expiry.encode(), "sha256").hexdigest()
    return f"{record.id}.{expiry}.{signature}"


def _digest(key: str) -> str:
    # A key is 256 random bits, so a salt or a slow hash would add nothing.
    return hashlib.sha256(key.encode()).hexdigest()
