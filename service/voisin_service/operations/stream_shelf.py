"""A stream's heads and blocks in the database."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, bindparam, delete, insert, select
from sqlalchemy.orm import Session

from voisin.streams.shelf import Block, Change, Head
from voisin.support.supervision import need
from voisin_service.storage.records import BlockRecord, SeriesRecord, StreamRecord

# Well within every database's limit on the parameters of a statement.
_MOST_NAMES = 1000
_BLOCKS_AT_ONCE = 16


def _named(kind: type[SeriesRecord | BlockRecord]) -> ColumnElement[bool]:
    return (kind.stream_id == bindparam("stream")) & kind.series.in_(bindparam("names"))


# Building a statement takes longer than running it.
_HEADS = select(
    SeriesRecord.series, SeriesRecord.n_rows, SeriesRecord.free_from, SeriesRecord.learned
).where(_named(SeriesRecord))
_SIZES = select(SeriesRecord.series, SeriesRecord.n_rows).where(_named(SeriesRecord))
_ANY_BLOCKS = (
    select(BlockRecord.series, BlockRecord.until, BlockRecord.data)
    .where(BlockRecord.until > bindparam("since"))
    .order_by(BlockRecord.series, BlockRecord.until)
)
_BLOCKS = _ANY_BLOCKS.where(_named(BlockRecord))
_DROP_HEADS = delete(SeriesRecord).where(_named(SeriesRecord))
_DROP_BLOCKS = delete(BlockRecord).where(
    _named(BlockRecord), BlockRecord.until > bindparam("since")
)


class StoredShelf:
    """The library's `Shelf`, within one transaction."""

    def __init__(self, session: Session, stream: StreamRecord) -> None:
        self._connection, self._stream = session.connection(), stream
        self._n_bytes = 0

    def heads(self, series: Collection[str]) -> dict[str, Head]:
        heads = {}
        for name, *fields in self._rows(_HEADS, series):
            heads[name] = Head(*fields)
            self._count(heads[name].learned)
        return heads

    def blocks(self, since: Mapping[str, float]) -> dict[str, list[Block]]:
        blocks = defaultdict(list)
        for time, names in _by_time(since).items():
            for name, until, data in self._rows(_BLOCKS, names, since=time):
                blocks[name].append(Block(until, self._count(data)))
        return blocks

    def scan(
        self, series: str | None, since: float, after: str | None = None
    ) -> Iterator[tuple[str, Block]]:
        """With `after`, only the series whose names come later."""
        selection = _ANY_BLOCKS.where(BlockRecord.stream_id == self._stream.id)
        if series is not None:
            selection = selection.where(BlockRecord.series == series)
        if after is not None:
            selection = selection.where(BlockRecord.series > after)
        selection = selection.execution_options(yield_per=_BLOCKS_AT_ONCE)
        with self._connection.execute(selection, {"since": since}) as found:
            for name, until, data in found:
                yield name, Block(until, self._count(data))

    def newest(self, series: str | None) -> list[tuple[int, dict[str, float]]]:
        selection = select(SeriesRecord.n_rows, SeriesRecord.weights).order_by(SeriesRecord.series)
        selection = selection.where(SeriesRecord.stream_id == self._stream.id)
        if series is not None:
            selection = selection.where(SeriesRecord.series == series)
        return [(n_rows, weights) for n_rows, weights in self._connection.execute(selection)]

    def written_after(self, revision: int) -> set[str]:
        """The series that have changed since the stream had this revision."""
        if revision == self._stream.revision:
            return set()
        conditions = SeriesRecord.stream_id == self._stream.id, SeriesRecord.revision > revision
        return set(self._connection.scalars(select(SeriesRecord.series).where(*conditions)))

    def apply(self, changes: Mapping[str, Change]) -> None:
        stream, sizes = self._stream, dict(self._rows(_SIZES, changes))
        stream.revision += 1
        stream.n_series += len(changes) - len(sizes)
        stream.n_rows += sum(change.head.n_rows for change in changes.values()) - sum(
            sizes.values()
        )
        for parameters in self._batches(sizes):
            self._connection.execute(_DROP_HEADS, parameters)
        for time, names in _by_time({name: changes[name].since for name in sizes}).items():
            for parameters in self._batches(names, since=time):
                self._connection.execute(_DROP_BLOCKS, parameters)
        heads, blocks = [], []
        for name, change in changes.items():
            own = {"stream_id": stream.id, "series": name}
            heads.append(
                own
                | change.head._asdict()
                | {"revision": stream.revision, "weights": change.weights}
            )
            blocks += [own | block._asdict() for block in change.blocks]
        if changes:
            self._connection.execute(insert(SeriesRecord), heads)
            self._connection.execute(insert(BlockRecord), blocks)

    def clear(self) -> None:
        for kind in (BlockRecord, SeriesRecord):
            self._connection.execute(delete(kind).where(kind.stream_id == self._stream.id))

    def _rows(self, selection: Any, series: Collection[str], **more: float) -> Iterator[Any]:
        for parameters in self._batches(series, **more):
            with self._connection.execute(selection, parameters) as found:
                yield from found

    def _batches(self, series: Collection[str], **more: float) -> Iterator[dict[str, Any]]:
        left = iter(series)
        while names := list(islice(left, _MOST_NAMES)):
            yield {"stream": self._stream.id, "names": names, **more}

    def _count(self, data: bytes) -> bytes:
        self._n_bytes += len(data)
        need("stored rows", self._n_bytes)
        return data


def _by_time(since: Mapping[str, float]) -> dict[float, list[str]]:
    """The series of a request mostly start at the same time, and so share a statement."""
    groups = defaultdict(list)
    for name, time in since.items():
        groups[time].append(name)
    return groups
