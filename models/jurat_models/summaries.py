"""A run as users see it, read from its tallies."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from msgspec import convert
from sqlalchemy import Connection, Row, bindparam, func, select

from jurat.calls.health import Condition
from jurat.cost.meter import Meter, total_usd
from jurat.generated.sandbox import LABEL, described
from jurat.scorecard import Dimension, Purpose, Tally, scorecard, worst_decision
from jurat_models import roster
from jurat_models.dialects import Now
from jurat_models.leases import LEASE
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, RUN_STATES, lanes, runs
from jurat_models.window import halts, no_such_run

Summary = dict[str, Any]

_RUNS = select(runs, Now().label("now"))
_RUN = _RUNS.where(runs.c.id == bindparam("run"))
_LANES = select(lanes).where(lanes.c.run_id == bindparam("run")).order_by(lanes.c.position)


def summary(store: Store, run_id: int) -> Summary:
    with store.read() as db:
        run = db.execute(_RUN, {"run": run_id}).first()
        if run is None:
            raise no_such_run(run_id)
        return _summary(store, db, run)


def newest(store: Store, limit: int, before: int | None, **equal: str) -> Sequence[Summary]:
    query = _RUNS.filter_by(**equal).order_by(runs.c.id.desc()).limit(limit)
    with store.read() as db:
        page = db.execute(query if before is None else query.where(runs.c.id < before)).all()
        return [_summary(store, db, run) for run in page]


def _summary(store: Store, db: Connection, run: Row[*tuple[Any, ...]]) -> Summary:
    all_lanes = db.execute(_LANES, {"run": run.id}).all()
    dimensions = convert(run.dimensions, list[Dimension])
    endpoints = convert(run.endpoints, dict[str, Condition])
    state, reason = run.state, run.reason
    if state in ACTIVE and run.standalone and run.id not in store.own_runs and run.now - run.touched_at > LEASE:
        state, reason = "paused", "The process that ran it is gone."
    active, complete = state in ACTIVE, state == "complete"
    meters = convert([lane.meter for lane in all_lanes], list[Meter], str_keys=True)
    purpose: Purpose = run.origin.get("purpose", "self_test" if run.origin["self_test"] else "release")
    targets = {
        lane.target: scorecard(dimensions, convert(lane.tally, Tally), meter.scores, complete=complete, purpose=purpose)
        | meter.summary()
        for lane, meter in zip(all_lanes, meters, strict=True)
    }
    for card in targets.values() if active else ():
        card["decision"] = None
    return {
        "id": run.id,
        "project": run.project,
        "state": state,
        "decision": None if active else worst_decision(card["decision"] for card in targets.values()),
        "reason": reason,
        "progress": {"done": sum(lane.done for lane in all_lanes), "total": sum(lane.total for lane in all_lanes)},
        "waiting": _waiting(db, run, endpoints) if active else None,
        "halted": halts(endpoints),
        "sandbox": None if (layers := endpoints.get(LABEL, Condition()).layers) is None else described(layers),
        # A finished run has one report, which shares its number.
        "report_id": run.id if complete else None,
        "cost_usd": total_usd([spend for meter in meters for spend in (meter.target, meter.judges)]),
        "max_cost": run.max_cost,
        "spec_hash": run.spec_hash,
        "purpose": purpose,
        **dict.fromkeys(("suites", "rows")),
        **run.origin,
        "created_at": _iso(run.created_at),
        "finished_at": run.finished_at and _iso(run.finished_at),
        "targets": targets,
    }


def _waiting(db: Connection, run: Row[*tuple[Any, ...]], endpoints: dict[str, Condition]) -> str | None:
    if not run.standalone and not roster.alive(db):
        return "No worker is alive. Start one with `jurat worker`."
    outages = [
        f"{'Waiting for' if label == LABEL else 'Retrying'} {label}: {known.outage}."
        for label, known in endpoints.items()
        if known.outage
    ]
    if not outages and not run.standalone and run.now - run.touched_at > LEASE:
        return "No worker has taken up its work: they are busy, or the broker is down."
    return "\n".join(outages) or None


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Load(NamedTuple):
    runs: dict[str, int]
    backlog: int
    oldest_wait: float
    workers: int


def load(store: Store) -> Load:
    """The whole system's work, for metrics."""
    with store.read() as db:
        by_state = dict(db.execute(select(runs.c.state, func.count()).group_by(runs.c.state)).all())
        backlog = select(func.sum(lanes.c.total - lanes.c.done)).join(runs).where(runs.c.state.in_(ACTIVE))
        oldest = select(Now() - func.min(runs.c.touched_at)).where(runs.c.state.in_(ACTIVE))
        counts = {state: by_state.get(state, 0) for state in RUN_STATES}
        return Load(counts, int(db.scalar(backlog) or 0), db.scalar(oldest) or 0, roster.alive(db))
