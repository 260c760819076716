"""The operator's list: what a pipeline or a webhook that arrives over a socket may reach."""

import os
import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, delete, insert, or_, select

from jurat import hosts
from jurat.adapters import Target
from jurat.adapters.mock import Mock
from jurat.adapters.provided import Provided
from jurat.adapters.rest import Rest
from jurat.errors import Forbidden, NotFound
from jurat_models import audit
from jurat_models.actors import Actor
from jurat_models.paging import as_dict
from jurat_models.store import Store
from jurat_models.tables import permits

PROGRAMS = "JURAT_ALLOW_PROGRAMS"
Kind = Literal["endpoint", "webhook", "adapter"]
# How a pipeline arrived. In open mode only its programs need listing.
Arrival = Literal["operator", "open", "enforced"]
_BY_TRUST: tuple[Arrival, ...] = ("operator", "open", "enforced")


def least_trusted(*arrivals: Arrival) -> Arrival:
    return max(arrivals, key=_BY_TRUST.index)


class Reach(NamedTuple):
    """What a target or a judge would touch."""

    program: str | None
    plugin: str | None
    origin: str | None
    keys: frozenset[str]
    sets_host: bool

    @classmethod
    def of(cls, spec: Target) -> "Reach":
        built_in = type(spec).__module__.startswith("jurat.") and not isinstance(spec, Provided)
        url = None if isinstance(spec, Mock) else spec.destination()
        keys, sets_host = frozenset(spec.key_names()), isinstance(spec, Rest) and spec.sets_host
        with suppress(ValueError):  # a plugin's may be no URL, and then it matches no host
            url = url and hosts.origin(url)
        return cls(spec.program(), None if built_in else spec.adapter, url, keys, sets_host)


def add(
    store: Store, actor: Actor, kind: Kind, pattern: str, project: str | None, keys: Sequence[str]
) -> dict[str, Any]:
    values = {"kind": kind, "pattern": pattern, "project": project, "key_envs": keys}
    with store.write() as work:
        made = as_dict(work.db.execute(insert(permits).values(values).returning(permits)).one())
        audit.note(work.db, actor, "allowed", made)
        return made


def remove(store: Store, actor: Actor, permit_id: int) -> dict[str, Any]:
    with store.write() as work:
        if (gone := work.db.execute(delete(permits).filter_by(id=permit_id).returning(permits)).first()) is None:
            raise NotFound(f"The list has no entry {permit_id}. `jurat allow` shows it.")
        audit.note(work.db, actor, "disallowed", as_dict(gone))
        return as_dict(gone)


def listed(store: Store, actor: Actor) -> list[dict[str, Any]]:
    query = select(permits).where(or_(permits.c.project.is_(None), actor.scope(permits.c.project)))
    with store.read() as db:
        return list(map(as_dict, db.execute(query.order_by(permits.c.id))))


def _entries(db: Connection, kind: Kind, project: str | None) -> Sequence[Any]:
    whose = or_(permits.c.project.is_(None), permits.c.project == project)
    return db.execute(select(permits).where(permits.c.kind == kind, whose)).all()


def _advice(option: str, value: str, project: str | None, keys: Iterable[str] = ()) -> str:
    words = [option, value, *(word for key in sorted(keys) for word in ("--key-env", key))]
    return f"The operator can allow it: jurat allow {shlex.join(words + (['--project', project] if project else []))}"


def check_webhook(db: Connection, project: str | None, url: str) -> None:
    if not any(hosts.matches(each.pattern, url) for each in _entries(db, "webhook", project)):
        origin = hosts.origin(url)
        raise Forbidden(f"{origin} is not allowed to get webhooks. {_advice('--webhook', origin, project)}")


def check_endpoints(store: Store, project: str, endpoints: Mapping[str, Target], arrival: Arrival) -> None:
    if arrival == "operator":
        return
    reaches = {label: Reach.of(spec) for label, spec in endpoints.items()}
    for label, reach in reaches.items():
        if reach.program and reach.program not in _programs():
            raise Forbidden(
                f"The {label} would run `{reach.program}` on the server. Its operator must list it in {PROGRAMS}."
            )
    if arrival == "enforced":
        with store.read() as db:
            allowed, plugins = _entries(db, "endpoint", project), _entries(db, "adapter", project)
        for label, reach in reaches.items():
            if refusal := _refusal(reach, allowed, [each.pattern for each in plugins], project):
                raise Forbidden(f"The {label} {refusal}")


def _refusal(reach: Reach, allowed: Sequence[Any], plugins: Sequence[str], project: str) -> str | None:
    if reach.plugin and reach.plugin not in plugins:
        return f'uses the plugin "{reach.plugin}", which is not allowed. {_advice("--adapter", reach.plugin, project)}'
    if reach.sets_host:
        return "sets a Host header, which could lead past the allowed hosts. Remove it."
    if reach.origin is None:
        return "names a key but no endpoint that it is for. Give it one." if reach.keys else None
    matching = [each for each in allowed if hosts.matches(each.pattern, reach.origin)]
    if matching and reach.keys <= {key for each in matching for key in each.key_envs}:
        return None
    keys = f" with {', '.join(sorted(reach.keys))}" if reach.keys else ""
    advice = _advice("--endpoint", reach.origin, project, reach.keys)
    return f"would call {reach.origin}{keys}, which is not allowed. {advice}"


def _programs() -> list[str]:
    lexer = shlex.shlex(os.environ.get(PROGRAMS, ""), posix=True, punctuation_chars=";")
    lexer.whitespace_split = True
    return [shlex.join(words) for between, words in groupby(lexer, lambda word: word == ";") if not between]
