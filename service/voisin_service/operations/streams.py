"""Making streams, finding them, and their end."""

import threading
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from sqlalchemy import bindparam, select
from sqlalchemy.orm import Session

from voisin.reading import Expected
from voisin.streams.dictionary import Dictionary
from voisin.streams.settings import Layout
from voisin.streams.shelf import Head
from voisin.streams.summary import Scored
from voisin.support.lazy import lazy
from voisin_service.addresses import address
from voisin_service.errors import InUse, NotFound, named_in_body
from voisin_service.operations import registry
from voisin_service.operations.catalog import Catalog, ServedModel
from voisin_service.operations.recent import Recent
from voisin_service.operations.resources import Idempotency, read_page
from voisin_service.operations.stream_shelf import StoredShelf
from voisin_service.schemas.pages import Page, PageQuery
from voisin_service.schemas.streams import Stream, StreamItem, StreamRequest
from voisin_service.storage import Store
from voisin_service.storage.changes import ChangeWatch
from voisin_service.storage.records import StreamRecord, new_id

_BY_NAME = select(StreamRecord).where(StreamRecord.name == bindparam("name"))


@dataclass(frozen=True)
class OpenStream:
    """A stream as it was when a request found it, with its models at hand."""

    record: StreamRecord
    models: list[ServedModel]
    dictionary: Dictionary
    layout: Layout
    heads: dict[str, Head | None] = field(default_factory=dict)
    """Those that small predictions have read. None is for a series that has no rows."""

    @lazy
    def to_predict(self) -> Expected:
        return self.expected(storing=False)

    def expected(self, storing: bool) -> Expected:
        """Until its own rows have shown how things are written, its models' tables do."""
        expected = self.dictionary.expected(self.layout, storing)
        read_as = expected.read_as
        assert read_as
        for trained in filter(None, (model.expected.read_as for model in self.models)):
            names = ("date_order", "decimal", "missing")
            notes = {name: getattr(read_as, name) or getattr(trained, name) for name in names}
            read_as = read_as.model_copy(update=notes | {"units": trained.units | read_as.units})
        return replace(expected, read_as=read_as)

    def again(self, session: Session) -> StreamRecord:
        """Its record in a later transaction. Another stream may have taken its name."""
        record = find(session, self.record.name)
        if record.id != self.record.id:
            raise NotFound(f"The stream {record.name!r} was deleted while this request ran.")
        return record


class OpenStreams:
    """Streams kept at hand for a moment, but never past a write by any process."""

    def __init__(self, store: Store, catalog: Catalog) -> None:
        self._recent = Recent(partial(open_stream, store, catalog))
        self._watch, self._guard = ChangeWatch(store.database), threading.Lock()

    def peek(self, name: str) -> OpenStream | None:
        """The stream, if it is at hand. Never blocks, so the event loop may call it."""
        with self._guard:
            if self._watch.has_changed():
                self._recent.forget()
            return self._recent.peek(name)

    def get(self, name: str) -> OpenStream:
        return self.peek(name) or self._recent.get(name)

    def close(self) -> None:
        self._watch.close()


def find(session: Session, name: str) -> StreamRecord:
    record = session.scalar(_BY_NAME, {"name": name})
    if record is None:
        raise NotFound(f"There is no stream {name!r}; GET /v1/streams lists them.")
    return record


def open_stream(store: Store, catalog: Catalog, name: str) -> OpenStream:
    with store.database.reading() as session:
        record = find(session, name)
    return _opened(record, catalog)


def _opened(record: StreamRecord, catalog: Catalog) -> OpenStream:
    models = {ref: catalog.get(model_id) for ref, model_id in record.pinned.items()}
    estimators = {ref: model.estimator for ref, model in models.items()}
    dictionary = Dictionary(StreamRequest.model_validate(record.request), estimators)
    return OpenStream(record, [*models.values()], dictionary, Layout.model_validate(record.layout))


def create_stream(
    store: Store, catalog: Catalog, request: StreamRequest, key: str | None
) -> Stream:
    idempotency = Idempotency.of(key, request.model_dump_json().encode())
    with store.database.reading() as session, named_in_body():
        record = idempotency.earlier(session, StreamRecord) or StreamRecord(
            id=new_id("str"),
            name=request.name,
            request=request.model_dump(mode="json"),
            pinned={ref: registry.find_ready(session, ref).id for ref in request.references},
            layout=Layout().model_dump(mode="json"),
        )
    with named_in_body():
        dictionary = _opened(record, catalog).dictionary
    with store.database.writing() as session, named_in_body():
        if earlier := idempotency.earlier(session, StreamRecord):
            record = earlier
        elif session.scalar(_BY_NAME, {"name": request.name}):
            raise InUse(f"The stream {request.name!r} exists; delete it, or choose another name.")
        else:
            for model_id in record.pinned.values():
                registry.find_ready(session, model_id)
            idempotency.add(session, record)
    return Stream(**_fields(record) | dict(Scored(dictionary, Layout(), []).summary([])))


def show(record: StreamRecord) -> StreamItem:
    return StreamItem(**_fields(record))


def _fields(record: StreamRecord) -> dict[str, Any]:
    names = ("id", "pinned", "created_at", "n_rows", "n_series")
    report = address(f"/v1/streams/{record.name}/report")
    return record.request | {name: getattr(record, name) for name in names} | {"report": report}


def list_streams(store: Store, query: PageQuery) -> Page[StreamItem]:
    with store.database.reading() as session:
        return read_page(session, StreamRecord, query, show)


def delete_stream(store: Store, name: str) -> None:
    with store.database.writing() as session:
        record = find(session, name)
        StoredShelf(session, record).clear()
        session.delete(record)
