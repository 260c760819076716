"""The flush: one transaction that stores trials, keeps the tallies true and renews leases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import convert
from sqlalchemy import Connection, bindparam, case, delete, select, update

from jurat.calls.health import Condition
from jurat.scorecard import Tally
from jurat_models import window
from jurat_models.dialects import Now, insert_many
from jurat_models.leases import Claim
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, chunks, lanes, runs, trials

# "leased" keeps the chunk, "done" deletes it, and the rest are the states that it is left in.
# One left "queued" has no message, so it is not taken again until a sweep sends one.
ChunkState = Literal["leased", "done", "flawed", "blocked", "waiting", "queued"]


class StoredTrial(NamedTuple):
    status: str
    marks: str
    body: str


class Progress(NamedTuple):
    claim: Claim
    trials: Mapping[int, StoredTrial]
    remaining: int
    state: ChunkState


class Standing(NamedTuple):
    """What the worker learns from a flush."""

    wanted: bool  # False once the run has stopped, or has been resumed afresh
    lost: set[int]  # chunks that are no longer its own
    endpoints: dict[str, Condition]
    workers: int


_LEASED = select(chunks.c.id, chunks.c.attempt).where(chunks.c.state == "leased", chunks.c.run_id == bindparam("run"))
_REPLACE = (
    delete(trials)
    .where(trials.c.run_id == bindparam("run"), trials.c.lane == bindparam("position"))
    # A new run is not in Postgres's statistics, and without this range it reads the whole lane for each flush.
    .where(trials.c.number.between(bindparam("first"), bindparam("last")))
    .where(trials.c.number.in_(bindparam("numbers", expanding=True)))
    .returning(trials.c.status, trials.c.marks)
)
_THE_LANE = (lanes.c.run_id == bindparam("run"), lanes.c.position == bindparam("lane"))
_TALLY = select(lanes.c.tally).where(*_THE_LANE)
_SET_TALLY = update(lanes).where(*_THE_LANE)
_THE_CHUNK = chunks.c.id == bindparam("chunk")
_DROP = delete(chunks).where(_THE_CHUNK)
_RENEW = update(chunks).where(_THE_CHUNK)
_RENEW = _RENEW.values(touched_at=Now(), expiries=case((bindparam("advanced"), 0), else_=chunks.c.expiries))
_TOUCH = update(runs).where(runs.c.id == bindparam("run")).values(touched_at=Now())


def flush(store: Store, reports: Sequence[Progress], endpoints: Mapping[str, Condition]) -> Standing:
    """Record progress on chunks of one run. Sending the same reports twice changes nothing more."""
    first = reports[0].claim
    with store.write() as work:
        db = work.db
        run = window.lock(db, first.run_id)
        # A worker that stalled past its lease may wake after another has taken the chunk.
        attempts = dict(db.execute(_LEASED, {"run": run.id}).all())
        ours = [report for report in reports if attempts.get(report.claim.chunk_id) == report.claim.attempt]
        current = run.resumes == first.resumes
        for lane in {report.claim.lane for report in ours if report.trials}:
            _store(db, run.id, lane, [each.trials for each in ours if each.trials and each.claim.lane == lane])
        _update_chunks(db, ours, current=current)
        if ours and current and run.state in ACTIVE:
            run.state = "running"
            run.endpoints |= {label: run.endpoints.get(label, news).merged(news) for label, news in endpoints.items()}
            db.execute(_TOUCH, {"run": run.id, "state": run.state, "endpoints": run.endpoints})
        workers = window.advance(work, run)
    lost = {report.claim.chunk_id for report in reports} - {report.claim.chunk_id for report in ours}
    return Standing(current and run.state in ACTIVE, lost, run.endpoints, workers)


def _store(db: Connection, run_id: int, lane: int, batches: Sequence[Mapping[int, StoredTrial]]) -> None:
    """Write trials, and change the tally by just the rows that really went out and came in."""
    changes = Counter(trial[:2] for batch in batches for trial in batch.values())
    for batch in batches:
        which = {"run": run_id, "position": lane, "first": min(batch), "last": max(batch), "numbers": list(batch)}
        changes.subtract(map(tuple, db.execute(_REPLACE, which).all()))
    insert_many(db, trials, sorted((run_id, lane, n, *trial) for batch in batches for n, trial in batch.items()))
    tally = convert(db.scalar(_TALLY, {"run": run_id, "lane": lane}), Tally)
    for (status, marks), times in changes.items():
        tally.add(status, marks, times)
    db.execute(_SET_TALLY, {"run": run_id, "lane": lane, "tally": tally, "done": tally.done})


def _update_chunks(db: Connection, reports: Sequence[Progress], *, current: bool) -> None:
    if done := [{"chunk": report.claim.chunk_id} for report in reports if report.state == "done"]:
        db.execute(_DROP, done)
    kept = [
        {
            "chunk": report.claim.chunk_id,
            # A resume came while it was out, so what was halted or failed is to be tried again.
            "state": report.state if current or report.state == "leased" else "waiting",
            "remaining": report.remaining,
            "advanced": any(trial.status != "PENDING" for trial in report.trials.values()),
        }
        for report in reports
        if report.state != "done"
    ]
    if kept:
        db.execute(_RENEW, kept)
