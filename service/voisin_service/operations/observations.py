"""Rows sent to a stream, to be answered and perhaps stored."""

from contextvars import Context

from sqlalchemy.orm import Session

from voisin import StreamAnswer
from voisin.streams.intake import Sent
from voisin.streams.settings import Layout, check_series
from voisin.streams.update import Outcome, Update
from voisin_service.operations.stream_shelf import StoredShelf
from voisin_service.operations.streams import OpenStream
from voisin_service.storage import Store
from voisin_service.storage.records import StreamRecord

# The times that a request is computed beside the other writers, before it makes them wait.
_POLITE_TRIES = 2
_MOST_HEADS_KEPT = 16


def predict(store: Store, stream: OpenStream, sent: Sent, discreet: bool) -> StreamAnswer:
    update = Update(stream.dictionary, sent, storing=False)
    with store.database.reading() as session:
        update.fetch(StoredShelf(session, stream.again(session)))
    if len(sent.rows) <= _MOST_HEADS_KEPT:
        stream.heads.update({name: update.heads.get(name) for name in sent.rows})
    return update.run(discreet).answer


def predict_at_hand(stream: OpenStream, sent: Sent, discreet: bool) -> StreamAnswer | None:
    """The same, if it needs nothing from the database."""
    if not sent.rows.keys() <= stream.heads.keys():
        return None
    update = Update(stream.dictionary, sent, storing=False)
    if update.start_from({name: head for name in sent.rows if (head := stream.heads[name])}):
        return None
    return update.run(discreet).answer


def observe(store: Store, stream: OpenStream, sent: Sent) -> StreamAnswer:
    """Compute from one moment of the stream, and commit unless those series have changed since."""
    update, before = Update(stream.dictionary, sent, storing=True), stream.record
    for _ in range(_POLITE_TRIES):
        with store.database.reading() as session:
            update.fetch(StoredShelf(session, before))
        outcome = update.run()
        with store.database.writing() as session:
            record = stream.again(session)
            if StoredShelf(session, record).written_after(before.revision).isdisjoint(sent.rows):
                return _commit(session, stream, record, sent, outcome)
        before = record
    # With no supervisor: whoever holds the lock must not wait for memory or for a turn.
    return Context().run(_observe_alone, store, stream, sent, update)


def _observe_alone(store: Store, stream: OpenStream, sent: Sent, update: Update) -> StreamAnswer:
    with store.database.writing() as session:
        record = stream.again(session)
        update.fetch(StoredShelf(session, record))
        return _commit(session, stream, record, sent, update.run())


def _commit(
    session: Session, stream: OpenStream, record: StreamRecord, sent: Sent, outcome: Outcome
) -> StreamAnswer:
    layout = Layout.model_validate(record.layout).joined(sent.layout)
    stream.dictionary.check_size(layout)
    if outcome.changes:
        record.layout = layout.model_dump(mode="json")
        StoredShelf(session, record).apply(outcome.changes)
        check_series(record.n_series)
    return outcome.answer
