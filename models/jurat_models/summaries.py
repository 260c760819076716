"""A run as users see it, read from its tallies."""

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import convert
from sqlalchemy import ColumnElement, Connection, Row, bindparam, select

from jurat.analysis.calibration import standing
from jurat.calls.health import Condition
from jurat.cost.meter import Meter, total_usd
from jurat.errors import Conflict, NotFound
from jurat.generated.sandbox import LABEL, described
from jurat.scorecard import Dimension, Tally, coverage, scorecard, worst_decision
from jurat.stopping import Watch
from jurat_models import baselines, paging, roster
from jurat_models.actors import Actor
from jurat_models.dialects import Now, iso
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, LEASE, UNCAPPED, lanes, reports, run_labels, runs

Summary = dict[str, Any]
Run = Row[*tuple[Any, ...]]

_REVIEW = ("assignee", "revision", "override_count", "machine")
_NO_CONCLUSION = dict.fromkeys(("verdict", "by", "at", "reason", "covers"))
_RUNS = select(
    runs,
    Now().label("now"),
    reports.c.state.label("report_state"),
    *(reports.c[name] for name in (*_REVIEW, "conclusion")),
).outerjoin(reports)
_RUN = _RUNS.where(runs.c.id == bindparam("run"))
_LANES = select(lanes).where(lanes.c.run_id == bindparam("run")).order_by(lanes.c.position)


def no_such_run(run_id: int) -> NotFound:
    return NotFound(f"There is no run {run_id}. `jurat runs` lists them.")


def are_whole(store: Store, *run_ids: int) -> bool:
    """Whether none of them was pruned or erased."""
    with store.read() as db:
        return set(db.scalars(select(runs.c.id).where(runs.c.id.in_(run_ids), runs.c.erased.is_(None)))) == set(run_ids)


def refuse_if_erased(summary: Summary) -> None:
    if summary["erased"]:
        raise Conflict(f"The text of run {summary['id']} was erased, and only its figures remain. Start a new run.")


def summary(store: Store, run_id: int) -> Summary:
    with store.read() as db:
        return as_seen(store, db, run_id)


def as_seen(store: Store, db: Connection, run_id: int) -> Summary:
    return _as_seen(store, *_read(db, run_id, means=True))


def within(db: Connection, run_id: int, *, means: bool = False) -> Summary:
    """The summary as the caller's transaction sees it. Means are left out, since they need SciPy."""
    return _read(db, run_id, means=means)[1]


def _read(db: Connection, run_id: int, *, means: bool) -> tuple[Run, Summary]:
    if (run := db.execute(_RUN, {"run": run_id}).first()) is None:
        raise no_such_run(run_id)
    return run, _summary(db, run, means=means)


def newest(
    store: Store, actor: Actor, page: paging.Page, labels: Sequence[tuple[str, str]], *conditions: ColumnElement[bool]
) -> Sequence[Summary]:
    labelled = (runs.c.id.in_(select(run_labels.c.run_id).filter_by(name=k, value=v)) for k, v in labels)
    query = _RUNS.where(actor.scope(runs.c.project), *labelled, *conditions)
    with store.read() as db:
        found = paging.newest(db, query, runs.c.id, page)
        return [_as_seen(store, run, _summary(db, run, means=True)) for run in found]


def _as_seen(store: Store, run: Run, found: Summary) -> Summary:
    if run.state in ACTIVE and run.standalone and run.id not in store.own_runs and run.now - run.touched_at > LEASE:
        found |= {"state": "paused", "reason": "The process that ran it is gone.", "waiting": None}
    if found["state"] in ACTIVE:
        for each in (found, *found["targets"].values()):
            each["decision"] = None
    return found


def _summary(db: Connection, run: Run, *, means: bool) -> Summary:
    all_lanes = db.execute(_LANES, {"run": run.id}).all()
    dimensions = convert(run.dimensions, list[Dimension])
    endpoints = convert(run.endpoints, dict[str, Condition])
    complete = run.state == "complete"
    meters = convert([lane.meter for lane in all_lanes], list[Meter], str_keys=True)
    targets: dict[str, dict[str, Any]] = {
        lane.target: _card(run, dimensions, lane, meter, means=means)
        for lane, meter in zip(all_lanes, meters, strict=True)
    }
    if complete and run.baseline:
        baselines.apply(run.baseline, targets)
    return {
        "id": run.id,
        "project": run.project,
        "pipeline_name": run.pipeline_name,
        "pipeline_version": run.version_id,
        "state": run.state,
        "decision": worst_decision(card["decision"] for card in targets.values()),
        "reason": run.reason,
        "progress": {"done": sum(lane.done for lane in all_lanes), "total": sum(lane.total for lane in all_lanes)},
        "waiting": _waiting(db, run, endpoints) if run.state in ACTIVE else None,
        "halted": halts(endpoints),
        "sandbox": None if (layers := endpoints.get(LABEL, Condition()).layers) is None else described(layers),
        # A finished run has one report, which shares its number.
        "report_id": run.id if complete else None,
        "review": _review(run) if run.report_state else None,
        "coverage": coverage(dimensions),
        "cost_usd": total_usd([spend for meter in meters for spend in (meter.target, meter.judges)]),
        "max_cost": None if run.max_cost == UNCAPPED else run.max_cost,
        "spec_hash": run.spec_hash,
        "erased": run.erased,
        "early_stopping": None,
        "pairwise": None,
        **run.origin,
        "created_at": iso(run.created_at),
        "finished_at": run.finished_at and iso(run.finished_at),
        "targets": targets,
    }


def _card(run: Run, dimensions: list[Dimension], lane: Run, meter: Meter, *, means: bool) -> dict[str, Any]:
    planned = (run.origin.get("early_stopping") or {}).get("planned")
    stopped = planned and lane.total < planned
    card = scorecard(
        dimensions,
        convert(lane.tally, Tally),
        meter.scores if means else {},
        complete=run.state == "complete",
        purpose=run.origin["purpose"],
        spreads=meter.spreads,
        settled=convert(lane.watch, Watch).settled(dimensions) if stopped else None,
    )
    card |= meter.summary() | {"comparison": None, "stopped_early": None}
    card["calibration"] = [] if run.origin.get("pairwise") else standing(card, lane.target, run.calibration or {})
    if stopped:
        saved, calls = planned - lane.total, meter.target.calls + meter.judges.calls
        card["stopped_early"] = {
            "trials": lane.total,
            "trials_saved": saved,
            "calls_saved": calls * saved // lane.total,
        }
    return card


def _review(run: Run) -> dict[str, Any]:
    return {"state": run.report_state, **(run.conclusion or _NO_CONCLUSION)} | {k: run._mapping[k] for k in _REVIEW}


def halts(endpoints: Mapping[str, Condition]) -> list[str]:
    """Why endpoints are halted, with one line for all those that share a cause."""
    by_cause: dict[str, list[str]] = {}
    for label, condition in sorted(endpoints.items()):
        if condition.halted:
            by_cause.setdefault(condition.halted, []).append(label)
    return [f"{', '.join(labels)}: {cause}." for cause, labels in by_cause.items()]


def _waiting(db: Connection, run: Run, endpoints: dict[str, Condition]) -> str | None:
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
