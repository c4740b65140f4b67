"""What the service knows of a model beyond its estimator. An exported file carries it as notes."""

from pydantic import BaseModel, ValidationError

import voisin
from voisin import ColumnType
from voisin.reading import ReadAs
from voisin_service.schemas.datasets import Dataset, DatasetColumn
from voisin_service.schemas.models import FitRequest, OnnxRequest
from voisin_service.schemas.stored_requests import StoredRequest
from voisin_service.storage.records import now


class Origin(BaseModel):
    """How a model was asked for, and how its training table was read."""

    request: StoredRequest
    dataset: Dataset


def origin_of(estimator: voisin.Estimator) -> Origin:
    try:
        return Origin.model_validate(estimator.notes_)
    except ValidationError:
        # From Python or from ONNX, where there was no request and no file to read.
        return Origin(request=_request_for(estimator), dataset=_dataset_for(estimator))


def file_with(estimator: voisin.Estimator, origin: Origin) -> bytes:
    if isinstance(origin.request, OnnxRequest):  # it says nothing that the model does not
        return voisin.dumps(estimator)
    return voisin.dumps(estimator, estimator.notes_ | origin.model_dump(mode="json"))


def _request_for(estimator: voisin.Estimator) -> FitRequest:
    settings, kind = estimator.get_params(deep=False), estimator.fitted_.kind
    fields = {name: settings.pop(name) for name in FitRequest.model_fields if name in settings}
    # Its members may be Python objects; `fitted` names them.
    settings.pop("dictionary", None)
    return (OnnxRequest if kind == "onnx" else FitRequest)(
        dataset="",
        target=estimator.target_,
        task=estimator.description_.task,
        method={"kind": kind} | settings,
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
