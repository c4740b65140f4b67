"""Models as files, to move them between services or into Python."""

from pydantic import ValidationError

import voisin
from voisin import ColumnType
from voisin.reading import ReadAs
from voisin_service.operations import registry
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.origins import Origin
from voisin_service.operations.resources import Idempotency
from voisin_service.schemas.datasets import Dataset, DatasetColumn
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import FitRequest, Model
from voisin_service.schemas.stored_requests import to_store
from voisin_service.storage import Store
from voisin_service.storage.records import JobRecord, ModelRecord, new_id, now


def export_model(model: ServedModel) -> bytes:
    return _with_origin(model.estimator, Origin(request=model.request, dataset=model.dataset))


def import_model(store: Store, data: bytes, name: str | None, key: str | None) -> Model:
    """Check a model's file and store it, unless a request with this idempotency key already did."""
    idempotency = Idempotency.of(key, data, (name or "").encode())
    estimator = voisin.loads(data, thorough=True)
    origin = _origin_of(estimator)
    record = _ready_record(estimator, origin.request, name)
    stored = _with_origin(estimator, origin)
    assert record.file is not None
    with store.files.adding(record.file, stored), store.database.writing() as session:
        if earlier := idempotency.earlier(session, ModelRecord):
            store.files.delete(record.file)
            return registry.show(earlier)
        record.version = registry.next_version(session, name) if name else None
        idempotency.add(session, record)
        return registry.show(record)


def _with_origin(estimator: voisin.Estimator, origin: Origin) -> bytes:
    return voisin.dumps(estimator, estimator.notes_ | origin.model_dump(mode="json"))


def _ready_record(
    estimator: voisin.Estimator, request: FitRequest, name: str | None
) -> ModelRecord:
    model_id = new_id("mdl")
    return ModelRecord(
        job=JobRecord(id=model_id, status=Status.READY, progress=1.0),
        name=name,
        request=to_store(request),
        file=f"models/{model_id}-0.safetensors",
        **registry.results_of(estimator),
    )


def _origin_of(estimator: voisin.Estimator) -> Origin:
    try:
        return Origin.model_validate(estimator.notes_)
    except ValidationError:
        # Saved from Python, where there was no request and no file to read.
        return Origin(request=_request_for(estimator), dataset=_dataset_for(estimator))


def _request_for(estimator: voisin.Estimator) -> FitRequest:
    settings = estimator.get_params(deep=False)
    fields = {name: settings.pop(name) for name in FitRequest.model_fields if name in settings}
    # Its members may be Python objects; `fitted` names them.
    settings.pop("dictionary", None)
    return FitRequest(
        dataset="",
        target=estimator.target_,
        task=estimator.description_.task,
        method={"kind": estimator.fitted_.kind} | settings,
        **fields,
    )


def _dataset_for(estimator: voisin.Estimator) -> Dataset:
    description = estimator.description_
    label = (description.classes or [0.0])[0]
    label_types: dict[type, ColumnType] = {str: "category", bool: "boolean"}
    target = DatasetColumn(
        name=estimator.target_, type=label_types.get(type(label), "number"), n_missing=0
    )
    return Dataset(
        id="",
        name=None,
        n_rows=description.n_rows,
        columns=[target],
        read_as=ReadAs(format="arrow"),
        created_at=now(),
    )
