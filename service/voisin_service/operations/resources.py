"""What resources share: paged lists, creation that is safe to repeat, and safe deletion."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self, TypeVar

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from voisin.support.errors import quote_all
from voisin_service.errors import DamagedFile, IdempotencyKeyReused, InUse
from voisin_service.schemas.jobs import UNFINISHED
from voisin_service.schemas.pages import Item, Page, PageQuery
from voisin_service.storage import Store
from voisin_service.storage.records import BatchRecord, JobRecord, Resource

Kind = TypeVar("Kind", bound=Resource)


def read_page(
    session: Session,
    kind: type[Kind],
    query: PageQuery,
    show: Callable[[Kind], Item],
    *conditions: ColumnElement[bool],
) -> Page[Item]:
    """The newest first. The cursor is an id, so pages hold still while records come and go."""
    selection = select(kind).where(*conditions).order_by(kind.id.desc()).limit(query.limit + 1)
    if query.cursor:
        selection = selection.where(kind.id < query.cursor)
    records = session.scalars(selection).all()
    shown = records[: query.limit]
    last = shown[-1].id if len(records) > query.limit else None
    return Page(items=[show(record) for record in shown], next=last)


def check_no_batch_uses(session: Session, resource_id: str) -> None:
    uses = (BatchRecord.model_id == resource_id) | (BatchRecord.dataset_id == resource_id)
    unfinished = select(BatchRecord.id).join(JobRecord).where(JobRecord.status.in_(UNFINISHED))
    if users := session.scalars(unfinished.where(uses)).all():
        raise InUse(
            f"{resource_id} is used by the batches {quote_all(users)}; wait, or cancel them."
        )


@dataclass(frozen=True)
class Idempotency:
    """A request's `Idempotency-Key`, if it has one, with a fingerprint of what it asked."""

    key: str | None
    fingerprint: str | None

    @classmethod
    def of(cls, key: str | None, *parts: bytes) -> Self:
        if key is None:
            return cls(None, None)
        digests = b"".join(hashlib.sha256(part).digest() for part in parts)
        return cls(key, hashlib.sha256(digests).hexdigest())

    def earlier(self, session: Session, kind: type[Kind]) -> Kind | None:
        """What an earlier request with this key created."""
        if self.key is None:
            return None
        record = session.scalar(select(kind).where(kind.idempotency_key == self.key))
        if record is not None and record.fingerprint != self.fingerprint:
            raise IdempotencyKeyReused(
                f"The Idempotency-Key {self.key!r} already created {record.id} from a different "
                "request; send a new key."
            )
        return record

    def add(self, session: Session, record: Resource) -> None:
        """Add a record, which a repeat of the request will find."""
        record.idempotency_key, record.fingerprint = self.key, self.fingerprint
        session.add(record)
        session.flush()


@contextmanager
def unless_deleted(
    store: Store, find: Callable[[Session, str], object], resource_id: str
) -> Iterator[None]:
    """A file that went with its record while it was being read is not damaged, but not found."""
    try:
        yield
    except DamagedFile:
        with store.database.reading() as session:
            find(session, resource_id)
        raise
