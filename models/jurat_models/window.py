"""Keeping a window of each run's chunks queued, and ending the run when none is left.

Every function here expects the caller to hold the run's row, which `lock` takes.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import Struct, convert
from sqlalchemy import Connection, Row, bindparam, func, insert, select, update

from jurat.calls.health import Condition
from jurat_models import events, roster
from jurat_models.actors import SYSTEM, Actor
from jurat_models.dialects import Now
from jurat_models.store import Wake, Work
from jurat_models.summaries import halts, no_such_run
from jurat_models.tables import ACTIVE, chunks, lanes, runs

SUSPECT_AFTER = 3  # expiries without progress, after which a chunk's trials run singly
_LARGEST_CHUNK = 200
_CHUNK_BYTES = 2**19
_TRIALS_PER_WORKER = 8000  # for one run, over all its targets
_CHUNKS_PER_WORKER = 40  # for one target


class LockedRun(Struct):
    id: int
    project: str
    state: str
    standalone: bool
    resumes: int
    endpoints: dict[str, Condition]
    max_cost: float | None


class _Load(NamedTuple):
    chunks: int = 0
    trials: int = 0
    expiries: int = 0


_LOCK = (
    select(*(runs.c[name] for name in LockedRun.__struct_fields__))
    .where(runs.c.id == bindparam("run"))
    .with_for_update(key_share=True)
)
_LANES = select(*(column for column in lanes.c if column.name not in ("tally", "meter", "watch"))).where(
    lanes.c.run_id == bindparam("run")
)
_LOADS = (
    select(
        chunks.c.lane,
        chunks.c.state == "waiting",
        func.count(),
        func.sum(chunks.c.remaining),
        func.max(chunks.c.expiries),
    )
    .where(chunks.c.state.in_(["waiting", "queued", "leased"]), chunks.c.run_id == bindparam("run"))
    .group_by(chunks.c.lane, chunks.c.state)
)
_CREATE = insert(chunks).values(state="queued", attempt=0, expiries=0, touched_at=Now()).returning(chunks.c.id)
_ISSUE = update(lanes).where(lanes.c.run_id == bindparam("run"), lanes.c.position == bindparam("lane"))


def lock(db: Connection, run_id: int) -> LockedRun:
    row = db.execute(_LOCK, {"run": run_id}).first()
    if row is None:
        raise no_such_run(run_id)
    return convert(row, LockedRun, from_attributes=True)


def set_state(db: Connection, run: LockedRun, state: str, reason: str | None = None, actor: Actor = SYSTEM) -> None:
    run.state = state
    finished = None if state in (*ACTIVE, "paused") else Now()
    change = {"state": state, "reason": reason, "touched_at": Now(), "finished_at": finished}
    db.execute(update(runs).where(runs.c.id == run.id).values(change))
    if state not in ACTIVE:
        events.stopped(db, run.id, actor, state, reason)


def chunk_size(trials: int, targets: int, row_bytes: int) -> int:
    """Large enough that the ledger costs little for each trial, and small enough to spread over workers."""
    return max(1, min(_LARGEST_CHUNK, max(10, trials // 8), max(25, 2000 // targets), _CHUNK_BYTES // (row_bytes or 1)))


def advance(work: Work, run: LockedRun, *, urgent: bool = False) -> int:
    """Top up each target's window, or end the run. Gives the number of workers that share the run."""
    workers = 1 if run.standalone else max(1, roster.alive(work.db))
    if run.state not in ACTIVE:
        return workers
    out, waiting = _loads(work.db, run.id)
    all_lanes = work.db.execute(_LANES, {"run": run.id}).all()
    suspect_out = any(load.expiries >= SUSPECT_AFTER for load in out.values())
    promoted: list[int] = []
    created: list[dict[str, int]] = []
    for lane in all_lanes:
        if run.endpoints.get(lane.endpoint, Condition()).halted:
            continue
        room = _Room(lane, out.get(lane.position, _Load()), workers, len(all_lanes))
        for chunk in _waiting(work.db, lane, room.chunks) if room and lane.position in waiting else ():
            # A worker takes one suspect at a time, so sending more would only make them wait for a sweep.
            if room and not (chunk.expiries >= SUSPECT_AFTER and suspect_out):
                suspect_out |= chunk.expiries >= SUSPECT_AFTER
                promoted.append(chunk.id)
                room.take(chunk.remaining)
        created += _new_chunks(lane, room)
    queued = _queue(work.db, run.id, promoted, created)
    work.wakes += [Wake(chunk_id, urgent) for chunk_id in queued]
    if not out and not queued:
        _end(work.db, run, all_lanes)
    return workers


class _Room:
    """What a target's window can still take. It counts trials, so that a straggler blocks no others."""

    def __init__(self, lane: Row[*tuple[Any, ...]], load: _Load, workers: int, targets: int) -> None:
        wanted = min(2 * lane.width, _TRIALS_PER_WORKER * workers // targets)
        self.trials: int = max(wanted, 2 * lane.chunk_size * workers) - load.trials
        self.chunks = _CHUNKS_PER_WORKER * workers - load.chunks

    def __bool__(self) -> bool:
        return self.trials > 0 and self.chunks > 0

    def take(self, trials: int) -> None:
        self.trials -= trials
        self.chunks -= 1


def _loads(db: Connection, run_id: int) -> tuple[dict[int, _Load], set[int]]:
    """What each target has queued or leased, and which targets have chunks waiting."""
    out: dict[int, _Load] = {}
    waiting = set()
    for lane, is_waiting, count, trials, expiries in db.execute(_LOADS, {"run": run_id}):
        if is_waiting:
            waiting.add(lane)
        else:
            other = out.get(lane, _Load())
            out[lane] = _Load(other.chunks + count, other.trials + trials, max(other.expiries, expiries))
    return out, waiting


def _waiting(db: Connection, lane: Row[*tuple[Any, ...]], most: int) -> list[Row[int, int, int]]:
    query = select(chunks.c.id, chunks.c.remaining, chunks.c.expiries)
    query = query.filter_by(state="waiting", run_id=lane.run_id, lane=lane.position)
    return list(db.execute(query.order_by(chunks.c.start).limit(most)))


def _new_chunks(lane: Row[*tuple[Any, ...]], room: _Room) -> list[dict[str, int]]:
    created = []
    start, end, size = lane.issued, lane.total, lane.chunk_size
    if lane.reach is not None:  # a chunk is looked at only once it is whole, so the first ones are small
        end, size = min(end, lane.reach), min(size, max(10, lane.reach // 16))
    while room and start < end:
        stop = min(start + size, end)
        created.append(
            {"run_id": lane.run_id, "lane": lane.position, "start": start, "stop": stop, "remaining": stop - start}
        )
        room.take(stop - start)
        start = stop
    return created


def _queue(db: Connection, run_id: int, promoted: list[int], created: list[dict[str, int]]) -> list[int]:
    if promoted:
        send = update(chunks).where(chunks.c.id == bindparam("chunk")).values(state="queued", touched_at=Now())
        db.execute(send, [{"chunk": chunk_id} for chunk_id in promoted])
    if not created:
        return promoted
    issued = {chunk["lane"]: chunk["stop"] for chunk in created}
    db.execute(_ISSUE, [{"run": run_id, "lane": lane, "issued": stop} for lane, stop in issued.items()])
    # Sent target by target in turn, so that the last of many is not behind all the others' windows.
    return promoted + list(db.scalars(_CREATE, sorted(created, key=lambda chunk: chunk["start"])))


def _end(db: Connection, run: LockedRun, all_lanes: Sequence[Row[*tuple[Any, ...]]]) -> None:
    if all(lane.done == lane.total for lane in all_lanes):
        set_state(db, run, "complete")
    else:
        set_state(db, run, "paused", "\n".join(halts(run.endpoints)))
