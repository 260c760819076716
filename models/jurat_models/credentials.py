"""API tokens and logins. Both are long random secrets, of which only a hash is kept."""

from collections.abc import Sequence
from hashlib import sha256
from math import ceil
from secrets import token_urlsafe
from typing import Any

from sqlalchemy import Connection, bindparam, delete, insert, or_, select, update

from jurat.errors import NotFound, Refused, Throttled, Unauthorized
from jurat_models import accounts, audit, tables
from jurat_models.actors import Actor, folded
from jurat_models.dialects import Now, insert_if_new, now
from jurat_models.paging import Page, as_dict, equal, newest
from jurat_models.store import Store
from jurat_models.tables import attempts, credentials

PREFIX = "jurat_"
_FREE_TRIES = {"name": 5, "address": 50}
_LONGEST_WAIT = 300
_FORGOTTEN_AFTER = 3600
_WRONG = "The name or the password is wrong. An admin can set one: jurat users --password NAME"
Credential = dict[str, Any]

_LIVE = (
    credentials.c.revoked_at.is_(None),
    or_(credentials.c.expires_at.is_(None), credentials.c.expires_at > Now()),
)
_HOLDER = (
    select(tables.accounts.c.name, tables.accounts.c.role, credentials)
    .join(credentials)
    .where(credentials.c.sha256 == bindparam("digest"), ~tables.accounts.c.disabled, *_LIVE)
)
_SHOWN = select(
    tables.accounts.c.name.label("account"), *(each for each in credentials.c if each.name not in ("account", "sha256"))
).join_from(credentials, tables.accounts)


def _digest(secret: str) -> str:
    return sha256(secret.encode(errors="replace")).hexdigest()


def holder(store: Store, secret: str) -> Actor:
    with store.read() as db:
        found = db.execute(_HOLDER, {"digest": _digest(secret)}).first()
    if found is None:
        raise Unauthorized("The credential is unknown, expired or revoked. Run `jurat login`, or get a new token.")
    projects = None if found.projects is None else tuple(found.projects)
    return Actor(found.name, "password" if found.kind == "login" else "token", found.role, projects, found.id)


def _issue(db: Connection, account: str, kind: str, seconds: float | None, **values: Any) -> Credential:
    secret = f"{PREFIX}{kind}_{token_urlsafe(32)}"
    values |= {"account": account, "kind": kind, "sha256": _digest(secret), "created_at": Now()}
    creation = insert(credentials).values(values | {"expires_at": Now() + seconds if seconds else None})
    new_id = db.scalar(creation.returning(credentials.c.id))
    return as_dict(db.execute(_SHOWN.where(credentials.c.id == new_id)).one()) | {"token": secret}


def add_token(
    store: Store, actor: Actor, name: str, projects: Sequence[str] | None, days: float | None, note: str | None
) -> Credential:
    with store.write() as work:
        if (account := accounts.find(work.db, name)) is None or account.disabled:
            raise Refused(f'The account "{name}" is disabled.' if account else accounts.no_such_account(name))
        made = _issue(work.db, account.key, "token", days and days * 86400, projects=projects, note=note)
        audit.note(work.db, actor, "token.added", {"id": made["id"], "account": account.name, "projects": projects})
        return made


def confirm(store: Store, name: str, password: str, address: str) -> str:
    """The stored hash that the password matches. Failures are throttled, by name and by address."""
    keys = {kind: _digest(f"{kind} {value}") for kind, value in (("name", folded(name)), ("address", address))}
    with store.write() as work:
        # Counted before the password is tried, or many guesses at once would all be free.
        for kind, key in keys.items():
            _count_attempt(work.db, key, _FREE_TRIES[kind])
        account = accounts.find(work.db, name)
    stored = account.password_hash if account and not account.disabled else None
    if not accounts.is_password(stored, password):
        raise Unauthorized(_WRONG)
    with store.write() as work:
        work.db.execute(delete(attempts).filter_by(key=keys["name"]))
        work.db.execute(update(attempts).filter_by(key=keys["address"]).values(failures=attempts.c.failures - 1))
        old = select(attempts.c.key).where(attempts.c.last_at < Now() - _FORGOTTEN_AFTER)
        work.db.execute(delete(attempts).where(attempts.c.key.in_(old.with_for_update(skip_locked=True))))
    return str(stored)


def log_in(store: Store, name: str, password: str, address: str, seconds: float) -> Credential:
    # The password may be reset while it is being tried.
    unchanged = {"key": folded(name), "password_hash": confirm(store, name, password, address), "disabled": False}
    with store.write() as work:
        if (
            account := work.db.execute(select(tables.accounts).filter_by(**unchanged).with_for_update()).first()
        ) is None:
            raise Unauthorized(_WRONG)
        made = _issue(work.db, account.key, "login", seconds)
        audit.note(work.db, Actor(account.name, "password"), "login", {"id": made["id"], "address": address})
        return made


def _count_attempt(db: Connection, key: str, free: int) -> None:
    """Past the free ones, each failure doubles the wait."""
    db.execute(insert_if_new(db, attempts).values(key=key, failures=0, last_at=0))
    failures, last_at = db.execute(
        select(attempts.c.failures, attempts.c.last_at).filter_by(key=key).with_for_update()
    ).one()
    since = now(db) - last_at
    failures = 0 if since > _FORGOTTEN_AFTER else failures
    if failures >= free and (wait := ceil(min(5 << min(failures - free, 10), _LONGEST_WAIT) - since)) > 0:
        error = Throttled(f"There were too many failed logins. Try again in {wait} seconds.")
        error.retry_after = wait
        raise error
    db.execute(update(attempts).filter_by(key=key).values(failures=failures + 1, last_at=Now()))


def revoke(store: Store, actor: Actor, credential_id: int) -> Credential:
    query = _SHOWN.where(credentials.c.id == credential_id, *_own(actor))
    with store.write() as work:
        if (found := work.db.execute(query).first()) is None:
            raise NotFound(f"There is no token or login {credential_id}. `jurat tokens` lists them.")
        if found.revoked_at is None:
            work.db.execute(update(credentials).filter_by(id=credential_id).values(revoked_at=Now()))
            audit.note(work.db, actor, f"{found.kind}.revoked", {"id": credential_id, "account": found.account})
        return as_dict(work.db.execute(query).one())


def listed(store: Store, actor: Actor, page: Page, kind: str | None) -> list[Credential]:
    """Those that still work."""
    query = _SHOWN.where(*_LIVE, *_own(actor), *equal(credentials, kind=kind))
    with store.read() as db:
        return list(map(as_dict, newest(db, query, credentials.c.id, page)))


def _own(actor: Actor) -> list[Any]:
    return [] if actor.has("admin") else [credentials.c.account == folded(actor.name or "")]
