"""Looking a deployment over: what is wrong with it, and what to do about that."""

import asyncio
from collections.abc import Iterator
from typing import Literal, NamedTuple

from jurat.errors import InputError, Unavailable
from jurat.generated import replies
from jurat.generated.sandbox import sandbox_tier
from jurat_models import curbs, roster, schema
from jurat_models.store import Store
from jurat_sandbox import wire
from jurat_workers.sandbox import QueuedSandbox, broker_fault, live_workers

_PATIENCE = 10


class Finding(NamedTuple):
    check: str
    status: Literal["ok", "warning", "fault", "skipped"]
    detail: str
    fix: str | None = None


def examine(store: Store) -> list[Finding]:
    """It changes nothing, and so does not create the schema."""
    found = list(_database(store))
    usable = all(each.status == "ok" for each in found)
    found.append(broker := _broker(store.broker_url))
    found.append(_workers(store) if usable else Finding("workers", "skipped", "They are listed in the database."))
    if broker.status == "ok":
        found.append(_queued_sandbox(store.broker_url) if store.broker_url else _own_sandbox())
    else:
        found.append(Finding("sandbox", "skipped", "It is reached through the broker."))
    for each in (each for each in curbs.in_force(store) if each.halted) if usable else ():
        said = f"{each.pattern} is halted: {each.halted}"
        found.append(Finding("curbs", "warning", said, f"To lift that: jurat curb --lift {each.id}"))
    return found


def _database(store: Store) -> Iterator[Finding]:
    try:
        with store.read() as db:
            version = schema.version_of(db)
    except Unavailable as error:
        yield Finding("database", "fault", str(error), "Start it, or correct JURAT_DB_URL.")
        yield Finding("schema", "skipped", "It is in the database.")
        return
    yield Finding("database", "ok", f"{store.place} answers.")
    detail, _, fix = str(schema.mismatch(version)).partition(". ")
    yield (
        Finding("schema", "ok", f"It is {version}.")
        if version == schema.HEAD
        else Finding("schema", "fault", f"{detail}.", fix)
    )


def _broker(url: str | None) -> Finding:
    if url is None:
        return Finding("broker", "ok", "There is none, so a run executes in the command or the server that takes it.")
    if (error := broker_fault(url)) is not None:
        return Finding("broker", "fault", f"Cannot use Redis: {error}", "Start it, or correct JURAT_BROKER_URL.")
    return Finding("broker", "ok", "Redis answers.")


def _workers(store: Store) -> Finding:
    with store.read() as db:
        loads = roster.loads(db)
    alive, deaf = len(loads), sum(bool(each.get("deaf")) for each in loads)
    if deaf:
        return Finding("workers", "fault", f"{deaf} of {alive} cannot reach Redis.", "Check their JURAT_BROKER_URL.")
    if alive or not store.has_broker:
        return Finding("workers", "ok", f"{alive} alive." if store.has_broker else "None is needed.")
    return Finding("workers", "fault", "None is alive.", "Start one with `jurat worker`, given the same two URLs.")


def _own_sandbox() -> Finding:
    try:
        found = sandbox_tier()
    except InputError as error:
        found = {"reason": str(error), "layers": {}}
    return _jail([name for name, holds in found["layers"].items() if holds], found["reason"])


def _queued_sandbox(url: str) -> Finding:
    async def probe() -> str:
        sandbox = QueuedSandbox(url)
        try:
            return await asyncio.wait_for(sandbox.run(wire.pack({"source": ""}, [])), _PATIENCE)
        finally:
            await sandbox.close()

    if not live_workers(url):
        fix = "Start one with `jurat sandbox-worker`, without JURAT_DB_URL. Only generated checks need it."
        return Finding("sandbox", "fault", "No sandbox worker is alive.", fix)
    try:
        head, _ = replies.split(asyncio.run(probe()), 0)
    except (TimeoutError, ConnectionError, ValueError):
        fix = "If its queue is long, start more. Otherwise read its log, and check its Redis user's rights."
        return Finding("sandbox", "fault", f"No usable reply came in {_PATIENCE} s.", fix)
    return _jail(head.layers, head.refused)


def _jail(layers: list[str], refused: str | None) -> Finding:
    fix = "Run it on Linux, with seccomp allowed."
    if refused:
        return Finding("sandbox", "fault", f"Generated checks cannot run: {refused}.", fix)
    if wire.tier_of(layers) != "kernel":
        return Finding("sandbox", "warning", "Generated checks run without the kernel's sandbox.", fix)
    return Finding("sandbox", "ok", f"Its layers are {', '.join(layers)}.")
