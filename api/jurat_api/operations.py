"""Health and metrics, for whoever operates the server."""

from collections.abc import Iterator
from time import monotonic

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from jurat.errors import Unavailable
from jurat_api.replies import as_json, store
from jurat_models import summaries


class _Ledger(Collector):
    """Read from the database at each scrape, so that every server reports the whole system."""

    def collect(self) -> Iterator[Metric]:
        try:
            load = summaries.load(store())
        except Unavailable:
            load = None
        yield GaugeMetricFamily("jurat_database_up", "Whether the database answered this scrape.", load is not None)
        if load is None:
            return
        runs = GaugeMetricFamily("jurat_runs", "Runs, by state.", labels=["state"])
        for state, count in load.runs.items():
            runs.add_metric([state], count)
        yield runs
        for name, meaning, value in [
            ("jurat_backlog_trials", "Trials that queued and running runs have yet to finish.", load.backlog),
            (
                "jurat_oldest_wait_seconds",
                "The longest that an active run has gone without a worker.",
                load.oldest_wait,
            ),
            ("jurat_live_workers", "Workers that have checked in lately.", load.workers),
        ]:
            gauge = GaugeMetricFamily(name, meaning, labels=["queue"])
            gauge.add_metric(["runs"], value)
            yield gauge


def attach(app: Flask) -> None:
    registry = CollectorRegistry()
    registry.register(_Ledger())
    ProcessCollector(registry=registry)
    seconds = Histogram(
        "jurat_http_request_seconds", "Time to answer a request.", ["route", "status"], registry=registry
    )

    @app.before_request
    def start_clock() -> None:
        g.began = monotonic()

    @app.after_request
    def observe(reply: Response) -> Response:
        # Labelled by the view's name, never the URL, which would make a series for each run.
        seconds.labels(request.endpoint or "unknown", reply.status_code).observe(
            monotonic() - g.get("began", monotonic())
        )
        return reply

    @app.get("/healthz")
    def alive() -> Response:
        return as_json({"status": "ok"})

    @app.get("/readyz")
    def ready() -> Response:
        with store().read():
            return as_json({"status": "ok"})

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), content_type=CONTENT_TYPE_LATEST)
