"""What the service tells Prometheus. No label holds anything that a client chose."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Literal, get_args

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
)

from coversieve import CatalogBusyError, CatalogInfo, InputError, PruneResult, UnknownTrackError
from coversieve.results import Verdict
from coversieve_app.api.live_catalog import LiveCatalog
from coversieve_app.api.request_limiter import RequestLimiter

_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
_CANDIDATES = (0, 10, 100, 1_000, 10_000, 100_000, 1_000_000, 10_000_000)
_PRUNING = (0.5, 0.75, 0.9, 0.95, 0.98, 0.99, 0.999, 0.9999)
_WRITES = (1, 2, 4, 8, 16, 32, 64)
_OUTCOMES = ("committed", "refused", "busy", "failed")

Question = Literal["match", "compare"]
Operation = Literal["add", "edit", "remove"]


class Metrics:
    def __init__(self, live: LiveCatalog, limiter: RequestLimiter) -> None:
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
        self._verdicts = self._counter(
            "verdicts",
            "Of a match's best result, or of a comparison.",
            question=get_args(Question),
            verdict=get_args(Verdict),
        )
        self._writes = self._counter(
            "writes", "Writes answered.", operation=get_args(Operation), outcome=_OUTCOMES
        )
        self._write_latency = self._histogram(
            "write_seconds", "Time until a write is durable and served.", _SECONDS
        )
        self._commits = self._histogram("commit_writes", "Writes that shared a commit.", _WRITES)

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
        present = Gauge(
            "coversieve_requests_present", "Running or waiting.", ["lane"], registry=self.registry
        )
        for name, lane in limiter.lanes.items():
            present.labels(name).set_function(partial(getattr, lane, "present"))
        held = Gauge("coversieve_held_bytes", "Of large bodies.", ["body"], registry=self.registry)
        for name, allowance in limiter.allowances.items():
            held.labels(name).set_function(partial(getattr, allowance, "held"))

    def expect(self, route: str, method: str) -> None:
        """A counter that first appears already at 1 shows no increase, and would hide an error."""
        for status in (200, 500, 503):
            self._requests.labels(route, method, status)

    def _counter(self, name: str, meaning: str, **labels: tuple[str, ...]) -> Counter:
        counter = Counter(f"coversieve_{name}", meaning, list(labels), registry=self.registry)
        for values in product(*labels.values()):
            counter.labels(*values)
        return counter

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

    def count_verdict(self, question: Question, verdict: Verdict) -> None:
        self._verdicts.labels(question, verdict).inc()

    @contextmanager
    def counting_write(self, operation: Operation) -> Iterator[None]:
        outcome, start = "failed", time.perf_counter()
        try:
            yield
            outcome = "committed"
            self._write_latency.observe(time.perf_counter() - start)
        except (InputError, UnknownTrackError, CatalogBusyError) as error:
            outcome = "busy" if isinstance(error, CatalogBusyError) else "refused"
            raise
        finally:
            self._writes.labels(operation, outcome).inc()

    def count_commit(self, writes: int) -> None:
        self._commits.observe(writes)

    def count_request(self, route: str, method: str, status: int, seconds: float) -> None:
        self._requests.labels(route, method, status).inc()
        self._latency.labels(route).observe(seconds)
