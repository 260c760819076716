"""The Flask application."""

from flask import Flask

from jurat_api import datasets, guard, replies, runs, starting
from jurat_models.store import Store


def create_app(store: Store, *, operator: bool = False) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["jurat.store"] = store
    app.config["OPERATOR"] = operator
    app.before_request(guard.refuse_other_sites)
    app.register_error_handler(Exception, replies.problem)
    for routes in (datasets.routes, starting.routes, runs.routes):
        app.register_blueprint(routes, url_prefix="/api/v1")
    return app
