"""Models as files, to move them between services, into Python, or in from ONNX."""

import re
from collections.abc import Sequence

import voisin
from voisin import saving
from voisin.estimators.onnx import OnnxNames, read_onnx
from voisin.files import archive
from voisin_service.errors import InvalidRequest
from voisin_service.operations import jobs, registry
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.jobs import JobTry
from voisin_service.operations.origins import Origin, file_with, origin_of
from voisin_service.operations.resources import Idempotency
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import ImportQuery, Model
from voisin_service.schemas.stored_requests import to_store
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord, ModelRecord, new_id


def export_model(model: ServedModel) -> bytes:
    return file_with(model.estimator, Origin(request=model.request, dataset=model.dataset))


def import_model(
    store: Store, data: bytes, query: ImportQuery, key: str | None, max_queue_length: int
) -> Model:
    """Check a model's file and store it, unless a request with this idempotency key already did.

    No ONNX graph runs here before a worker has tried it, so a model that holds one is queued.
    """
    names = query.model_dump(include=set(OnnxNames.model_fields), exclude_none=True)
    if query.classes:
        names["classes"] = _typed(query.classes)
    asked = [(query.name or "").encode(), *[repr(names).encode()] * bool(names)]
    idempotency = Idempotency.of(key, data, *asked)
    estimator, is_tried = _read(data, names)
    record, file = _record(estimator, query.name, is_tried)
    assert record.file is not None
    with store.files.adding(record.file, file), store.database.writing() as session:
        if earlier := idempotency.earlier(session, ModelRecord):
            store.files.delete(record.file)
            return registry.show(earlier)
        if not is_tried:
            jobs.check_room(session, max_queue_length)
        record.version = registry.next_version(session, query.name) if query.name else None
        idempotency.add(session, record)
        return registry.show(record)


def try_import(store: Store, job_try: JobTry) -> None:
    """Run an imported model once, in a worker, and make it ready."""
    with store.database.reading() as session:
        file = registry.find(session, job_try.job_id).file
    assert file is not None
    voisin.loads(store.files.read(file), thorough=True)
    with jobs.finishing(store, job_try):
        pass  # the import has recorded all the rest


def _read(data: bytes, names: dict[str, object]) -> tuple[voisin.Estimator, bool]:
    """The estimator, and whether it has been tried."""
    is_ours = data[4:9] == b"\0\0\0\0{"  # the end of a header's length, and the start of its JSON
    if is_ours and names:
        raise InvalidRequest(f"A Voisin model has its own names; leave out {', '.join(names)}.")
    if not is_ours and (names or data.startswith(b"\x08")):  # ONNX opens with its version
        if "target" not in names:
            raise InvalidRequest("An ONNX file needs target=, the column that it predicts.")
        return read_onnx(data, OnnxNames.parse(names)), False
    estimator = saving.unpack(data)
    if saving.holds_graph(data):
        return estimator, False
    saving.try_out(estimator, thorough=True)
    return estimator, True


def _typed(labels: list[str]) -> Sequence[voisin.Label]:
    """A query holds only text, but `1,2,3` are numbers, and `false,true` booleans."""
    if set(labels) == {"false", "true"}:
        return [label == "true" for label in labels]
    are_whole = all(re.fullmatch("0|-?[1-9][0-9]{0,14}", label) for label in labels)
    return list(map(int, labels)) if are_whole else labels


def _record(
    estimator: voisin.Estimator, name: str | None, is_tried: bool
) -> tuple[ModelRecord, bytes]:
    model_id, status = new_id("mdl"), Status.READY if is_tried else Status.QUEUED
    with archive.reading():
        origin, results = origin_of(estimator), registry.results_of(estimator)
        file = file_with(estimator, origin)
    record = ModelRecord(
        job=JobRecord(id=model_id, status=status, progress=float(is_tried)),
        name=name,
        request=to_store(origin.request),
        file=f"models/{model_id}-0.safetensors",
        **results,
    )
    return record, file
