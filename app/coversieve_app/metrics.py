"""What the service tells Prometheus. No label holds anything that a client chose."""

import time
from collections.abc import Callable

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
)
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from coversieve import CatalogInfo, PruneResult
from coversieve_app.api.live_catalog import LiveCatalog

_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_CANDIDATES = (0, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000)
_PRUNING = (0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.999, 0.9999)
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class Metrics:
    def __init__(self, live: LiveCatalog) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self._requests = Counter(
            "coversieve_requests",
            "Requests answered.",
            ["route", "method", "status"],
            registry=self.registry,
        )
        self._latency = self._histogram("request_seconds", "Time to answer.", _SECONDS, "route")
        self._rejector = self._histogram(
            "rejector_seconds", "Time a rejector took.", _SECONDS, "rejector"
        )
        self._candidates = self._histogram("candidates", "Tracks kept by a query.", _CANDIDATES)
        self._pruning = self._histogram(
            "pruning", "Share of the catalog a query dropped.", _PRUNING
        )

        def fact(read: Callable[[CatalogInfo], float]) -> Callable[[], float]:
            return lambda: 0 if live.catalog is None else read(live.catalog.info())

        for name, meaning, read in (
            ("catalog_size", "Tracks served.", fact(lambda info: info.catalog_size)),
            ("catalog_version", "The commit served.", fact(lambda info: info.catalog_version)),
            (
                "catalog_commit_timestamp_seconds",
                "When the commit served was made.",
                fact(lambda info: info.committed_at.timestamp()),
            ),
            (
                "catalog_behind",
                "1 while the newest commit cannot be opened.",
                lambda: live.is_behind,
            ),
        ):
            Gauge(f"coversieve_{name}", meaning, registry=self.registry).set_function(read)

    def _histogram(
        self, name: str, meaning: str, buckets: tuple[float, ...], *labels: str
    ) -> Histogram:
        return Histogram(
            f"coversieve_{name}", meaning, labels, registry=self.registry, buckets=buckets
        )

    def count_prune(self, result: PruneResult) -> None:
        self._candidates.observe(result.count)
        self._pruning.observe(result.pruning)
        for name, seconds in result.seconds.items():
            self._rejector.labels(name).observe(seconds)

    def count_request(self, scope: Scope, status: int, seconds: float) -> None:
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in _METHODS else "other"
        self._requests.labels(route, method, status).inc()
        self._latency.labels(route).observe(seconds)


class CountRequests:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app = app
        self._metrics = metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        status, start = 500, time.perf_counter()

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            self._metrics.count_request(scope, status, time.perf_counter() - start)
