"""Storing, reading and deleting datasets."""

from collections.abc import Sequence

import polars as pl
from sqlalchemy import select
from sqlalchemy.orm import Session

from voisin_service.errors import (
    DamagedFile,
    InUse,
    InvalidRequest,
    NotFound,
    listed,
    named_in_body,
)
from voisin_service.operations.resources import Idempotency, read_page
from voisin_service.schemas.datasets import Dataset, RowPage, RowsQuery, UploadQuery
from voisin_service.schemas.pages import Page, PageQuery
from voisin_service.storage import Store
from voisin_service.storage.records import DatasetRecord, ModelRecord, new_id
from voisin_service.tables import (
    Concat,
    ReadAs,
    Table,
    column_type,
    concat_tables,
    read_table,
    write_table,
)


def upload(store: Store, data: bytes, query: UploadQuery, key: str | None) -> Dataset:
    """Read a table and store it, unless a request with this idempotency key already did."""
    idempotency = Idempotency.of(key, data, query.model_dump_json().encode())
    with store.database.reading() as session:
        if earlier := idempotency.earlier(session, DatasetRecord):
            return Dataset.model_validate(earlier)
    table = _table_of(store, data, query)
    record = _describe(table, query.name)
    file = store.files.adding(record.file, write_table(table.frame, "parquet"))
    with file, store.database.writing() as session:
        if earlier := idempotency.earlier(session, DatasetRecord):
            store.files.delete(record.file)
            return Dataset.model_validate(earlier)
        idempotency.add(session, record)
        return Dataset.model_validate(record)


def find(session: Session, dataset_id: str) -> DatasetRecord:
    record = session.get(DatasetRecord, dataset_id)
    if record is None:
        raise NotFound(f"There is no dataset {dataset_id!r}; GET /v1/datasets lists their ids.")
    return record


def get_dataset(store: Store, dataset_id: str) -> Dataset:
    with store.database.reading() as session:
        return Dataset.model_validate(find(session, dataset_id))


def list_datasets(store: Store, query: PageQuery) -> Page[Dataset]:
    with store.database.reading() as session:
        return read_page(session, DatasetRecord, query, Dataset.model_validate)


def read_frame(store: Store, dataset_id: str, columns: Sequence[str] | None = None) -> pl.DataFrame:
    """A dataset's rows, with all its columns or with those named."""
    with store.database.reading() as session:
        record = find(session, dataset_id)
    names = [column["name"] for column in record.columns]
    if absent := [name for name in columns or () if name not in names]:
        raise InvalidRequest(
            f"{dataset_id} has no column {listed(absent)}; it has {listed(names)}."
        )
    try:
        frame = pl.read_parquet(store.files.read(record.file))
    except pl.exceptions.PolarsError as error:
        raise DamagedFile(f"The stored file {record.file} is damaged.") from error
    return frame if columns is None else pl.DataFrame([frame[name] for name in columns])


def read_rows(store: Store, dataset_id: str, query: RowsQuery) -> RowPage:
    frame = read_frame(store, dataset_id)
    start = int(query.cursor)
    stop = start + query.limit
    return RowPage(
        items=frame.slice(start, query.limit).to_dicts(),
        next=str(stop) if stop < frame.height else None,
    )


def delete_dataset(store: Store, dataset_id: str) -> None:
    uses = (ModelRecord.dataset_id == dataset_id) | (
        ModelRecord.validation_dataset_id == dataset_id
    )
    with store.database.writing() as session:
        record = find(session, dataset_id)
        if users := session.scalars(select(ModelRecord).where(uses)).all():
            raise InUse(
                f"{dataset_id} is used by the models {listed([user.label for user in users])}; "
                "delete those first."
            )
        session.delete(record)
    store.files.delete(record.file)


def _table_of(store: Store, data: bytes, query: UploadQuery) -> Table:
    match read_table(data, query):
        case Table() as table:
            return table
        case Concat() as concat:
            return _concatenate(store, concat.datasets)
        case _:
            raise InvalidRequest(
                'Only the routes of a model take {"dataset": id}; to copy datasets into a new '
                'one, send {"concat": [ids]}.'
            )


def _concatenate(store: Store, ids: Sequence[str]) -> Table:
    with named_in_body():
        # Each is read once, so that repeats cost no memory before the size is checked.
        frames = {dataset_id: read_frame(store, dataset_id) for dataset_id in dict.fromkeys(ids)}
        readings = [get_dataset(store, dataset_id).read_as for dataset_id in frames]
    return Table(concat_tables([frames[dataset_id] for dataset_id in ids]), _shared(readings))


def _shared(readings: Sequence[ReadAs]) -> ReadAs:
    """What holds for all the parts of a dataset, which is itself read from Parquet."""
    settings = {
        name: value
        for name, value in readings[0]
        if all(getattr(reading, name) == value for reading in readings)
    }
    markers = [set(reading.missing) for reading in readings if reading.missing is not None]
    if len(markers) == len(readings):
        settings["missing"] = sorted(set.intersection(*markers))
    return ReadAs(**{"format": "parquet"} | settings)


def _describe(table: Table, name: str | None) -> DatasetRecord:
    columns = [
        {"name": column.name, "type": column_type(column.dtype), "n_missing": column.null_count()}
        for column in table.frame
    ]
    return DatasetRecord(
        id=new_id("ds"),
        name=name,
        n_rows=table.frame.height,
        columns=columns,
        read_as=table.read_as.model_dump(mode="json"),
    )
