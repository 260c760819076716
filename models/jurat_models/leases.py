"""Leases on chunks: claiming one, and sweeping up after workers and messages that were lost."""

import logging
from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Boolean, ColumnElement, Connection, and_, bindparam, delete, exists, insert, or_, select, update

from jurat_models import window
from jurat_models.dialects import Now
from jurat_models.store import Store, Wake
from jurat_models.tables import ACTIVE, LEASE, chunks, runs, trials

log = logging.getLogger(__name__)

_RESEND_WHEN_IDLE = 5
_RESEND = 60


class Claim(NamedTuple):
    chunk_id: int
    attempt: int
    run_id: int
    lane: int
    numbers: range
    doomed: bool  # its one trial has killed a worker while running alone
    resumes: int
    endpoints: dict[str, Any]
    capped: bool
    stored: dict[int, str]  # what earlier attempts left, by trial number


_CLAIM = (
    update(chunks)
    .where(chunks.c.id == bindparam("chunk"), chunks.c.state == "queued")
    .where(exists().where(runs.c.id == chunks.c.run_id, or_(*(runs.c.state == state for state in ACTIVE))))
    .where(or_(chunks.c.expiries < window.SUSPECT_AFTER, bindparam("suspects", type_=Boolean)))
    .values(state="leased", attempt=chunks.c.attempt + 1, touched_at=Now())
    .returning(*chunks.c)
)
_RUN = select(runs.c.resumes, runs.c.endpoints, runs.c.max_cost, runs.c.origin).where(runs.c.id == bindparam("run"))


def claim(store: Store, chunk_id: int, *, suspects: bool = True) -> Claim | None:
    """Lease the chunk, or give None if it is taken, done or no longer wanted."""
    with store.write() as work:
        chunk = work.db.execute(_CLAIM, {"chunk": chunk_id, "suspects": suspects}).first()
        if chunk is None:
            return None
        resumes, endpoints, max_cost, origin = work.db.execute(_RUN, {"run": chunk.run_id}).one()
        stored = {}
        if chunk.attempt > 1 or origin["rescore_of"]:
            stored = dict(work.db.execute(select(trials.c.number, trials.c.body).where(_trials_of(chunk))).all())
    numbers, doomed = range(chunk.start, chunk.stop), chunk.expiries > window.SUSPECT_AFTER
    return Claim(
        chunk.id, chunk.attempt, chunk.run_id, chunk.lane, numbers, doomed, resumes, endpoints, bool(max_cost), stored
    )


def sweep(store: Store, held: Collection[int], *, idle: bool) -> int:
    """Take back expired leases, and send again the messages that seem lost.

    The caller's own leases are `held`: however late its flush, it is not dead.
    A worker with `idle` slots would have been given any queued message, so it need not wait long to know.
    Gives the number of leases that it ended.
    """
    expired = and_(chunks.c.state == "leased", chunks.c.touched_at < Now() - LEASE, chunks.c.id.not_in(held))
    unheard = and_(chunks.c.state == "queued", chunks.c.touched_at < Now() - (_RESEND_WHEN_IDLE if idle else _RESEND))
    ours = runs.c.id.in_(list(store.own_runs)) if store.standalone else ~runs.c.standalone
    if store.standalone:
        with store.write() as work:
            work.db.execute(update(runs).where(ours, runs.c.state.in_(ACTIVE)).values(touched_at=Now()))
    with store.read() as db:
        due = select(runs.c.id).join(chunks).where(ours, or_(expired, and_(unheard, runs.c.state.in_(ACTIVE))))
        run_ids = db.scalars(due.distinct()).all()
    ended = 0
    for run_id in run_ids:
        with store.write() as work:
            run = window.lock(work.db, run_id)
            ended += expire(work.db, run_id, expired)
            resend = update(chunks).where(chunks.c.run_id == run_id, unheard).values(touched_at=Now())
            work.wakes += map(Wake, work.db.scalars(resend.returning(chunks.c.id)))
            window.advance(work, run)
    return ended


def expire(db: Connection, run_id: int, which: ColumnElement[bool]) -> int:
    """End these leases. The caller holds the run's row."""
    change = {"state": "waiting", "expiries": chunks.c.expiries + 1}
    ended = db.execute(update(chunks).where(chunks.c.run_id == run_id, which).values(change).returning(*chunks.c)).all()
    for chunk in ended:
        if chunk.expiries == window.SUSPECT_AFTER:
            _split(db, chunk)
    if ended:
        log.info(
            "Run %s: %s leases ran out, and their work is sent again.", run_id, len(ended), extra={"run_id": run_id}
        )
    return len(ended)


def _split(db: Connection, chunk: Any) -> None:
    """Replace a chunk by one for each trial that it has yet to score."""
    scored = select(trials.c.number).where(_trials_of(chunk), ~trials.c.marks.contains("E"))
    skipped = set(db.scalars(scored.where(trials.c.status.not_in(["PENDING", "ERROR"]))))
    shared = {name: value for name, value in chunk._mapping.items() if name != "id"}
    singles = [
        shared | {"start": number, "stop": number + 1, "remaining": 1}
        for number in range(chunk.start, chunk.stop)
        if number not in skipped
    ]
    db.execute(delete(chunks).where(chunks.c.id == chunk.id))
    if singles:
        db.execute(insert(chunks), singles)


def _trials_of(chunk: Any) -> ColumnElement[bool]:
    in_range = trials.c.number.between(chunk.start, chunk.stop - 1)
    return and_(trials.c.run_id == chunk.run_id, trials.c.lane == chunk.lane, in_range)
