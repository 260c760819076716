"""Routes for accounts, tokens and logins. A token manages none of them, or it could make itself a person."""

from typing import Annotated, Literal

from flask import Response, request
from pydantic import Field

from jurat.errors import Forbidden, Refused
from jurat_api import guard
from jurat_api.fields import Paged, Person, Request, Word
from jurat_api.guard import actor
from jurat_api.replies import as_json, as_page, store
from jurat_api.routing import PUBLIC, REVIEWER, VIEWER, Needs, Routes
from jurat_models import accounts, credentials
from jurat_models.actors import Role

LOGIN_SECONDS = 3600
_ADMIN, _ONESELF = Needs("admin", person=True), Needs("viewer", person=True)
Password = Annotated[str, Field(max_length=1000, json_schema_extra={"format": "password"})]
routes = Routes("accounts")


class Login(Request):
    name: Word
    password: Password


class NewAccount(Request):
    name: Person
    role: Role = "runner"
    password: Password | None = None


class AccountChange(Request):
    """Only what is given changes. Anyone may change their own password, by giving the `current_password`."""

    name: Word
    role: Role | None = None
    disabled: bool | None = None
    password: Password | None = None
    current_password: Password | None = None


class NewToken(Request):
    account: Word
    projects: Annotated[list[Word], Field(min_length=1, max_length=100)] | None = Field(
        None, description="By default, all."
    )
    days: Annotated[float, Field(gt=0, le=3650)] | None = Field(None, description="By default it does not expire.")
    note: Word | None = None


class TokensPage(Paged):
    kind: Literal["token", "login"] | None = None


@routes.post("/login", PUBLIC, "NewCredential")
def log_in(body: Login) -> Response:
    """Trade a password for a credential that lasts an hour, and can conclude reports."""
    return as_json(credentials.log_in(store(), body.name, body.password, request.remote_addr or "", LOGIN_SECONDS))


@routes.post("/logout", _ONESELF, "Credential")
def log_out() -> Response:
    """End the login that makes this request."""
    if (credential := actor().credential) is None:
        raise Refused("This request has no login to end.")
    return as_json(credentials.revoke(store(), actor(), credential))


@routes.get("/me", VIEWER, "Caller")
def caller() -> Response:
    """Who the server takes the caller for."""
    csrf = guard.csrf_token() if guard.COOKIE in request.cookies else None
    return as_json({key: getattr(actor(), key) for key in ("name", "role", "proof", "projects")} | {"csrf_token": csrf})


@routes.get("/accounts", REVIEWER._replace(everywhere=True), "Page[Account]")
def listed() -> Response:
    """List accounts."""
    return as_page(accounts.listed(store()))


@routes.post("/accounts", _ADMIN, {201: "Account"})
def add(body: NewAccount) -> Response:
    """Add an account."""
    return as_json(accounts.add(store(), actor(), body.name, body.role, body.password), 201)


@routes.route("PATCH", "/accounts", _ONESELF, "Account")
def change(body: AccountChange) -> Response:
    """Set an account's role or password, or disable it."""
    own = actor().proven and actor().is_called(body.name)
    if not actor().has("admin") and not (own and body.role is None and body.disabled is None):
        raise Forbidden("You may change only your own password. Ask an admin.")
    if own and body.password is not None:
        credentials.confirm(store(), body.name, body.current_password or "", request.remote_addr or "")
    return as_json(accounts.change(store(), actor(), body.name, body.role, body.disabled, body.password))


@routes.get("/tokens", _ONESELF, "Page[Credential]")
def tokens(query: TokensPage) -> Response:
    """List the tokens and logins that still work: an admin sees all, and others their own."""
    return as_page(credentials.listed(store(), actor(), query.page, query.kind), query.limit)


@routes.post("/tokens", _ONESELF, {201: "NewCredential"})
def add_token(body: NewToken) -> Response:
    """Make an API token. It is shown only now."""
    if not (actor().has("admin") or actor().is_called(body.account)):
        raise Forbidden("You may make tokens only for your own account. Ask an admin.")
    return as_json(credentials.add_token(store(), actor(), body.account, body.projects, body.days, body.note), 201)


@routes.route("DELETE", "/tokens/<id:token_id>", _ONESELF, "Credential")
def revoke(token_id: int) -> Response:
    """Revoke a token or a login."""
    return as_json(credentials.revoke(store(), actor(), token_id))
