"""The calls of streams, as `client.streams`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, cast
from urllib.parse import quote

import httpx

from voisin_service.client.answers import Label
from voisin_service.client.bodies import TableLike, table_body

if TYPE_CHECKING:
    from voisin_service.client.client import Client


class Stream(TypedDict):
    id: str
    name: str
    target: str
    time: str
    dictionary: list[dict[str, Any]]
    series: str | None
    key: str | None
    loss: str
    level: float | None
    rule: str
    delay: float
    coverage: float
    classes: list[Label] | None
    pinned: dict[str, str]
    report: str
    created_at: str
    n_rows: int
    n_series: int
    # A list of streams leaves these out.
    members: NotRequired[list[dict[str, Any]]]
    risk: NotRequired[dict[str, Any]]


class StreamPrediction(TypedDict):
    stream: str
    predictions: list[Label | None]
    warnings: list[dict[str, Any]]
    ignored: list[str]
    lower: NotRequired[list[float | None]]
    upper: NotRequired[list[float | None]]
    classes: NotRequired[list[Label]]
    probabilities: NotRequired[list[list[float | None]]]
    sets: NotRequired[list[list[Label]]]
    kept: NotRequired[dict[str, list[Any]]]


class Streams:
    """Tables and `options` are as for a model. `query` may have `series` and `since`."""

    def __init__(self, client: "Client") -> None:
        self._client = client

    def create(self, name: str, target: str, time: str, **fields: Any) -> Stream:
        """Make a stream. `fields` are those of `POST /v1/streams`, such as `series` and `delay`."""
        body = {"name": name, "target": target, "time": time} | fields
        return cast(Stream, self._client.request("POST", "/v1/streams", json=body).json())

    def observe(self, name: str, table: TableLike, /, **options: Any) -> StreamPrediction:
        """Store rows or merge them, and get each one's prediction. It is safe to repeat."""
        return cast(StreamPrediction, self._send(name, "observations", table, options).json())

    def observe_csv(self, name: str, table: TableLike, /, **options: Any) -> bytes:
        return self._send(name, "observations", table, options, "text/csv").content

    def predict(self, name: str, table: TableLike, /, **options: Any) -> StreamPrediction:
        """The same answer, and nothing is stored. Rows with no time get the newest weights."""
        return cast(StreamPrediction, self._send(name, "predict", table, options).json())

    def predict_csv(self, name: str, table: TableLike, /, **options: Any) -> bytes:
        return self._send(name, "predict", table, options, "text/csv").content

    def summary(self, name: str, /, **query: Any) -> Stream:
        """The newest weights, and the risks."""
        return cast(Stream, self._get(_path(name), query).json())

    def history(self, name: str, /, **query: Any) -> Iterator[dict[str, Any]]:
        """Each row's target, prediction, bounds and weights."""
        return self._items(_path(name, "history"), {"limit": 1000} | query)

    def history_csv(self, name: str, /, **query: Any) -> bytes:
        return self._get(_path(name, "history"), query, "text/csv").content

    def report(self, name: str, /, **query: Any) -> str:
        """The stream's report, as one HTML page."""
        return self._get(_path(name, "report"), query, "text/html").text

    def delete(self, name: str) -> None:
        self._client.request("DELETE", _path(name))

    def __iter__(self) -> Iterator[Stream]:
        """Every stream, the newest first."""
        return self._items("/v1/streams", {})

    def _items(self, path: str, query: dict[str, Any]) -> Iterator[Any]:
        page = self._get(path, query).json()
        yield from page["items"]
        while page["next"]:
            page = self._get(path, query | {"cursor": page["next"]}).json()
            yield from page["items"]

    def _get(self, path: str, query: dict[str, Any], accept: str = "*/*") -> httpx.Response:
        return self._client.request("GET", path, params=_given(query), headers={"Accept": accept})

    def _send(
        self, name: str, route: str, table: TableLike, options: dict[str, Any], accept: str = "*/*"
    ) -> httpx.Response:
        body, headers = table_body(table, is_upload=False), {"Accept": accept}
        return self._client.request(
            "POST", _path(name, route), params=_given(options), content=body, headers=headers
        )


def _given(query: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}


def _path(name: str, *rest: str) -> str:
    return "/".join(["/v1/streams", quote(name, safe=""), *rest])
