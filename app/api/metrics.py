"""Prometheus metrics, and the middleware that times and logs each request."""

import logging
import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from models_store.store import Store
from models_store.tables import UNFINISHED, Job, Worker

log = logging.getLogger(__name__)

_COUNTS = {
    "jobs": (
        "Stored jobs, without the rows of datasets",
        select(Job.kind, Job.status).where(Job.parent_id.is_(None)),
    ),
    "queue_jobs": (
        "Unfinished jobs and rows",
        select(Job.queue, Job.status).where(Job.status.in_(UNFINISHED), Job.queue.is_not(None)),
    ),
    "workers": ("Live worker processes", select(Worker.queue)),
}


class Metrics(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self.registry = CollectorRegistry()
        self.requests = Histogram(
            "polyrdm_http_request_seconds",
            "Time to answer a request, waiting included",
            ["route", "status"],
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._store.read() as session:
            for name, (meaning, query) in _COUNTS.items():
                columns = query.selected_columns
                gauge = GaugeMetricFamily(f"polyrdm_{name}", meaning, labels=columns.keys())
                for *labels, count in session.execute(query.add_columns(func.count()).group_by(*columns)):
                    gauge.add_metric(labels, count)
                yield gauge
        yield GaugeMetricFamily(
            "polyrdm_free_bytes", "Free space in the data folder", self._store.files.free_bytes()
        )


class Observer:
    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        start, status = time.perf_counter(), 500

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting_status)
        finally:
            seconds = time.perf_counter() - start
            self._metrics.requests.labels(getattr(scope.get("route"), "name", ""), status).observe(seconds)
            details = {"method": scope["method"], "path": scope["path"][:200], "status": status}
            level = logging.INFO if status >= 400 and scope["path"] != "/health" else logging.DEBUG
            log.log(level, "request", extra=details | {"seconds": round(seconds, 4)})
