"""Rows sent to a stream, to be answered and perhaps stored."""

from collections.abc import Sequence
from contextvars import Context
from dataclasses import replace

from sqlalchemy.orm import Session

from voisin import StreamAnswer
from voisin.reading import Expected
from voisin.streams.intake import Sent
from voisin.streams.settings import Layout
from voisin.streams.update import Outcome, Update
from voisin_service.errors import TooLarge
from voisin_service.operations.stream_shelf import StoredShelf
from voisin_service.operations.streams import OpenStream
from voisin_service.storage import Store
from voisin_service.storage.records import StreamRecord

MOST_SERIES = 100_000
# The times that a request is computed beside the other writers, before it makes them wait.
_POLITE_TRIES = 2


def expected_rows(stream: OpenStream, storing: bool, keep: Sequence[str]) -> Expected:
    """Where the stream's own rows have not shown how things are written, its models' tables do."""
    expected = stream.dictionary.expected(stream.layout, storing)
    read_as = expected.read_as
    assert read_as
    for trained in filter(None, (model.expected.read_as for model in stream.models)):
        notes = {
            name: getattr(read_as, name) or getattr(trained, name)
            for name in ("date_order", "decimal", "missing")
        }
        read_as = read_as.model_copy(update=notes | {"units": trained.units | read_as.units})
    return replace(expected, keep=(*expected.keep, *keep), read_as=read_as)


def predict(store: Store, stream: OpenStream, sent: Sent, discreet: bool) -> StreamAnswer:
    update = Update(stream.dictionary, sent, storing=False)
    with store.database.reading() as session:
        update.fetch(StoredShelf(session, stream.again(session)))
    return update.run(discreet).answer


def observe(store: Store, stream: OpenStream, sent: Sent) -> StreamAnswer:
    """Compute from one moment of the stream, and commit unless those series have changed since."""
    _check_series(len(sent.rows))
    update = Update(stream.dictionary, sent, storing=True)
    for _ in range(_POLITE_TRIES):
        with store.database.reading() as session:
            before = stream.again(session)
            update.fetch(StoredShelf(session, before))
        outcome = update.run()
        with store.database.writing() as session:
            record = stream.again(session)
            if StoredShelf(session, record).written_after(before.revision).isdisjoint(sent.rows):
                return _commit(session, stream, record, sent, outcome)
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
        _check_series(record.n_series)
    return outcome.answer


def _check_series(n_series: int) -> None:
    if n_series > MOST_SERIES:
        raise TooLarge(
            f"A stream takes up to {MOST_SERIES:,} series, and this would have {n_series:,}. Rows "
            "that may share their weights are told apart by `key`."
        )
