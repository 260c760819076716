"""What a browser gets: the login form, the list of reports, and a report."""

import re

from flask import Response, make_response, redirect, render_template, request

from jurat.errors import JuratError, Unauthorized
from jurat.reports import html
from jurat.reports.review import standing
from jurat_api import guard, replies, reports
from jurat_api.accounts import Login
from jurat_api.replies import mode, store
from jurat_api.routing import PUBLIC, VIEWER, Routes
from jurat_models import credentials, filing, review, summaries, tables
from jurat_models.paging import Page

_LOGIN_SECONDS = 12 * 3600
_LOCAL_PATH = re.compile(r"/(?!/)[\w/-]*", re.ASCII)
_HTML = "text/html"
routes = Routes("pages", prefix="")


def _wants(kind: str, other: str) -> bool:
    return request.accept_mimetypes[kind] > request.accept_mimetypes[other]


def failure(error: Exception) -> Response:
    """A browser with no login gets the form, which then brings it back."""
    if isinstance(error, Unauthorized) and _wants(_HTML, "application/json"):
        return _form(request.path if request.method == "GET" else "/", status=401)
    return replies.problem(error)


def _form(then: str, error: str = "", status: int = 200) -> Response:
    return make_response(render_template("login.html", then=then, error=error), status)


def _see(path: str) -> Response:
    return make_response(redirect(path if _LOCAL_PATH.fullmatch(path) else "/", 303))


@routes.get("/login", PUBLIC, _HTML)
def form() -> Response:
    return _form("/") if mode().enforced else _see("/")


@routes.post("/login", PUBLIC, _HTML)
def log_in() -> Response:
    then = request.form.get("then", "/")
    try:
        given = {"name": request.form.get("username", ""), "password": request.form.get("password", "")}
        login = replies.parse(Login, given, "form")
        made = credentials.log_in(store(), login.name, login.password, request.remote_addr or "", _LOGIN_SECONDS)
    except JuratError as error:
        return _form(then, str(error), error.status)
    reply, secure = _see(then), replies.base_url().startswith("https:")
    reply.set_cookie(guard.COOKIE, made["token"], _LOGIN_SECONDS, secure=secure, httponly=True, samesite="Lax")
    return reply


@routes.post("/logout", VIEWER._replace(person=True), _HTML)
def log_out() -> Response:
    if credential := guard.actor().credential:
        credentials.revoke(store(), guard.actor(), credential)
    reply = _see("/login")
    reply.delete_cookie(guard.COOKIE)
    return reply


@routes.get("/", VIEWER, _HTML)
def queue() -> Response:
    found = summaries.newest(store(), guard.actor(), Page(50), [], tables.reports.c.run_id.is_not(None))[:50]
    csrf = guard.csrf_token() if guard.COOKIE in request.cookies else None
    return make_response(render_template("reports.html", runs=found, standing=standing, who=guard.actor(), csrf=csrf))


@routes.get("/reports/<id:report_id>", VIEWER, _HTML)
def report(report_id: int) -> Response:
    if _wants("application/json", _HTML):
        return reports.show(report_id)
    review.check_exists(store(), report_id)
    review.note_reading(store(), guard.actor(), report_id)
    return make_response("".join(html.write(*filing.readable(store(), report_id))))
