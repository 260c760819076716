"""The Flask application."""

from flask import Flask, Response
from werkzeug.routing import IntegerConverter

from jurat_api import (
    accounts,
    builds,
    comparisons,
    datasets,
    guard,
    hooks,
    labelling,
    projects,
    replies,
    reports,
    runs,
    starting,
    trying,
    upkeep,
    versions,
    webhooks,
)
from jurat_api.fields import MAX_ID
from jurat_api.mode import Mode
from jurat_models.store import Store

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _Id(IntegerConverter):
    regex = rf"[0-9]{{1,{len(str(MAX_ID))}}}"


def create_app(store: Store, mode: Mode) -> Flask:
    app = Flask(__name__, static_folder=None, template_folder="web/templates")
    app.extensions |= {"jurat.store": store, "jurat.mode": mode, "jurat.routes": {}}
    app.config["MAX_FORM_MEMORY_SIZE"] = replies.SMALL_BODY
    app.url_map.converters["id"] = _Id
    app.url_map.merge_slashes = False
    app.before_request(guard.admit)
    app.after_request(_protected)
    app.register_error_handler(Exception, replies.problem)
    of_runs = (datasets, starting, hooks, runs, comparisons, versions, builds, reports, labelling)
    for each in (*of_runs, projects, accounts, webhooks, trying, upkeep):
        each.routes.attach(app)
    return app


def _protected(reply: Response) -> Response:
    for name, value in _HEADERS.items():
        reply.headers.setdefault(name, value)
    return reply
