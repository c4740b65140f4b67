"""A model's next version, from its dataset and some more rows."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl

import voisin
from voisin.data.roles import FILE_ORDER
from voisin.reading import Expected, TypedTable, conform
from voisin.support.supervision import need
from voisin_service.errors import InvalidRequest, named_in_body
from voisin_service.operations import dataset_files, datasets, fitting, jobs, registry
from voisin_service.operations.catalog import ServedModel
from voisin_service.operations.concat import concat_tables
from voisin_service.operations.inputs import training_frame, with_labels
from voisin_service.operations.resources import Idempotency
from voisin_service.schemas.datasets import Dataset
from voisin_service.schemas.jobs import Status
from voisin_service.schemas.models import FitRequest, Model
from voisin_service.storage import Store
from voisin_service.storage.records import ModelRecord, new_id


def expected_rows(model: ServedModel) -> Expected:
    """The dataset's columns. Those that a fit can do without may be absent."""
    if model.imported:
        raise InvalidRequest(
            "An imported model has no dataset here to add rows to. Upload all the rows, and fit "
            "them under the same name."
        )
    request, inputs = model.request, model.expected
    types = {column.name: column.type for column in model.dataset.columns}
    roles = {request.target, request.sample_weight, request.groups, request.time}
    needed = (inputs.types.keys() - set(inputs.optional)) | (types.keys() & roles)
    positional = (*inputs.types, request.target)
    return replace(inputs, types=types, required=frozenset(needed), positional=positional)


def refit(
    store: Store,
    model: ServedModel,
    rows: pl.DataFrame,
    retune: bool,
    idempotency: Idempotency,
    max_queue_length: int,
) -> Model:
    """The dataset and the model are stored together, or neither is.

    Without `retune` nothing is learned, so the model is made here and waits in no queue.
    """
    with store.database.reading() as session:
        if earlier := idempotency.earlier(session, ModelRecord):
            return registry.show(earlier)
        if retune:
            jobs.check_room(session, max_queue_length)
        with named_in_body():
            pins = fitting.pins_of(session, model.request)
    need("chunk", 3 * model.nbytes)
    frame = _joined(datasets.read_frame(store, model.dataset.id), rows)
    dataset = datasets.describe(TypedTable(frame, model.dataset.read_as), name=None)
    training = model.dataset.model_copy(update={"id": dataset.id, "n_rows": frame.height})
    request, model_id, results = _request(model, frame, training), new_id("mdl"), {}
    with ExitStack() as files:
        if retune:
            description = fitting.plan_on(store, request, pins, training, frame).description
        else:
            estimator = _untuned(model, frame, rows.height)
            description, file = estimator.description_, fitting.file_for(model_id)
            results = registry.results_of(estimator) | {"file": file}
            files.enter_context(store.files.adding(file, voisin.dumps(estimator)))
        files.enter_context(store.files.adding(dataset.file, dataset_files.encode(frame)))
        with store.database.writing() as session:
            if earlier := idempotency.earlier(session, ModelRecord):
                return registry.show(earlier)  # the sweep removes the files
            if retune:
                jobs.check_room(session, max_queue_length)
            session.add(dataset)
            record = fitting.queued_model(session, model_id, request, pins, description)
            if not retune:
                record.job.status, record.job.progress = Status.READY, 1.0
            for name, value in results.items():
                setattr(record, name, value)
            idempotency.add(session, record)
            return registry.show(record)


def _joined(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    absent = [column.clear(new.height) for column in old if column.name not in new.columns]
    return concat_tables([old, new.with_columns(absent)])


def _request(model: ServedModel, frame: pl.DataFrame, training: Dataset) -> FitRequest:
    """The new rows could make another class the rare one, or the target look like another task."""
    request, description = model.request, model.estimator.description_
    kept: dict[str, object] = {"dataset": training.id}
    labels = training_frame(frame.select(request.target), request, training).to_series()
    if description.positive_class is not None and labels.drop_nulls().n_unique() == 2:
        kept["positive_class"] = description.positive_class
    if labels.dtype.is_numeric():
        kept["task"] = description.task
    return request.model_copy(update=kept)


def _untuned(model: ServedModel, frame: pl.DataFrame, n_new: int) -> voisin.Estimator:
    request, training = model.request, model.dataset
    new = training_frame(frame.tail(n_new), request, training)
    new = conform(new, with_labels(model.expected, request, training), training.read_as)
    names = request.sample_weight, request.groups, request.time
    roles = (
        np.arange(frame.height) if name == FILE_ORDER else frame[name] if name else None
        for name in names
    )
    return model.estimator.refit(new, new[request.target], *roles, retune=False)
