"""Logging in and out, and what a browser sees of an error."""

import re

from flask import Response, request

from jurat.errors import JuratError, Unauthorized
from jurat_api import guard, replies
from jurat_api.accounts import Login
from jurat_api.replies import mode, store
from jurat_api.routing import HTML, PUBLIC, VIEWER
from jurat_api.web.base import Pages, data, is_partial, link, see, show
from jurat_models import credentials

_LOGIN_SECONDS = 12 * 3600
_LOCAL = re.compile(r"/(?![/\\])[!-~]*")
pages = Pages("login")


def wants_json() -> bool:
    return request.accept_mimetypes["application/json"] > request.accept_mimetypes[HTML]


def failure(error: Exception) -> Response:
    """A browser with no login gets the form, which then brings it back."""
    problem, accepts = replies.problem(error), request.accept_mimetypes
    if not (is_partial() or accepts[HTML] > accepts["application/json"]):
        return problem
    if isinstance(error, Unauthorized) and not is_partial():
        then = request.full_path.rstrip("?") if request.method == "GET" else "/"
        is_a_visit = request.headers.get("Sec-Fetch-Mode") == "navigate" and request.method == "GET"
        return see(link("/login", then=then)) if is_a_visit else show("login.html", 401, then=then)
    return show("error.html", problem.status_code, problem=data(problem))


@pages.page("/login", PUBLIC)
def form() -> Response:
    return show("login.html", then=request.args.get("then", "/")) if mode().enforced else see("/")


@pages.post("/login", PUBLIC, HTML)
def log_in() -> Response:
    then = request.form.get("then", "/")
    given = {"name": request.form.get("username", ""), "password": request.form.get("password", "")}
    try:
        login = replies.parse(Login, given, "form")
        made = credentials.log_in(store(), login.name, login.password, request.remote_addr or "", _LOGIN_SECONDS)
    except JuratError as error:
        return show("login.html", error.status, then=then, error=str(error), name=given["name"])
    reply, secure = see(then if _LOCAL.fullmatch(then) else "/"), replies.base_url().startswith("https:")
    reply.set_cookie(guard.COOKIE, made["token"], _LOGIN_SECONDS, secure=secure, httponly=True, samesite="Lax")
    return reply


@pages.post("/logout", VIEWER._replace(person=True), HTML)
def log_out() -> Response:
    if credential := guard.actor().credential:
        credentials.revoke(store(), guard.actor(), credential)
    reply = see("/login")
    reply.delete_cookie(guard.COOKIE)
    return reply
