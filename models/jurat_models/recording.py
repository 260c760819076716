"""The flush: one transaction that stores trials, keeps the tallies true and renews leases."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec import convert
from sqlalchemy import Connection, bindparam, case, delete, select, update

from jurat.calls.health import Condition
from jurat.cost.meter import Meter, Reading, reading
from jurat.jsonio import as_text
from jurat.scorecard import Tally
from jurat_models import clusters, spending, strips, watching, window
from jurat_models.dialects import Now, insert_many
from jurat_models.leases import Claim
from jurat_models.spending import Purse
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, chunks, lanes, runs, trials
from jurat_models.trials import decode

if TYPE_CHECKING:
    from jurat.spec.shuffling import Shuffled

# "leased" keeps the chunk, "done" deletes it, and the rest are the states that it is left in.
# One left "queued" has no message, so it is not taken again until a sweep sends one.
ChunkState = Literal["leased", "done", "flawed", "blocked", "waiting", "queued"]


class StoredTrial(NamedTuple):
    status: str
    marks: str
    body: str
    reading: Reading

    @property
    def columns(self) -> tuple[str | None, ...]:
        scores = self.reading.scores
        return self.status, self.marks, self.body, as_text(dict(scores)) if scores else None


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
    allowance: float


_LEASED = select(chunks.c.id, chunks.c.attempt).where(chunks.c.state == "leased", chunks.c.run_id == bindparam("run"))
_REPLACE = (
    delete(trials)
    .where(trials.c.run_id == bindparam("run"), trials.c.lane == bindparam("position"))
    # A new run is not in Postgres's statistics, and without this range it reads the whole lane for each flush.
    .where(trials.c.number.between(bindparam("first"), bindparam("last")))
    .where(trials.c.number.in_(bindparam("numbers", expanding=True)))
    .returning(trials.c.status, trials.c.marks, trials.c.body)
)
_THE_LANE = (lanes.c.run_id == bindparam("run"), lanes.c.position == bindparam("lane"))
_TALLY = select(lanes.c.tally, lanes.c.meter).where(*_THE_LANE)
_SET_TALLY = update(lanes).where(*_THE_LANE)
_THE_CHUNK = chunks.c.id == bindparam("chunk")
_DROP = delete(chunks).where(_THE_CHUNK)
_RENEW = update(chunks).where(_THE_CHUNK)
_RENEW = _RENEW.values(touched_at=Now(), expiries=case((bindparam("advanced"), 0), else_=chunks.c.expiries))
_TOUCH = update(runs).where(runs.c.id == bindparam("run")).values(touched_at=Now())


def flush(
    store: Store,
    reports: Sequence[Progress],
    endpoints: Mapping[str, Condition],
    purse: Purse | None = None,
    watched: "Shuffled | None" = None,
) -> Standing:
    """Record progress on chunks of one run. Sending the same reports twice changes nothing more.

    `watched` is the order of a run that may stop early.
    """
    first = reports[0].claim
    with store.write() as work:
        db = work.db
        run = window.lock(db, first.run_id)
        # A worker that stalled past its lease may wake after another has taken the chunk.
        attempts = dict(db.execute(_LEASED, {"run": run.id}).all())
        ours = [report for report in reports if attempts.get(report.claim.chunk_id) == report.claim.attempt]
        current = run.resumes == first.resumes
        for lane in {report.claim.lane for report in ours if report.trials}:
            replace(db, run.id, lane, [each.trials for each in ours if each.trials and each.claim.lane == lane])
        _update_chunks(db, ours, current=current)
        if watched and (ended := {report.claim.lane for report in ours if report.state != "leased"}):
            watching.follow(db, run.id, watched, ended)
        if ours and current and run.state in ACTIVE:
            run.state = "running"
            run.endpoints |= {label: run.endpoints.get(label, news).merged(news) for label, news in endpoints.items()}
            db.execute(_TOUCH, {"run": run.id, "state": run.state, "endpoints": run.endpoints})
        workers = window.advance(work, run)
        allowance = spending.allot(db, run, purse, workers) if purse and run.max_cost else 0
    lost = {report.claim.chunk_id for report in reports} - {report.claim.chunk_id for report in ours}
    return Standing(current and run.state in ACTIVE, lost, run.endpoints, allowance)


def replace(db: Connection, run_id: int, lane: int, batches: Sequence[Mapping[int, StoredTrial]]) -> None:
    """Write trials in place of those that were there."""
    replaced = []
    for batch in batches:
        which = {"run": run_id, "position": lane, "first": min(batch), "last": max(batch), "numbers": list(batch)}
        for status, marks, body in db.execute(_REPLACE, which).all():
            replaced.append(StoredTrial(status, marks, body, reading(decode(body))))
    add(db, run_id, lane, {number: trial for batch in batches for number, trial in batch.items()}, replaced)


def add(
    db: Connection, run_id: int, lane: int, new: Mapping[int, StoredTrial], gone: Sequence[StoredTrial] = ()
) -> None:
    """Insert trials, and change the lane's totals by just the rows that really came in and went out."""
    insert_many(db, trials, [(run_id, lane, number, *new[number].columns) for number in sorted(new)])
    strips.add(db, run_id, lane, [(number, each.status, each.marks, each.reading) for number, each in new.items()])
    tally, meter = convert(
        tuple(db.execute(_TALLY, {"run": run_id, "lane": lane}).one()), tuple[Tally, Meter], str_keys=True
    )
    for sign, changed in ((1, new.values()), (-1, gone)):
        meter.add([trial.reading for trial in changed], sign)
        for (status, marks), times in Counter(trial[:2] for trial in changed).items():
            tally.add(status, marks, sign * times)
    if meter.spreads is not None:
        signed = [*zip(repeat(1), new.values()), *zip(repeat(-1), gone)]
        clusters.add(db, run_id, lane, meter.spreads, ((sign, each.marks, each.reading) for sign, each in signed))
    totals = {"tally": tally, "meter": meter, "done": tally.done}
    spent = (meter.target.nano_usd + meter.judges.nano_usd) / 1e9
    db.execute(_SET_TALLY, {"run": run_id, "lane": lane, "spent": spent, **totals})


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
