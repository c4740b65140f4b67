"""Storing, reading and deleting datasets."""

from collections.abc import Iterator, Sequence

import polars as pl
from sqlalchemy import select
from sqlalchemy.orm import Session

from voisin import column_type
from voisin.reading import Concat, Expected, ReadAs, TypedTable, conform, read_body
from voisin.support.errors import quote_all
from voisin.support.supervision import checkpoint
from voisin_service.errors import InUse, InvalidRequest, NotFound, named_in_body
from voisin_service.operations import dataset_files
from voisin_service.operations.concat import concat_tables, shared_reading
from voisin_service.operations.reading_room import need_room_to_read
from voisin_service.operations.resources import (
    Idempotency,
    check_no_batch_uses,
    read_page,
    unless_deleted,
)
from voisin_service.schemas.datasets import Dataset, RowsQuery, UploadQuery
from voisin_service.schemas.pages import Page, PageQuery
from voisin_service.storage import Store
from voisin_service.storage.records import DatasetRecord, ModelRecord, new_id


def upload(store: Store, data: bytes, query: UploadQuery, key: str | None) -> Dataset:
    """Read a table and store it, unless a request with this idempotency key already did."""
    idempotency = Idempotency.of(key, data, query.model_dump_json().encode())
    with store.database.reading() as session:
        if earlier := idempotency.earlier(session, DatasetRecord):
            return Dataset.model_validate(earlier)
    need_room_to_read(data)
    table = _table_of(store, data, query)
    checkpoint()
    record = describe(table, query.name)
    file = store.files.adding(record.file, dataset_files.encode(table.frame))
    with file, store.database.writing() as session:
        if earlier := idempotency.earlier(session, DatasetRecord):
            store.files.delete(record.file)
            return Dataset.model_validate(earlier)
        idempotency.add(session, record)
        return Dataset.model_validate(record)


def find(session: Session, dataset_id: str) -> DatasetRecord:
    record = session.get(DatasetRecord, dataset_id)
    if record is None:
        raise NotFound(f"There is no dataset {dataset_id!r}; GET /v1/datasets lists them.")
    return record


def find_named(session: Session, ref: str) -> DatasetRecord:
    """The dataset with this id, or else the newest with this name."""
    named = select(DatasetRecord).where(DatasetRecord.name == ref).order_by(DatasetRecord.id.desc())
    # Never by name what looks like an id, or a name could stand in for a deleted dataset.
    record = None if ref.startswith("ds_") else session.scalar(named.limit(1))
    return record or find(session, ref)


def get_dataset(store: Store, ref: str) -> Dataset:
    with store.database.reading() as session:
        return Dataset.model_validate(find_named(session, ref))


def list_datasets(store: Store, query: PageQuery) -> Page[Dataset]:
    with store.database.reading() as session:
        return read_page(session, DatasetRecord, query, Dataset.model_validate)


def read_frame(store: Store, ref: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """A dataset's rows, with all its columns or with those named."""
    with store.database.reading() as session:
        record = find_named(session, ref)
    names = [column["name"] for column in record.columns]
    if absent := [name for name in columns or () if name not in names]:
        raise InvalidRequest(
            f"{record.id} has no column {quote_all(absent)}; it has {quote_all(names)}."
        )
    with unless_deleted(store, find, record.id):
        return dataset_files.read(store.files, record.file, columns)


def read_groups(store: Store, ref: str) -> Iterator[pl.DataFrame]:
    """A dataset's rows, some thousands at a time."""
    with store.database.reading() as session:
        record = find_named(session, ref)
    with unless_deleted(store, find, record.id):
        yield from dataset_files.read_groups(store.files, record.file)


def read_expected(store: Store, ref: str, expected: Expected) -> pl.DataFrame:
    """A dataset's rows, as a model wants them."""
    dataset = get_dataset(store, ref)
    return conform(read_frame(store, dataset.id), expected, dataset.read_as)


def read_slice(store: Store, record: DatasetRecord, start: int, length: int) -> TypedTable:
    rows = dataset_files.read_slice(store.files, record.file, start, length)
    return TypedTable(rows, ReadAs(**record.read_as))


def read_rows(store: Store, ref: str, query: RowsQuery) -> tuple[pl.DataFrame, str | None]:
    """A page of rows, and the cursor of the next."""
    with store.database.reading() as session:
        record = find_named(session, ref)
    start = int(query.cursor)
    if start >= record.n_rows:
        return pl.DataFrame(), None
    with unless_deleted(store, find, record.id):
        rows = dataset_files.read_slice(store.files, record.file, start, query.limit)
    stop = start + rows.height
    return rows, str(stop) if stop < record.n_rows else None


def delete_dataset(store: Store, ref: str) -> None:
    trains, validates = ModelRecord.dataset_id, ModelRecord.validation_dataset_id
    with store.database.writing() as session:
        record = find_named(session, ref)
        namesakes = select(DatasetRecord.id).where(DatasetRecord.name == ref).limit(2)
        # Or a request that is sent twice would delete two datasets.
        if ref != record.id and len(session.scalars(namesakes).all()) > 1:
            raise InvalidRequest(
                f"Several datasets are named {ref!r}; use an id, such as the newest's, {record.id}."
            )
        uses = (trains == record.id) | (validates == record.id)
        if users := session.scalars(select(ModelRecord).where(uses)).all():
            raise InUse(
                f"{record.id} is used by the models {quote_all([user.label for user in users])}; "
                "delete those first."
            )
        check_no_batch_uses(session, record.id)
        session.delete(record)
    store.files.delete(record.file)


def _table_of(store: Store, data: bytes, query: UploadQuery) -> TypedTable:
    match read_body(data, query):
        case TypedTable() as table:
            return table
        case Concat() as concat:
            return _concatenate(store, concat.datasets)
        case _:
            raise InvalidRequest(
                'Only the routes of a model take {"dataset": id}; to copy datasets into a new '
                'one, send {"concat": [ids]}.'
            )


def _concatenate(store: Store, refs: Sequence[str]) -> TypedTable:
    with named_in_body():
        # Each is read once, so that repeats cost no memory before the size is checked.
        parts = {ref: get_dataset(store, ref) for ref in dict.fromkeys(refs)}
        frames = {ref: read_frame(store, part.id) for ref, part in parts.items()}
    frame = concat_tables([frames[ref] for ref in refs])
    return TypedTable(frame, shared_reading([part.read_as for part in parts.values()]))


def describe(table: TypedTable, name: str | None) -> DatasetRecord:
    columns = [
        {"name": column.name, "type": column_type(column), "n_missing": column.null_count()}
        | ({"length": column.dtype.size} if isinstance(column.dtype, pl.Array) else {})
        for column in table.frame
    ]
    return DatasetRecord(
        id=new_id("ds"),
        name=name,
        n_rows=table.frame.height,
        columns=columns,
        read_as=table.read_as.model_dump(mode="json"),
    )
