"""What every call shares: the address and the key, refusals, pages, and work that takes a while."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Self
from urllib.parse import quote

import httpx

from voisin_service.client.bodies import TableLike, table_body
from voisin_service.client.errors import Refused, Unreachable
from voisin_service.loopback import is_loopback

DEFAULT_URL = "http://127.0.0.1:8000"
POLL_SECONDS = 0.5
CONNECT_SECONDS = 10


class Connection:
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
        with suppress(ValueError, LookupError, TypeError):
            problem = response.json()
            raise Refused(problem["detail"], response.status_code, problem["code"])
        raise Unreachable(f"{response.url} answered {response.status_code}, and not as Voisin.")

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _get(self, path: str, **options: Any) -> Any:
        return self.request("GET", path, params=query_of(options)).json()

    def pages(self, path: str, **options: Any) -> Iterator[Any]:
        """The items of a list, through all its pages."""
        while True:
            page = self._get(path, **options)
            yield from page["items"]
            if page["next"] is None:
                return
            options["cursor"] = page["next"]

    def send_table(
        self, path: str, table: TableLike, options: dict[str, Any], accept: str = "application/json"
    ) -> httpx.Response:
        """Post a table to any route that takes one."""
        body = table_body(table, is_upload=path in ("/v1/datasets", "/v1/models/import"))
        headers = {"Accept": accept}
        return self.request("POST", path, params=query_of(options), content=body, headers=headers)

    def _follow(self, kind: str, job: Any, on_progress: Callable[[Any], None] | None) -> Any:
        """Wait until a fit or a batch has ended. An interrupt cancels it."""
        try:
            while True:
                if on_progress:
                    on_progress(job)
                if job["status"] not in ("queued", "running"):
                    return job
                job = self._get(path_of(kind, job["id"]), wait=POLL_SECONDS)
        except KeyboardInterrupt:
            with suppress(Refused):
                self.request("POST", path_of(kind, job["id"], "cancel"))
            raise


def path_of(*parts: str) -> str:
    steps = {".": "%2E", "..": "%2E%2E"}  # httpx would follow them to another route
    return "/".join(["/v1", *(steps.get(part) or quote(part, safe="@") for part in parts)])


def query_of(options: Mapping[str, Any]) -> dict[str, Any]:
    """Python's keywords as query parameters, with `types` as a mapping and `missing` even empty."""
    query = {name: value for name, value in options.items() if value is not None}
    if isinstance(query.get("types"), Mapping):
        query["types"] = [f"{name}:{type_}" for name, type_ in query["types"].items()]
    return query | {"missing": ""} if query.get("missing") in ([], ()) else query
