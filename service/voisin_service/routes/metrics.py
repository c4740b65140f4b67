"""What Prometheus scrapes."""

import os
from collections.abc import Iterator
from functools import cache

from fastapi import APIRouter, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, REGISTRY, CollectorRegistry, Histogram
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import generate_latest
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector
from starlette.responses import PlainTextResponse

from voisin_service.operations import jobs
from voisin_service.routes.parameters import StoreDep
from voisin_service.routes.problems import problems
from voisin_service.storage import Store

router = APIRouter()

DURATIONS = Histogram(
    "voisin_http_request_duration_seconds",
    "The time to answer a request.",
    ["operation", "status"],
    buckets=(0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
)


@cache
def durations(operation: str, status: int) -> Histogram:
    return DURATIONS.labels(operation, status)


@router.get("/metrics", response_class=PlainTextResponse, responses=problems(401, 403, 503))
def get_metrics(store: StoreDep) -> Response:
    """Requests by operation and status, and jobs by status, for Prometheus. Any key will do."""
    registry = CollectorRegistry()
    # `serve --workers` sets this, so that any process answers for all of them.
    if "PROMETHEUS_MULTIPROC_DIR" in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(REGISTRY)
    registry.register(_Jobs(store))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Jobs(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        family = GaugeMetricFamily("voisin_jobs", "Stored fits and batches.", labels=["status"])
        for status, count in jobs.count_by_status(self._store).items():
            family.add_metric([status], count)
        yield family
