"""The pages. Each reads what the API gives, and each form calls the API's own view, under that view's permission."""

from flask import Flask

from jurat_api.web import (
    assets,
    base,
    building,
    cases,
    checks,
    comparing,
    labelling,
    login,
    pipelines,
    projects,
    reports,
    runs,
    settings,
)


def attach(app: Flask) -> None:
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals |= base.GLOBALS | {"asset": assets.url}
    app.jinja_env.filters |= base.FILTERS
    app.register_error_handler(Exception, login.failure)
    for each in (
        assets,
        login,
        runs,
        reports,
        cases,
        comparing,
        labelling,
        projects,
        pipelines,
        checks,
        building,
        settings,
    ):
        each.pages.attach(app)
