"""A fit, from the request that queues it to the worker that runs it."""

import secrets
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import polars as pl
from sqlalchemy import update
from sqlalchemy.orm import Session

import voisin
from voisin_service.errors import (
    InvalidRequest,
    StorageUnavailable,
    named_in_body,
)
from voisin_service.operations import datasets, jobs, registry, transfer
from voisin_service.operations.catalog import load_estimator
from voisin_service.operations.inputs import expected_inputs, training_frame, with_labels
from voisin_service.operations.jobs import JobTry
from voisin_service.operations.resources import Idempotency
from voisin_service.schemas.datasets import Dataset
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import FitRequest, Model
from voisin_service.schemas.stored_requests import to_store
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord, ModelRecord, PinRecord, new_id

PROGRESS_SECONDS = 0.2
DOUBTFUL_LABELS = ("NA", "#N/A")


def submit_fit(store: Store, request: FitRequest, key: str | None, max_queue_length: int) -> Model:
    """Check all that can be known before the fit, and queue it."""
    idempotency = Idempotency.of(key, request.model_dump_json().encode())
    with named_in_body():
        with store.database.reading() as session:
            if earlier := idempotency.earlier(session, ModelRecord):
                return registry.show(earlier)
            # Before the plan too, which reads the whole dataset.
            jobs.check_room(session, max_queue_length)
            request = _with_dataset_ids(session, request)
            pins = pins_of(session, request)
        description = _plan(store, request, pins).description
        with store.database.writing() as session:
            record = idempotency.earlier(session, ModelRecord)
            if record is None:
                jobs.check_room(session, max_queue_length)
                record = queued_model(session, new_id("mdl"), request, pins, description)
                idempotency.add(session, record)
            return registry.show(record)


def run_fit(store: Store, job_try: JobTry) -> None:
    """Run one try, in a worker, and record the model."""
    model = registry.get_model(store, job_try.job_id)
    if model.imported:
        return transfer.try_import(store, job_try)
    plan = _plan(store, model.request, model.pinned)
    _save(store, job_try, plan.run(_Progress(store, job_try)))


def pins_of(session: Session, request: FitRequest) -> dict[str, str]:
    """The id that each `model` member means now."""
    return {ref: registry.find_ready(session, ref).id for ref in request.model_references()}


def _plan(
    store: Store, request: FitRequest, pins: Mapping[str, str]
) -> voisin.Plan[voisin.Estimator]:
    training = datasets.get_dataset(store, request.dataset)
    return plan_on(store, request, pins, training, datasets.read_frame(store, request.dataset))


def plan_on(
    store: Store,
    request: FitRequest,
    pins: Mapping[str, str],
    training: Dataset,
    rows: pl.DataFrame,
) -> voisin.Plan[voisin.Estimator]:
    frame = training_frame(rows, request, training)
    members = {ref: load_estimator(store, model_id) for ref, model_id in pins.items()}
    plan = partial(voisin.plan, frame=frame, models=members)
    validation_frame = None
    if (validation_id := _validation_id(request)) is not None:
        # Validation rows are read like any rows sent to the model, so its inputs come first.
        unvalidated = FitRequest(**dict(request) | {"validation": {"kind": "none"}})
        inputs = expected_inputs(plan(unvalidated).description, training)
        expected = with_labels(inputs, request, training)
        validation_frame = datasets.read_expected(store, validation_id, expected)
    planned = plan(request, validation_frame=validation_frame)
    _check_labels(planned.description, request.target, training)
    return planned


def _with_dataset_ids(session: Session, request: FitRequest) -> FitRequest:
    """A name can come to mean another dataset, so the stored request has ids."""
    validation = request.validation
    if (ref := _validation_id(request)) is not None:
        validation = validation.model_copy(update={"dataset": datasets.find_named(session, ref).id})
    dataset_id = datasets.find_named(session, request.dataset).id
    return request.model_copy(update={"dataset": dataset_id, "validation": validation})


def _validation_id(request: FitRequest) -> str | None:
    return request.validation.dataset if request.validation.kind == "dataset" else None


def _check_labels(description: voisin.Description, target: str, training: Dataset) -> None:
    doubtful = [label for label in description.classes or () if label in DOUBTFUL_LABELS]
    if doubtful and training.read_as.missing is None:
        raise InvalidRequest(
            f"The target {target!r} holds {doubtful[0]!r}, which may be a class or a "
            f"missing value. Upload the table again with missing={doubtful[0]} to leave those rows "
            "out, or with an empty missing= to keep it as a class."
        )


def queued_model(
    session: Session,
    model_id: str,
    request: FitRequest,
    pins: Mapping[str, str],
    description: voisin.Description,
) -> ModelRecord:
    # What the plan read may have been deleted since.
    for dataset_id in filter(None, (request.dataset, _validation_id(request))):
        datasets.find(session, dataset_id)
    members = {ref: registry.find(session, member_id) for ref, member_id in pins.items()}
    return ModelRecord(
        job=JobRecord(id=model_id, status=Status.QUEUED),
        name=request.name,
        version=registry.next_version(session, request.name) if request.name else None,
        dataset_id=request.dataset,
        validation_dataset_id=_validation_id(request),
        request=to_store(request),
        description=description.model_dump(mode="json"),
        pins=[PinRecord(ref=ref, member_id=member.id) for ref, member in members.items()],
    )


def file_for(model_id: str) -> str:
    """Each run has a file of its own, since one that comes too late removes what it wrote."""
    return f"models/{model_id}-{secrets.token_hex(4)}.safetensors"


def _save(store: Store, job_try: JobTry, estimator: voisin.Estimator) -> None:
    file = file_for(job_try.job_id)
    results = registry.results_of(estimator) | {"file": file}
    with (
        store.files.adding(file, voisin.dumps(estimator)),
        jobs.finishing(store, job_try) as session,
    ):
        session.execute(update(ModelRecord).filter_by(id=job_try.job_id).values(results))


class _Progress:
    """Records a fit's progress a few times a second, and raises once its try is superseded."""

    def __init__(self, store: Store, job_try: JobTry) -> None:
        self._store = store
        self._job_try = job_try
        self._lock = threading.Lock()
        self._reported_at = time.monotonic()

    def __call__(self, fraction: float) -> None:
        # A fit is worth more than the report of its progress.
        with self._lock, suppress(StorageUnavailable):
            if time.monotonic() - self._reported_at >= PROGRESS_SECONDS:
                self._reported_at = time.monotonic()
                jobs.report_progress(self._store, self._job_try, fraction)
