"""Accounts, their roles and their passwords."""

from dataclasses import replace
from functools import cache
from threading import BoundedSemaphore
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

from sqlalchemy import Connection, Row, exists, select, update

from jurat.errors import Conflict, Forbidden, NotFound, Refused
from jurat_models import audit
from jurat_models.actors import Actor, Role, folded
from jurat_models.dialects import Now, insert_if_new
from jurat_models.paging import as_dict
from jurat_models.store import Store
from jurat_models.tables import accounts, credentials

if TYPE_CHECKING:
    from argon2 import PasswordHasher

SHORTEST_PASSWORD = 12
Account = dict[str, Any]
_SHOWN = select(
    *(accounts.c[name] for name in ("name", "role", "disabled", "created_at")),
    accounts.c.password_hash.is_not(None).label("has_password"),
)
_hashing = BoundedSemaphore(2)  # each hash takes 64 MiB


@cache
def _hasher() -> "PasswordHasher":
    from argon2 import PasswordHasher

    return PasswordHasher()


def _hashed(password: str) -> str:
    with _hashing:
        return _hasher().hash(normalize("NFKC", password))


def is_password(stored: str | None, password: str) -> bool:
    """It takes as long without a stored hash, so that the time does not tell who has an account."""
    from argon2.exceptions import VerificationError

    if stored is None:
        _hashed(password)
        return False
    try:
        with _hashing:
            return _hasher().verify(stored, normalize("NFKC", password))
    except VerificationError:
        return False


def find(db: Connection, name: str) -> Row[*tuple[Any, ...]] | None:
    return db.execute(select(accounts).filter_by(key=folded(name))).first()


def no_such_account(name: str) -> str:
    return f'There is no account "{name}". An admin can add it: jurat users --add NAME --role ROLE'


def add(store: Store, actor: Actor, name: str, role: Role, password: str | None) -> Account:
    values = {"key": folded(name), "name": name, "role": role, "disabled": False} | _password(password)
    with store.write() as work:
        creation = insert_if_new(work.db, accounts).values(values | {"created_at": Now()})
        if work.db.scalar(creation.returning(accounts.c.key)) is None:
            raise Conflict(
                f'There is already an account "{name}". Change it with `jurat users --set NAME --role ROLE`.'
            )
        audit.note(work.db, actor, "account.added", {"name": name, "role": role})
        return _shown(work.db, name)


def change(
    store: Store, actor: Actor, name: str, role: Role | None, disabled: bool | None, password: str | None
) -> Account:
    """A new password, or being disabled, ends the account's logins."""
    said: dict[str, Any] = {key: value for key, value in (("role", role), ("disabled", disabled)) if value is not None}
    values = said | _password(password)
    with store.write() as work:
        if (account := find(work.db, name)) is None:
            raise NotFound(no_such_account(name))
        if values:
            work.db.execute(update(accounts).filter_by(key=account.key).values(values))
            detail = {"name": account.name, **said, "password": "changed" if password else None}
            audit.note(work.db, actor, "account.changed", detail)
        if password or disabled:
            logins = update(credentials).filter_by(account=account.key, kind="login", revoked_at=None)
            work.db.execute(logins.values(revoked_at=Now()))
        return _shown(work.db, name)


def _password(password: str | None) -> dict[str, str]:
    if password is not None and len(password) < SHORTEST_PASSWORD:
        raise Refused(f"A password needs at least {SHORTEST_PASSWORD} characters. Choose a longer one.")
    return {} if password is None else {"password_hash": _hashed(password)}


def _shown(db: Connection, name: str) -> Account:
    return as_dict(db.execute(_SHOWN.where(accounts.c.key == folded(name))).one())


def listed(store: Store) -> list[Account]:
    with store.read() as db:
        return list(map(as_dict, db.execute(_SHOWN.order_by(accounts.c.key))))


def reviewer_named(db: Connection, name: str | None, *, enforced: bool) -> str | None:
    """The name as its account spells it, or ValueError. In open mode, until there is an account, anyone will do."""
    if not enforced and not db.scalar(select(exists().select_from(accounts))):
        return name
    if name is None:
        raise ValueError("Only a reviewer may do this. Say who you are, with `--by NAME`, or `by` in a request.")
    if (account := find(db, name)) is None:
        raise ValueError(no_such_account(name))
    if account.disabled or not Actor(name, "assertion", account.role).has("reviewer"):
        raise ValueError(
            f'"{account.name}" is {"disabled" if account.disabled else f"a {account.role}"}, and cannot review.'
        )
    return str(account.name)


def as_reviewer(store: Store, actor: Actor, *, enforced: bool) -> Actor:
    """The actor, once a name that was only asserted is found to be a reviewer's."""
    if actor.proven:
        return actor
    try:
        with store.read() as db:
            return replace(actor, name=reviewer_named(db, actor.name, enforced=enforced))
    except ValueError as error:
        raise Forbidden(str(error)) from None
