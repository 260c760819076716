"""Starting, pausing, cancelling and resuming a run."""

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Connection, exists, insert, select, update

from jurat.adapters.recorded import Recorded
from jurat.calls.health import Condition
from jurat.cost.meter import Meter
from jurat.errors import Conflict, Refused
from jurat.scorecard import Dimension, Tally
from jurat.spec.cases import Contestant
from jurat.spec.plan import target_label
from jurat.stopping import Watch
from jurat_models import (
    audit,
    baselines,
    calibrations,
    datasets,
    events,
    leases,
    permits,
    projects,
    recipes,
    rescoring,
    spending,
    summaries,
    watching,
    webhooks,
    window,
)
from jurat_models.actors import SYSTEM, Actor
from jurat_models.dialects import Now, insert_if_new
from jurat_models.recipes import Recipe
from jurat_models.store import Store, Wake
from jurat_models.tables import ACTIVE, chunks, lanes, reports, request_keys, run_labels, runs, setups
from jurat_models.vault import Vault
from jurat_sandbox.wire import MAX_ROWS

_MISSED_HEARTBEAT = 2.5


class Once(NamedTuple):
    """An idempotency key, and the hash of the request that carried it."""

    key: str
    digest: str


@dataclass
class Launch:
    """All that is said of a run besides its recipe."""

    project: str
    actor: Actor = SYSTEM
    on_behalf_of: str | None = None
    trigger: str = "manual"
    git_commit: str | None = None
    version_id: int | None = None
    labels: Mapping[str, str] = field(default_factory=dict)
    sample: Mapping[str, int] | None = None
    rescore_of: int | None = None  # the run whose answers it begins with
    max_cost: float | None = None
    review: bool | None = None  # None leaves it to the pipeline
    regression_against: str | None = None
    replaced: Mapping[str, Any] | None = None  # what of the pipeline's own targets and rows it does not use
    own_targets: Collection[str] = ()  # the pipeline's, whatever the run puts in their place
    callback: webhooks.Receiver | None = None
    once: Once | None = None


def started_before(db: Connection, once: Once) -> int | None:
    found = db.execute(select(request_keys).filter_by(key=once.key)).first()
    if found and found.digest != once.digest:
        raise Refused("This Idempotency-Key was used for another request. Use a new key.")
    return found.run_id if found else None


def check(recipe: Recipe, launch: Launch) -> float | None:
    """Raise what would keep the run from starting, and give its cap."""
    recipe.refuse_unasked_mock()
    if baselines.wanted(recipe.plan, launch.regression_against) and recipe.watched:
        raise Refused("A baseline needs every case, so the run cannot stop early. Leave one out (--baseline none).")
    with recipe.store.read() as db:
        cap = spending.cap_for(db, launch.project, launch.max_cost)
        if launch.callback and launch.callback.listed:
            permits.check_webhook(db, launch.project, launch.callback.url)
    recipe.refuse_to_run(cap)
    return cap


def start(recipe: Recipe, launch: Launch) -> int:
    """Queue a run, unless its idempotency key has one already."""
    store, source = recipe.store, launch.rescore_of
    row: dict[str, Any] = _row(recipe, launch) | {"max_cost": check(recipe, launch)}
    answers = rescoring.carried_over(source, recipes.load(store, source), recipe) if source else nullcontext()
    with answers as carried, store.write() as work:
        db = work.db
        if launch.once:
            # A rival's insert waits here for this transaction, and then finds its run.
            db.execute(insert_if_new(db, request_keys).values(launch.once._asdict()))
            if earlier := started_before(db, launch.once):
                return earlier
        datasets.give(db, launch.project, {path: each.id for path, each in recipe.setup.datasets.items()})
        row["spec_hash"] = recipes.keep_spec(db, recipe.plan.source)
        if copied := source or (recipe.setup.contest and recipe.setup.contest.run):
            window.lock(db, copied)  # so that its erasure either comes first, or finds this run
            summaries.refuse_if_erased(summaries.within(db, copied))
        run_id: int = db.execute(insert(runs).values(row).returning(runs.c.id)).scalar_one()
        db.execute(insert(setups).values(run_id=run_id, setup=recipe.setup))
        db.execute(insert(lanes), _lanes(run_id, recipe, row["dimensions"]))
        _attach(db, store, run_id, launch)
        if carried:
            rescoring.copy(carried, db, run_id, len(row["dimensions"]))
            db.execute(update(runs).where(runs.c.id == run_id).values(touched_at=Now()))
        store.adopt(run_id)
        # Urgent, so that a small run overtakes a huge one.
        window.advance(work, window.lock(db, run_id), urgent=True)
    return run_id


def _row(recipe: Recipe, launch: Launch) -> dict[str, Any]:
    plan = recipe.plan
    series = baselines.series(launch.project, plan.pipeline.project, launch.labels)
    said = ("trigger", "on_behalf_of", "git_commit", "labels", "sample", "rescore_of", "replaced")
    return {
        "project": launch.project,
        "pipeline_name": plan.pipeline.project,
        "version_id": launch.version_id,
        "dimensions": plan.dimensions(recipe.order.picked),
        "origin": {name: getattr(launch, name) for name in said}
        | {"triggered_by": launch.actor.name, "self_test": plan.self_test, "purpose": plan.purpose}
        | {"suites": len(plan.suites), "rows": recipe.provenance()}
        | {"early_stopping": _early_stopping(recipe), "pairwise": recipe.setup.contest}
        | {"needs_review": plan.pipeline.review if launch.review is None else launch.review},
        "series": None if launch.sample or recipe.watched or plan.purpose != "release" else series,
        "baseline": _baseline(recipe, launch, series),
        "calibration": {"earlier": calibrations.earlier(recipe, launch.project), "own": {}},
        "state": "queued",
        "standalone": recipe.store.standalone,
        "resumes": 0,
        "endpoints": {},
        "spending": {},
        "created_at": Now(),
        "touched_at": Now(),
    }


def _early_stopping(recipe: Recipe) -> dict[str, int] | None:
    shuffle = recipe.setup.shuffle
    return {"seed": shuffle.seed, "planned": recipe.order.total} if shuffle and recipe.watched else None


def _baseline(recipe: Recipe, launch: Launch, series: str) -> dict[str, Any] | None:
    """It is fixed at the start, so that a later approval cannot change this run's decision."""
    against = baselines.wanted(recipe.plan, launch.regression_against)
    if against != baselines.LAST_DONE:
        return {"target": against} if against else None
    with recipe.store.read() as db:
        pasts = baselines.choose(db, recipe, series, launch.own_targets, summaries.within)
    return {"pasts": pasts, "obstacle": "a sample cannot be held to a full run's interval" if launch.sample else None}


def _attach(db: Connection, store: Store, run_id: int, launch: Launch) -> None:
    if launch.once:
        db.execute(update(request_keys).filter_by(key=launch.once.key).values(run_id=run_id))
    if launch.labels:
        db.execute(insert(run_labels), [{"run_id": run_id, "name": k, "value": v} for k, v in launch.labels.items()])
    if launch.callback:
        vault = Vault.for_sharing(store, operator=launch.actor.proof == "operator")
        webhooks.add_callback(db, vault, launch.callback, launch.project, run_id)
    detail = {"trigger": launch.trigger, "on_behalf_of": launch.on_behalf_of}
    audit.note(db, launch.actor, "run.started", detail, launch.project, run_id)


def _lanes(run_id: int, recipe: Recipe, dimensions: list[Dimension]) -> Sequence[dict[str, Any]]:
    plan, total = recipe.plan, recipe.order.total

    def width(target: Contestant) -> int:
        stored = recipe.setup.replay or isinstance(target.spec, Recorded)
        called = plan.pipeline.judges.values() if stored else [target.spec]
        jailed = MAX_ROWS if stored and plan.has_generated_checks else 0
        return max([jailed, *(each.limits.concurrency or each.most_at_once for each in called)])

    row_bytes = max((each.bytes // each.rows for each in recipe.setup.datasets.values()), default=0)
    shared = {"run_id": run_id, "total": total, "done": 0, "issued": 0, "tally": Tally.empty(len(dimensions))}
    shared["meter"] = Meter(panels={}, spreads={} if plan.is_clustered else None)
    shared["chunk_size"] = window.chunk_size(total, len(plan.targets), row_bytes)
    if recipe.watched and recipe.setup.shapes:
        shared |= watching.at_the_start(recipe.watched, Watch.begin(dimensions, recipe.setup.shapes))
    return [
        shared | {"position": index, "target": each.name, "endpoint": target_label(each.base), "width": width(each)}
        for index, each in enumerate(plan.targets)
    ]


def take_up(store: Store, run_id: int) -> None:
    """Send a run's queued chunks to this process's own queue."""
    store.adopt(run_id)
    with store.write() as work:
        work.wakes += map(Wake, work.db.scalars(select(chunks.c.id).filter_by(state="queued", run_id=run_id)))


def stop(store: Store, run_id: int, state: str, reason: str | None = None, actor: Actor = SYSTEM) -> None:
    """Make the run `paused`, `cancelled` or `error`. Workers notice at their next flush."""
    with store.write() as work:
        run = window.lock(work.db, run_id)
        if run.state == "complete":
            raise Conflict(f"Run {run_id} is already complete.")
        if run.state in ACTIVE or (state == "cancelled" and run.state != state):
            window.set_state(work.db, run, state, reason, actor)


def resume(store: Store, run_id: int, max_cost: float | None = None, actor: Actor = SYSTEM) -> None:
    """Go on with what is missing, and try again what ended in ERROR. `max_cost` replaces the run's cap."""
    _check_resumable(store, run_id, max_cost)
    if not max_cost and _is_being_run(store, run_id):
        return
    with store.write() as work:
        db = work.db
        run = window.lock(db, run_id)
        summaries.refuse_if_erased(summaries.within(db, run_id))
        in_run = chunks.c.run_id == run_id
        report = db.execute(select(reports).filter_by(run_id=run_id)).first()
        if report and report.state == "done":
            raise Conflict(f"Report {run_id} is done, so its run cannot change. Start a new run, or rescore this one.")
        if run.state in ACTIVE and not (run.standalone or store.standalone or max_cost):
            return  # the workers have it
        if run.state == "complete" and not db.scalar(select(exists().where(chunks.c.state == "flawed", in_run))):
            return
        if report and report.override_count:
            raise Conflict(
                f"Report {run_id} has overrides, and a retry would change what they rest on. Clear them first."
            )
        calibrations.drop_sample(db, run_id)
        watching.doubt(
            db, run_id, lanes.c.position.in_(select(chunks.c.lane).where(chunks.c.state == "flawed", in_run))
        )
        if run.standalone or store.standalone:
            # Its process seems dead. If it is only stalled, the fence keeps its late writes out.
            leases.expire(db, run_id, chunks.c.state == "leased")
        reopened = {"state": "waiting", "remaining": chunks.c.stop - chunks.c.start}
        db.execute(update(chunks).where(chunks.c.state.in_(["queued", "blocked", "flawed"]), in_run).values(reopened))
        if cap := spending.cap_for(db, run.project, max_cost or run.max_cost):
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
        db.execute(update(reports).filter_by(run_id=run_id).values(state="pending"))
        events.happened(db, run_id, actor, "run.resumed", {"max_cost": max_cost})
        window.advance(work, run, urgent=True)


def _check_resumable(store: Store, run_id: int, max_cost: float | None) -> None:
    """The operator's list, and the project's cap, may have changed since the run began."""
    query = select(runs.c.project, setups.c.setup).join(setups).where(runs.c.id == run_id)
    with store.read() as db:
        if (found := db.execute(query).first()) is None:
            raise summaries.no_such_run(run_id)
        cap = max_cost or projects.cap(db, found.project)
    if cap or found.setup.get("vetted") or not store.has_broker:
        recipe = recipes.load(store, run_id)
        recipe.refuse_to_run(cap)
        vetted = {label: recipe.plan.endpoints[label] for label in recipe.setup.vetted}
        permits.check_endpoints(store, found.project, vetted, "enforced")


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
