"""The calls of streams, as `client.streams`."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NotRequired, TypedDict

import httpx

from voisin_service.client.answers import Label
from voisin_service.client.bodies import TableLike
from voisin_service.client.connection import Connection, path_of, query_of

_CSV = "text/csv"
_path = partial(path_of, "streams")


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

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def create(self, name: str, target: str, time: str, **fields: Any) -> Stream:
        """Make a stream. `fields` are those of `POST /v1/streams`, such as `series` and `delay`."""
        body = {"name": name, "target": target, "time": time} | fields
        return self._connection.request("POST", "/v1/streams", json=body).json()

    def observe(self, name: str, table: TableLike, /, **options: Any) -> StreamPrediction:
        """Store rows or merge them, and get each one's prediction. It is safe to repeat."""
        return self._connection.send_table(_path(name, "observations"), table, options).json()

    def observe_csv(self, name: str, table: TableLike, /, **options: Any) -> bytes:
        return self._connection.send_table(
            _path(name, "observations"), table, options, _CSV
        ).content

    def predict(self, name: str, table: TableLike, /, **options: Any) -> StreamPrediction:
        """The same answer, and nothing is stored. Rows with no time get the newest weights."""
        return self._connection.send_table(_path(name, "predict"), table, options).json()

    def predict_csv(self, name: str, table: TableLike, /, **options: Any) -> bytes:
        return self._connection.send_table(_path(name, "predict"), table, options, _CSV).content

    def summary(self, name: str, /, **query: Any) -> Stream:
        """The newest weights, and the risks."""
        return self._get(_path(name), query).json()

    def history(self, name: str, /, **query: Any) -> Iterator[dict[str, Any]]:
        """Each row's target, prediction, bounds and weights."""
        return self._connection.pages(_path(name, "history"), **{"limit": 1000} | query)

    def history_csv(self, name: str, /, **query: Any) -> bytes:
        return self._get(_path(name, "history"), query, _CSV).content

    def report(self, name: str, /, **query: Any) -> str:
        """The stream's report, as one HTML page."""
        return self._get(_path(name, "report"), query).text

    def delete(self, name: str) -> None:
        self._connection.request("DELETE", _path(name))

    def __iter__(self) -> Iterator[Stream]:
        """Every stream, the newest first."""
        return self._connection.pages("/v1/streams")

    def _get(self, path: str, query: dict[str, Any], accept: str = "*/*") -> httpx.Response:
        headers = {"Accept": accept}
        return self._connection.request("GET", path, params=query_of(query), headers=headers)
