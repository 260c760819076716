"""The Flask application."""

from flask import Flask

from jurat_api import datasets, guard, replies, runs
from jurat_models.store import Store


def create_app(store: Store) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.extensions["jurat.store"] = store
    app.before_request(guard.refuse_other_sites)
    app.register_error_handler(Exception, replies.problem)
    app.register_blueprint(datasets.routes, url_prefix="/api/v1")
    app.register_blueprint(runs.routes, url_prefix="/api/v1")
    return app
