"""Starting, pausing, cancelling and resuming a run."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import exists, insert, select, update

from jurat import jsonio
from jurat.calls.health import Condition
from jurat.calls.throttle import ADAPTIVE_MOST
from jurat.engine import target_label
from jurat.errors import Conflict
from jurat.scorecard import Tally
from jurat.spec.endpoints import RECORDED
from jurat.spec.order import Order
from jurat.spec.plan import Contestant, Plan
from jurat.spec.source import Source
from jurat_models import datasets, leases, window
from jurat_models.dialects import Now, insert_new
from jurat_models.store import Store, Wake
from jurat_models.tables import ACTIVE, chunks, lanes, runs, specs

_MISSED_HEARTBEAT = 2.5


class Recipe(NamedTuple):
    """What a worker needs to run any chunk of a run."""

    plan: Plan
    order: Order
    dataset_ids: dict[str, int]


def start(store: Store, plan: Plan, dataset_ids: Mapping[str, int], origin: Mapping[str, Any]) -> int:
    """Check every row against the plan, so that no call is paid for in vain, then queue the run."""
    with store.read() as db:
        bound = {path: datasets.describe(db, dataset_ids[path]) for path in plan.datasets}
    for suite in plan.suites:
        if suite.spec.dataset:
            dataset = bound[suite.spec.dataset]
            rows = datasets.all_rows(store, dataset.id)
            plan.check_rows(suite, rows, unique=dataset.id_field == suite.spec.columns.id)
    sizes = {path: dataset.rows for path, dataset in bound.items()}
    dimensions, total = plan.dimensions(sizes), Order(plan, sizes).total
    row_bytes = max((dataset.bytes // dataset.rows for dataset in bound.values()), default=0)
    spec = {"pipeline": plan.source.document.value, "files": dict(sorted(plan.source.files.items()))}
    spec_hash = hashlib.sha256(jsonio.dumps(spec)).hexdigest()
    run = {
        "project": plan.pipeline.project,
        "spec_hash": spec_hash,
        "target_globs": plan.globs,
        "datasets": {path: {"id": dataset.id, "rows": dataset.rows} for path, dataset in bound.items()},
        "dimensions": dimensions,
        "origin": origin,
        "state": "queued",
        "standalone": store.standalone,
        "resumes": 0,
        "endpoints": {},
        "created_at": Now(),
        "touched_at": Now(),
    }
    lane = {
        "total": total,
        "done": 0,
        "issued": 0,
        "chunk_size": window.chunk_size(total, len(plan.targets), row_bytes),
        "tally": Tally.empty(len(dimensions)),
    }
    with store.write() as work:
        insert_new(work.db, specs, spec | {"sha256": spec_hash})
        run_id: int = work.db.execute(insert(runs).values(run).returning(runs.c.id)).scalar_one()
        work.db.execute(insert(lanes), [lane | each for each in _lanes(run_id, plan)])
        store.adopt(run_id)
        # Urgent, so that a small run overtakes a huge one.
        window.advance(work, window.lock(work.db, run_id), urgent=True)
    return run_id


def _lanes(run_id: int, plan: Plan) -> Sequence[dict[str, Any]]:
    def width(target: Contestant) -> int:
        models = plan.pipeline.judges.values() if target.spec.adapter == RECORDED else [target.spec]
        return min(max((model.limits.concurrency or ADAPTIVE_MOST for model in models), default=0), 10**6)

    return [
        {"run_id": run_id, "position": i, "target": t.name, "endpoint": target_label(t.base), "width": width(t)}
        for i, t in enumerate(plan.targets)
    ]


def recipe(store: Store, run_id: int) -> Recipe:
    with store.read() as db:
        query = select(specs.c.pipeline, specs.c.files, runs.c.target_globs, runs.c.datasets).join(runs)
        pipeline, files, globs, bound = db.execute(query.where(runs.c.id == run_id)).one()
    plan = Plan(Source.sent(pipeline, f"the pipeline of run {run_id}", files), globs)
    order = Order(plan, {path: dataset["rows"] for path, dataset in bound.items()})
    return Recipe(plan, order, {path: dataset["id"] for path, dataset in bound.items()})


def take_up(store: Store, run_id: int) -> None:
    """Send a run's queued chunks to this process's own queue."""
    store.adopt(run_id)
    with store.write() as work:
        work.wakes += map(Wake, work.db.scalars(select(chunks.c.id).filter_by(state="queued", run_id=run_id)))


def stop(store: Store, run_id: int, state: str, reason: str | None = None) -> None:
    """Make the run `paused`, `cancelled` or `error`. Workers notice at their next flush."""
    with store.write() as work:
        run = window.lock(work.db, run_id)
        if run.state == "complete":
            raise Conflict(f"Run {run_id} is already complete.")
        if run.state in ACTIVE or state == "cancelled":
            window.set_state(work.db, run, state, reason)


def resume(store: Store, run_id: int) -> None:
    """Go on with what is missing, and try again what ended in ERROR."""
    if _is_being_run(store, run_id):
        return
    with store.write() as work:
        db = work.db
        run = window.lock(db, run_id)
        in_run = chunks.c.run_id == run_id
        if run.state in ACTIVE and not (run.standalone or store.standalone):
            return  # the workers have it
        if run.state == "complete" and not db.scalar(select(exists().where(chunks.c.state == "flawed", in_run))):
            return
        if run.standalone or store.standalone:
            # Its process seems dead. If it is only stalled, the fence keeps its late writes out.
            leases.expire(db, run_id, chunks.c.state == "leased")
        reopened = {"state": "waiting", "remaining": chunks.c.stop - chunks.c.start}
        db.execute(update(chunks).where(chunks.c.state.in_(["queued", "blocked", "flawed"]), in_run).values(reopened))
        run.standalone = store.standalone
        store.adopt(run_id)
        run.resumes += 1
        run.endpoints = {label: Condition(known.answered) for label, known in run.endpoints.items()}
        change = {"standalone": run.standalone, "resumes": run.resumes, "endpoints": run.endpoints}
        db.execute(update(runs).where(runs.c.id == run_id).values(change))
        window.set_state(db, run, "queued")
        window.advance(work, run, urgent=True)


def _is_being_run(store: Store, run_id: int) -> bool:
    """Whether a standalone run's own process is alive, which shows in its next heartbeat."""
    query = select(runs.c.touched_at).where(runs.c.id == run_id, runs.c.standalone, runs.c.state.in_(ACTIVE))
    beats: set[float] = set()
    while len(beats) < 2:
        with store.read() as db:
            beat = db.scalar(query.where(runs.c.touched_at > Now() - _MISSED_HEARTBEAT))
        if beat is None:
            return False
        beats.add(beat)
        time.sleep(0.1)
    return True
