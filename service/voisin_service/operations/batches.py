"""Batches: requesting, following and ending the scoring of a stored dataset."""

from sqlalchemy.orm import Session

from voisin_service.errors import NotFound, named_in_body
from voisin_service.operations import dataset_files, datasets, jobs, registry
from voisin_service.operations.catalog import Catalog
from voisin_service.operations.resources import Idempotency, read_page, unless_deleted
from voisin_service.operations.scoring import score
from voisin_service.schemas.batches import Batch, BatchRequest
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.pages import Page, PageQuery
from voisin_service.schemas.predictions import AnswerOptions
from voisin_service.storage import Store
from voisin_service.storage.records import BatchRecord, JobRecord, new_id

CHUNK_BYTES = 2**26


def submit_batch(
    store: Store,
    catalog: Catalog,
    ref: str,
    request: BatchRequest,
    options: AnswerOptions,
    key: str | None,
    max_queue_length: int,
) -> Batch:
    """Check all that can be known before the batch, and queue it."""
    settings = options.model_dump(include=set(AnswerOptions.model_fields))
    idempotency = Idempotency.of(key, repr((ref, request.dataset, settings)).encode())
    with store.database.reading() as session:
        if earlier := idempotency.earlier(session, BatchRecord):
            return _show(earlier)
        model_id = registry.find_ready(session, ref).id
        with named_in_body():
            dataset = datasets.find_named(session, request.dataset)
    # One row shows an absent column, or an option that this model cannot take.
    with named_in_body(), unless_deleted(store, datasets.find, dataset.id):
        first_row = datasets.read_slice(store, dataset, 0, 1)
    model = catalog.get(model_id)
    width = score(model, first_row, options).width
    answer_bytes = model.costs.to_predict(options).n_bytes
    record = BatchRecord(
        job=JobRecord(id=new_id("bat"), status=Status.QUEUED),
        model_id=model_id,
        dataset_id=dataset.id,
        options=settings,
        n_rows=dataset.n_rows,
        chunk_rows=min(
            dataset_files.group_rows(max(len(dataset.columns), width)),
            max(CHUNK_BYTES // answer_bytes, 1),
        ),
    )
    return _enqueue(store, record, idempotency, max_queue_length)


def get_batch(store: Store, batch_id: str) -> Batch:
    with store.database.reading() as session:
        return _show(_find(session, batch_id))


def list_batches(store: Store, query: PageQuery) -> Page[Batch]:
    with store.database.reading() as session:
        return read_page(session, BatchRecord, query, _show)


def cancel_batch(store: Store, batch_id: str) -> Batch:
    with store.database.writing() as session:
        record = _find(session, batch_id)
        jobs.cancel(record.job)
        return _show(record)


def delete_batch(store: Store, batch_id: str) -> None:
    with store.database.writing() as session:
        session.delete(_find(session, batch_id))


def _enqueue(store: Store, record: BatchRecord, idempotency: Idempotency, max_length: int) -> Batch:
    with store.database.writing() as session:
        if earlier := idempotency.earlier(session, BatchRecord):
            return _show(earlier)
        jobs.check_room(session, max_length)
        # Either may have been deleted since it was looked up.
        registry.find(session, record.model_id)
        with named_in_body():
            datasets.find(session, record.dataset_id)
        idempotency.add(session, record)
        return _show(record)


def _find(session: Session, batch_id: str) -> BatchRecord:
    record = session.get(BatchRecord, batch_id)
    if record is None:
        raise NotFound(f"There is no batch {batch_id!r}; GET /v1/batches lists their ids.")
    return record


def _show(record: BatchRecord) -> Batch:
    return Batch(
        id=record.id,
        status=record.job.status,
        progress=record.job.progress,
        error=record.job.error,
        model=record.model_id,
        dataset=record.dataset_id,
        n_rows=record.n_rows,
        options=record.options,
        result=record.result_id,
        created_at=record.created_at,
    )
