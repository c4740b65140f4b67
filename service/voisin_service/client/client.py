"""A method for each route."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from os import PathLike
from typing import Any, Literal, Protocol, overload

from voisin_service.client.answers import (
    Batch,
    Dataset,
    MeasuredRisk,
    Model,
    Prediction,
    RiskReport,
)
from voisin_service.client.bodies import TableLike, stored_dataset
from voisin_service.client.connection import Connection, path_of, query_of
from voisin_service.client.errors import BatchFailed, FitFailed, Refused
from voisin_service.client.streams import Streams

FileFormat = Literal["csv", "parquet", "arrow"]
_MEDIA_TYPES = {
    "csv": "text/csv",
    "parquet": "application/vnd.apache.parquet",
    "arrow": "application/vnd.apache.arrow.file",
}


class OnnxModel(Protocol):
    def SerializeToString(self) -> bytes: ...


class Client(Connection):
    """A connection to a service. The defaults come from `VOISIN_URL` and `VOISIN_API_KEY`.

    A table is a data frame, a file's path or bytes, a list of rows, a mapping from names to
    columns, or a stored dataset's id or name. A `ref` is a model's id, `name`, `name@3` or
    `name@alias`. `options` are the route's query parameters, such as `coverage=0.9`.
    """

    @property
    def streams(self) -> Streams:
        return Streams(self)

    def upload(self, table: TableLike, /, **options: Any) -> Dataset:
        """Store a table."""
        return self.send_table("/v1/datasets", table, options).json()

    def concat(self, datasets: Sequence[str], name: str | None = None) -> Dataset:
        """Store the rows of several datasets, one after another, as a new one."""
        query, body = query_of({"name": name}), {"concat": datasets}
        return self.request("POST", "/v1/datasets", params=query, json=body).json()

    def dataset(self, dataset: str) -> Dataset:
        return self._get(path_of("datasets", dataset))

    def datasets(self) -> Iterator[Dataset]:
        """Every dataset, the newest first."""
        return self.pages("/v1/datasets")

    def rows(self, dataset: str) -> Iterator[dict[str, Any]]:
        """A dataset's rows, as records."""
        # By its id, since a name could move between two pages.
        return self.pages(path_of("datasets", self.dataset(dataset)["id"], "rows"), limit=1000)

    def download(self, dataset: str, format: FileFormat = "csv") -> bytes:
        """A dataset's rows, as a file."""
        headers = {"Accept": _MEDIA_TYPES.get(format, format)}
        return self.request("GET", path_of("datasets", dataset, "rows"), headers=headers).content

    def delete_dataset(self, dataset: str) -> None:
        self.request("DELETE", path_of("datasets", dataset))

    def fit(
        self,
        table: TableLike,
        target: str,
        *,
        read: dict[str, Any] | None = None,
        on_progress: Callable[[Model], None] | None = None,
        **fields: Any,
    ) -> Model:
        """Fit a model and wait for it. An interrupt cancels the fit.

        `fields` are those of `POST /v1/models`, such as `name` and `method`. A table that is not
        stored yet is uploaded first, with the options in `read`.
        """
        with self._stored(table, read) as dataset:
            body = {"dataset": dataset, "target": target} | fields
            model = self.request("POST", "/v1/models", params={"wait": 0}, json=body).json()
        return self._ready(model, on_progress)

    def refit(
        self,
        ref: str,
        table: TableLike,
        /,
        *,
        on_progress: Callable[[Model], None] | None = None,
        **options: Any,
    ) -> Model:
        """Make the next version from the model's rows and these, and wait for it."""
        started = self.send_table(path_of("models", ref, "refit"), table, options | {"wait": 0})
        return self._ready(started.json(), on_progress)

    def import_model(
        self, file: str | PathLike[str] | bytes | OnnxModel, /, **options: Any
    ) -> Model:
        """Store an exported model or an ONNX one. With `name`, it is that name's next version."""
        source = file if isinstance(file, str | PathLike | bytes) else file.SerializeToString()
        return self._ready(self.send_table("/v1/models/import", source, options).json())

    def export_model(self, ref: str) -> bytes:
        """The model's file, which `import_model` and `voisin.loads` take."""
        return self.request("GET", path_of("models", ref, "export")).content

    def model(self, ref: str, wait: float = 0) -> Model:
        """A model as it stands, after up to `wait` seconds for its fit to end."""
        return self._get(path_of("models", ref), wait=wait)

    def models(self, name: str | None = None) -> Iterator[Model]:
        """Every model, or the versions of one name, the newest first."""
        return self.pages("/v1/models", name=name or None)

    def set_alias(self, ref: str, alias: str) -> Model:
        """Point `name@alias` at this version."""
        return self.request("PUT", path_of("models", ref, "aliases", alias)).json()

    def remove_alias(self, ref: str, alias: str) -> None:
        self.request("DELETE", path_of("models", ref, "aliases", alias))

    def cancel_model(self, ref: str) -> Model:
        """Stop a fit, by its id or its version."""
        return self.request("POST", path_of("models", ref, "cancel")).json()

    def delete_model(self, ref: str) -> None:
        """Delete a model, by its id or its version."""
        self.request("DELETE", path_of("models", ref))

    def predict(self, ref: str, table: TableLike, /, **options: Any) -> Prediction:
        """One prediction for each row, in order."""
        return self.send_table(path_of("models", ref, "predict"), table, options).json()

    def predict_csv(self, ref: str, table: TableLike, /, **options: Any) -> bytes:
        """The predictions as a CSV file, with one row for each row sent."""
        path = path_of("models", ref, "predict")
        return self.send_table(path, table, options, "text/csv").content

    @overload
    def risk(self, ref: str, /, **options: Any) -> RiskReport: ...
    @overload
    def risk(self, ref: str, table: TableLike, /, **options: Any) -> MeasuredRisk: ...
    def risk(self, ref: str, table: "TableLike | None" = None, /, **options: Any) -> Any:
        """The risk on rows that hold the target; with no table, those measured at the fit."""
        if table is None:
            return self._get(path_of("models", ref, "risk"), **options)
        return self.send_table(path_of("models", ref, "risk"), table, options).json()

    def explain(self, ref: str, table: TableLike, /, **options: Any) -> list[dict[str, Any]]:
        """For each row, the training rows and the members behind its prediction."""
        answer = self.send_table(path_of("models", ref, "explain"), table, options).json()
        return answer["explanations"]

    def diagnostics(self, ref: str) -> dict[str, Any]:
        """The columns' importance, the tuning curve, and the consistency diagnostics."""
        return self._get(path_of("models", ref, "diagnostics"))

    def effects(self, ref: str, column: str) -> dict[str, Any]:
        """The mean prediction as one column is set to each value."""
        return self._get(path_of("models", ref, "effects"), column=column)

    def cells(self, ref: str) -> Iterator[dict[str, Any]]:
        """A partition's occupied cells."""
        return self.pages(path_of("models", self.model(ref)["id"], "cells"), limit=1000)

    def cells_csv(self, ref: str) -> bytes:
        path = path_of("models", ref, "cells")
        return self.request("GET", path, headers={"Accept": "text/csv"}).content

    def drift(self, ref: str, table: TableLike, /, **options: Any) -> dict[str, Any]:
        """The columns in which these rows are unlike the training rows."""
        return self.send_table(path_of("models", ref, "drift"), table, options).json()

    def report(self, ref: str) -> str:
        """The model's report, as one HTML page."""
        return self.request("GET", path_of("models", ref, "report")).text

    def report_url(self, ref: str) -> str:
        return self.url + path_of("models", ref, "report")

    def run_batch(
        self,
        ref: str,
        table: TableLike,
        /,
        *,
        read: dict[str, Any] | None = None,
        on_progress: Callable[[Batch], None] | None = None,
        **options: Any,
    ) -> Batch:
        """Score a table of any size, and wait for it. `result` is the dataset of predictions."""
        path, query = path_of("models", ref, "batches"), query_of(options | {"wait": 0})
        with self._stored(table, read) as dataset:
            started = self.request("POST", path, params=query, json={"dataset": dataset}).json()
        batch: Batch = self._follow("batches", started, on_progress)
        if batch["status"] != "ready":
            raise BatchFailed(batch["error"] or f"{batch['id']} was cancelled.", batch["id"])
        return batch

    def batch(self, batch: str, wait: float = 0) -> Batch:
        """A batch as it stands, after up to `wait` seconds for it to end."""
        return self._get(path_of("batches", batch), wait=wait)

    def batches(self) -> Iterator[Batch]:
        """Every batch, the newest first."""
        return self.pages("/v1/batches")

    def cancel_batch(self, batch: str) -> Batch:
        return self.request("POST", path_of("batches", batch, "cancel")).json()

    def delete_batch(self, batch: str) -> None:
        """Delete a batch. The dataset that it made stays."""
        self.request("DELETE", path_of("batches", batch))

    def health(self, probe: Literal["live", "ready"] = "ready") -> dict[str, str]:
        """Raise unless the service passes the probe."""
        return self._get(f"/health/{probe}")

    def metrics(self) -> str:
        """The service's metrics, in Prometheus' text format."""
        return self.request("GET", "/metrics").text

    @contextmanager
    def _stored(self, table: TableLike, read: dict[str, Any] | None) -> Iterator[str]:
        """A dataset with these rows. One that was uploaded for a refused request is removed."""
        if stored := stored_dataset(table):
            if given := sorted(query_of(read or {}).keys() - {"name"}):
                detail = f"A stored dataset has been read already, so {given} cannot apply to it."
                raise Refused(detail, 422, "invalid_table")
            yield stored
            return
        uploaded = self.upload(table, **read or {})["id"]
        try:
            yield uploaded
        except Refused:
            with suppress(Refused):
                self.delete_dataset(uploaded)
            raise

    def _ready(self, model: Model, on_progress: Callable[[Model], None] | None = None) -> Model:
        model = self._follow("models", model, on_progress)
        if model["status"] != "ready":
            raise FitFailed(model["error"] or f"{model['id']} was cancelled.", model["id"])
        return model
