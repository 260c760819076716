"""Health, metrics and the API's description, for whoever operates the server."""

from time import monotonic

from flask import Flask, Response, current_app, g, request
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest

from jurat import logs
from jurat_api import openapi
from jurat_api.metrics import Ledger
from jurat_api.replies import as_json, store
from jurat_api.routing import API, PUBLIC, VIEWER, Routes
from jurat_models import schema

routes = Routes("operations", prefix="")


def attach(app: Flask) -> None:
    registry = CollectorRegistry()
    registry.register(Ledger())
    ProcessCollector(registry=registry)
    seconds = Histogram(
        "jurat_http_request_seconds", "Time to answer a request.", ["route", "status"], registry=registry
    )

    def start_clock() -> None:
        g.began = monotonic()
        named = request.view_args or {}
        logs.run_id.set(named.get("run_id", named.get("report_id")))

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
    """Whether its database answers, and has the schema that it knows."""
    with store().read() as db:
        schema.check(db)
        return as_json({"status": "ok"})


@routes.get("/metrics", VIEWER._replace(everywhere=True, scraper=True), "text/plain")
def metrics() -> Response:
    """Metrics, for Prometheus."""
    return Response(generate_latest(current_app.extensions["jurat.metrics"]), content_type=CONTENT_TYPE_LATEST)


@routes.get(f"{API}/openapi.json", VIEWER, "application/json")
def document() -> Response:
    """This document."""
    return as_json(openapi.document(current_app.extensions["jurat.routes"]))
