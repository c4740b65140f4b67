"""The calls of the main job: upload, fit, predict, and look at the result."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self, cast
from urllib.parse import quote

import httpx

from voisin_service.client.answers import Dataset, Model, Prediction, Risk
from voisin_service.client.bodies import TableLike, dataset_id, table_body
from voisin_service.client.errors import FitFailed, Refused, Unreachable
from voisin_service.loopback import is_loopback

DEFAULT_URL = "http://127.0.0.1:8000"
POLL_SECONDS = 0.5
CONNECT_SECONDS = 10


class Client:
    """A connection to a service. The defaults come from `VOISIN_URL` and `VOISIN_API_KEY`.

    A table is a data frame, a file's path or bytes, a list of rows, a mapping from names to
    columns, or a stored dataset's id. A `ref` is a model's id, `name`, `name@3` or `name@alias`.
    `options` are the route's query parameters, such as `decimal=","` or `coverage=0.9`.
    """

    def __init__(self, url: str | None = None, key: str | None = None) -> None:
        self.url = (url or os.environ.get("VOISIN_URL") or DEFAULT_URL).rstrip("/")
        key = (key or os.environ.get("VOISIN_API_KEY", "")).strip()
        try:
            self._http = httpx.Client(
                base_url=self.url,
                headers={b"Authorization": f"Bearer {key}".encode()} if key else None,
                # A large table takes as long as it takes; only connecting is sure to be quick.
                timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
                # A proxy's loopback is not ours.
                trust_env=not is_loopback(httpx.URL(self.url).host),
            )
        except httpx.InvalidURL as error:
            raise Unreachable(f"{self.url!r} is not a URL such as {DEFAULT_URL}.") from error

    def upload(self, table: TableLike, /, **options: Any) -> Dataset:
        """Store a table."""
        return cast(Dataset, self._send_table("/v1/datasets", table, options).json())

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
        stored = dataset_id(table)
        dataset = stored or self.upload(table, **read or {})["id"]
        body = {"dataset": dataset, "target": target} | fields
        try:
            model = self.request("POST", "/v1/models", params={"wait": 0}, json=body).json()
        except Refused:
            # Otherwise each mistyped column would leave a copy of the table behind.
            if not stored:
                with suppress(Refused):
                    self.request("DELETE", f"/v1/datasets/{dataset}")
            raise
        try:
            return self._follow(model, on_progress or (lambda _: None))
        except KeyboardInterrupt:
            with suppress(Refused):
                self.request("POST", _path(model["id"], "cancel"))
            raise

    def predict(self, ref: str, table: TableLike, /, **options: Any) -> Prediction:
        """One prediction for each row, in order."""
        return cast(Prediction, self._send_table(_path(ref, "predict"), table, options).json())

    def predict_csv(self, ref: str, table: TableLike, /, **options: Any) -> bytes:
        """The predictions as a CSV file, with one row for each row sent."""
        return self._send_table(_path(ref, "predict"), table, options, "text/csv").content

    def risk(self, ref: str, table: TableLike, /, **options: Any) -> Risk:
        """The risk on rows that hold the target."""
        return cast(Risk, self._send_table(_path(ref, "risk"), table, options).json())

    def explain(self, ref: str, table: TableLike, /, **options: Any) -> list[dict[str, Any]]:
        """For each row, the training rows and the members behind its prediction."""
        answer = self._send_table(_path(ref, "explain"), table, options).json()
        return cast(list[dict[str, Any]], answer["explanations"])

    def model(self, ref: str, wait: float = 0) -> Model:
        """A model as it stands, after up to `wait` seconds for its fit to end."""
        return cast(Model, self.request("GET", _path(ref), params={"wait": wait}).json())

    def models(self, name: str | None = None) -> Iterator[Model]:
        """Every model, or the versions of one name, the newest first."""
        query = {"name": name} if name else {}
        while True:
            page = self.request("GET", "/v1/models", params=query).json()
            yield from page["items"]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def report(self, ref: str) -> str:
        """The model's report, as one HTML page."""
        return self.request("GET", _path(ref, "report")).text

    def report_url(self, ref: str) -> str:
        return self.url + _path(ref, "report")

    def export_model(self, ref: str) -> bytes:
        """The model's file, which `import_model` and `voisin.loads` take."""
        return self.request("GET", _path(ref, "export")).content

    def import_model(self, file: bytes, **options: Any) -> Model:
        """Store an exported model. With `name`, it becomes that name's next version."""
        return cast(Model, self._send_table("/v1/models/import", file, options).json())

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """Call any route, with httpx's arguments, and raise its refusal if there is one."""
        try:
            response = self._http.request(method, path, **arguments)
        except httpx.TransportError as error:
            raise Unreachable(
                f"No service answered at {self.url} ({error}). Start one with `voisin serve`, or "
                "give its address."
            ) from error
        if response.is_success:
            return response
        if response.headers.get("content-type") != "application/problem+json":
            raise Unreachable(f"{response.url} answered {response.status_code}, and not as Voisin.")
        problem = response.json()
        raise Refused(problem["detail"], response.status_code, problem["code"])

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send_table(
        self, path: str, table: TableLike, options: dict[str, Any], accept: str = "application/json"
    ) -> httpx.Response:
        query = {name: value for name, value in options.items() if value is not None}
        body = table_body(table, is_upload=path == "/v1/datasets")
        return self.request("POST", path, params=query, content=body, headers={"Accept": accept})

    def _follow(self, model: Model, on_progress: Callable[[Model], None]) -> Model:
        on_progress(model)
        while model["status"] in ("queued", "running"):
            model = self.model(model["id"], wait=POLL_SECONDS)
            on_progress(model)
        if model["status"] != "ready":
            raise FitFailed(model["error"] or f"{model['id']} was cancelled.", model["id"])
        return model


def _path(ref: str, *rest: str) -> str:
    return "/".join(["/v1/models", quote(ref, safe="@"), *rest])
