"""Health, metrics and the API's description, for whoever operates the server."""

from collections.abc import Iterator
from time import monotonic

from flask import Flask, Response, current_app, g, request
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from jurat.errors import Unavailable
from jurat_api import openapi
from jurat_api.replies import as_json, store
from jurat_api.routing import API, PUBLIC, VIEWER, Routes
from jurat_models import summaries

routes = Routes("operations", prefix="")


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

    def start_clock() -> None:
        g.began = monotonic()

    app.before_request_funcs[None].insert(0, start_clock)

    @app.after_request
    def observe(reply: Response) -> Response:
        # Labelled by the view's name, never the URL, which would make a series for each run.
        seconds.labels(request.endpoint or "unknown", reply.status_code).observe(
            monotonic() - g.get("began", monotonic())
        )
        return reply

    app.extensions["jurat.metrics"] = registry
    routes.attach(app)


@routes.get("/healthz", PUBLIC, "Health")
def alive() -> Response:
    """Whether the server lives."""
    return as_json({"status": "ok"})


@routes.get("/readyz", PUBLIC, "Health")
def ready() -> Response:
    """Whether its database answers."""
    with store().read():
        return as_json({"status": "ok"})


@routes.get("/metrics", VIEWER._replace(everywhere=True), "text/plain")
def metrics() -> Response:
    """Metrics, for Prometheus."""
    return Response(generate_latest(current_app.extensions["jurat.metrics"]), content_type=CONTENT_TYPE_LATEST)


@routes.get(f"{API}/openapi.json", VIEWER, "application/json")
def document() -> Response:
    """This document."""
    return as_json(openapi.document(current_app.extensions["jurat.routes"]))
