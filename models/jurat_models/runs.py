"""Starting, pausing, cancelling and resuming a run."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from sqlalchemy import exists, insert, select, update

from jurat import jsonio
from jurat.adapters.recorded import Recorded
from jurat.calls.health import Condition
from jurat.cost.meter import Meter
from jurat.errors import Conflict
from jurat.scorecard import Tally
from jurat.spec.cases import Contestant
from jurat.spec.plan import target_label
from jurat_models import leases, recipes, rescoring, spending, window
from jurat_models.dialects import Now, insert_if_new
from jurat_models.recipes import Recipe
from jurat_models.store import Store, Wake
from jurat_models.tables import ACTIVE, chunks, lanes, runs, setups, specs
from jurat_sandbox.wire import MAX_ROWS

_MISSED_HEARTBEAT = 2.5
_ORIGIN = {"trigger": "manual", "triggered_by": None, "git_commit": None, "sample": None, "rescore_of": None}


def start(recipe: Recipe, origin: Mapping[str, Any], max_cost: float | None = None) -> int:
    """Queue a run. With `rescore_of` in its origin, it begins with that run's answers."""
    store, plan = recipe.store, recipe.plan
    recipe.refuse_to_run(max_cost)
    dimensions = plan.dimensions(recipe.order.picked)
    spec = {"pipeline": plan.source.document.value, "files": dict(sorted(plan.source.files.items()))}
    spec_hash = hashlib.sha256(jsonio.dumps(spec)).hexdigest()
    run = {
        "project": plan.pipeline.project,
        "spec_hash": spec_hash,
        "dimensions": dimensions,
        "origin": {**_ORIGIN, **origin, "self_test": plan.self_test, "purpose": plan.purpose}
        | {"suites": len(plan.suites), "rows": recipe.provenance()},
        "state": "queued",
        "standalone": store.standalone,
        "resumes": 0,
        "endpoints": {},
        "max_cost": max_cost,
        "spending": {},
        "created_at": Now(),
        "touched_at": Now(),
    }
    source = origin.get("rescore_of")
    answers = rescoring.carried_over(source, recipes.load(store, source), recipe) if source else nullcontext()
    with answers as carried, store.write() as work:
        work.db.execute(insert_if_new(work.db, specs).values(spec | {"sha256": spec_hash}))
        run_id: int = work.db.execute(insert(runs).values(run).returning(runs.c.id)).scalar_one()
        work.db.execute(insert(setups).values(run_id=run_id, setup=recipe.setup))
        work.db.execute(insert(lanes), _lanes(run_id, recipe, len(dimensions)))
        if carried:
            rescoring.copy(carried, work.db, run_id, len(dimensions))
            work.db.execute(update(runs).where(runs.c.id == run_id).values(touched_at=Now()))
        store.adopt(run_id)
        # Urgent, so that a small run overtakes a huge one.
        window.advance(work, window.lock(work.db, run_id), urgent=True)
    return run_id


def _lanes(run_id: int, recipe: Recipe, dimensions: int) -> Sequence[dict[str, Any]]:
    plan, total = recipe.plan, recipe.order.total

    def width(target: Contestant) -> int:
        stored = recipe.setup.replay or isinstance(target.spec, Recorded)
        called = plan.pipeline.judges.values() if stored else [target.spec]
        jailed = MAX_ROWS if stored and plan.has_generated_checks else 0
        return max([jailed, *(each.limits.concurrency or each.most_at_once for each in called)])

    row_bytes = max((each.bytes // each.rows for each in recipe.setup.datasets.values()), default=0)
    shared = {"run_id": run_id, "total": total, "done": 0, "issued": 0, "tally": Tally.empty(dimensions)}
    shared |= {"meter": Meter(), "chunk_size": window.chunk_size(total, len(plan.targets), row_bytes)}
    return [
        shared | {"position": index, "target": each.name, "endpoint": target_label(each.base), "width": width(each)}
        for index, each in enumerate(plan.targets)
    ]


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


def resume(store: Store, run_id: int, max_cost: float | None = None) -> None:
    """Go on with what is missing, and try again what ended in ERROR. `max_cost` replaces the run's cap."""
    if max_cost or not store.has_broker:
        recipes.load(store, run_id).refuse_to_run(max_cost)
    if not max_cost and _is_being_run(store, run_id):
        return
    with store.write() as work:
        db = work.db
        run = window.lock(db, run_id)
        in_run = chunks.c.run_id == run_id
        if run.state in ACTIVE and not (run.standalone or store.standalone or max_cost):
            return  # the workers have it
        if run.state == "complete" and not db.scalar(select(exists().where(chunks.c.state == "flawed", in_run))):
            return
        if run.standalone or store.standalone:
            # Its process seems dead. If it is only stalled, the fence keeps its late writes out.
            leases.expire(db, run_id, chunks.c.state == "leased")
        reopened = {"state": "waiting", "remaining": chunks.c.stop - chunks.c.start}
        db.execute(update(chunks).where(chunks.c.state.in_(["queued", "blocked", "flawed"]), in_run).values(reopened))
        if cap := max_cost or run.max_cost:
            spending.set_cap(db, run, cap)
        run.standalone = store.standalone
        store.adopt(run_id)
        run.resumes += 1
        run.endpoints = {
            label: Condition(known.answered, layers=known.layers) for label, known in run.endpoints.items()
        }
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
