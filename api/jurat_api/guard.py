"""Who is calling, and whether they may. It runs before every view, and a route that it does not know is closed."""

import hmac
from dataclasses import replace
from urllib.parse import urlsplit

from flask import current_app, g, request

from jurat.errors import Forbidden, Unauthorized
from jurat.hosts import is_loopback
from jurat_api.fields import Acted
from jurat_api.replies import MAX_BODY, mode, parse, store
from jurat_api.routing import Needs, Route
from jurat_models import accounts, credentials, ownership
from jurat_models.actors import Actor
from jurat_models.vault import Vault

COOKIE = "jurat_login"
CSRF_HEADER = "X-CSRF-Token"
_CLOSED = Needs("admin", operator=True)


def admit() -> None:
    _refuse_other_sites()
    if request.endpoint is None:  # a 404 or a 405 follows
        return
    route: Route | None = current_app.extensions["jurat.routes"].get(request.endpoint)
    needs = route.needs if route else _CLOSED
    if needs.role is None or (needs.scraper and _is_the_scraper()):
        return
    g.actor = caller = _caller()
    if needs.operator and not mode().operator:
        raise Forbidden("Only the operator may do this: run the command on the server, without --server.")
    if not caller.has(needs.role):
        raise Forbidden(f"This needs the role {needs.role}, and {caller.name} is a {caller.role}. Ask an admin.")
    if needs.person and caller.proof == "token":
        raise Forbidden("This needs a person, and a token is for automation. Run `jurat login`, and try again.")
    if needs.everywhere:
        caller.must_see(None)
    for kind, key in (request.view_args or {}).items():
        ownership.check(store(), caller, kind, key)


def _is_the_scraper() -> bool:
    sent, wanted = presented(request.headers.get("Authorization", ""), ""), mode().metrics_token
    return wanted is not None and hmac.compare_digest(sent.encode(), wanted.encode())


def _refuse_other_sites() -> None:
    """A web page in a user's browser must not be able to drive the server."""
    # A foreign Host is what a page sends after pointing its own name at this machine.
    if not mode().enforced and not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
        raise Forbidden("This server answers only to a loopback address. Use 127.0.0.1 or localhost.")
    ours = (request.host, urlsplit(mode().public_url or "").netloc)
    if "Origin" in request.headers and request.headers["Origin"].partition("://")[2] not in filter(None, ours):
        raise Forbidden("This server takes no requests from other sites' pages.")


def presented(authorization: str, assay_token: str) -> str:
    """The secret in a request's headers."""
    scheme, _, secret = authorization.partition(" ")
    return (secret if scheme.lower() == "bearer" else assay_token).strip()


def _caller() -> Actor:
    if mode().operator:
        return Actor(None, "operator")
    secret = presented(request.headers.get("Authorization", ""), request.headers.get("X-Assay-Token", ""))
    # Open mode asks for nothing, but one of its own tokens is never more than a token.
    if secret and (mode().enforced or secret.startswith(credentials.PREFIX)):
        return credentials.holder(store(), secret)
    if not mode().enforced:
        request.max_form_memory_size = MAX_BODY
        return Actor(_claimed(), "assertion")
    if not (secret := request.cookies.get(COOKIE, "")):
        raise Unauthorized("This server needs a credential. Run `jurat login`, or set JURAT_TOKEN.")
    person = credentials.holder(store(), secret)
    request.max_form_memory_size = MAX_BODY
    if request.method not in ("GET", "HEAD"):
        sent = request.headers.get(CSRF_HEADER) or request.form.get("csrf", "")
        if not hmac.compare_digest(sent.encode(), csrf_token().encode()):
            raise Forbidden(f"A request that relies on the login cookie needs its {CSRF_HEADER}. Reload the page.")
    return person


def _claimed() -> str | None:
    name = request.headers.get("X-Assay-User", "").encode("latin-1", "replace").decode(errors="replace")
    return parse(Acted, {"by": name or None}, "X-Assay-User").by


def csrf_token() -> str:
    """It belongs to one login, and only that login's pages can learn it."""
    return Vault.open(store().home).derive(f"csrf {request.cookies.get(COOKIE, '')}").hex()


def actor() -> Actor:
    return g.actor  # type: ignore[no-any-return]


def named(by: str | None) -> Actor:
    """The caller. One with no credential goes by the name that the request gives."""
    return actor() if actor().proven else replace(actor(), name=actor().name or by)


def on_behalf_of(by: str | None) -> str | None:
    """A name that a credential's holder gives beside its own. It is recorded, and grants nothing."""
    name = by or _claimed()
    return None if not actor().proven or actor().is_called(name) else name


def reviewer(by: str | None, *, nameless: bool = False) -> Actor:
    caller = named(by)
    if caller.proven and by and not caller.is_called(by):
        raise Forbidden(f"You are signed in as {caller.name}, and cannot act as {by}.")
    if caller.name is None and not nameless:
        raise Forbidden("A review needs a name. Say who you are, with `--by NAME`, or `by` in a request.")
    return accounts.as_reviewer(store(), caller, enforced=mode().enforced)
