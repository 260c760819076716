"""The whole system's figures. Each process adds what it has counted, so one scrape of any server has them all."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, select, update

from jurat.counts import BETWEEN, as_label
from jurat_models import roster, summaries
from jurat_models.dialects import Now
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, RUN_STATES, counters, curbs, deliveries, lanes, reports, runs, webhooks

# Names are users' text, so the series that they make are bounded here.
MOST_MODELS, MOST_PROJECTS, MOST_DIMENSIONS = 100, 50, 20
OTHER = "other"
BY_MODEL = ("calls", "call_seconds", "retries", "tokens", "cost_usd")


def add(store: Store, counted: Mapping[str, float]) -> None:
    with store.write() as work:
        totals = work.db.execute(select(counters.c.totals).with_for_update()).scalar_one()
        models = {tuple(parts[1:3]) for key in totals if (parts := key.split(BETWEEN))[0] in BY_MODEL}
        for key, amount in counted.items():
            name, *labels = key.split(BETWEEN)
            if name in BY_MODEL and tuple(labels[:2]) not in models:
                labels[:2] = labels[:2] if len(models) < MOST_MODELS else [OTHER, OTHER]
                models.add(tuple(labels[:2]))
            kept = BETWEEN.join([name, *labels])
            totals[kept] = totals.get(kept, 0) + amount
        work.db.execute(update(counters).values(totals=totals))


class Waiting(NamedTuple):
    number: int
    oldest: float  # seconds


class Figures(NamedTuple):
    totals: dict[str, float]
    runs: dict[str, int]
    trials: Waiting
    webhooks: Waiting
    reports: Waiting
    workers: list[dict[str, Any]]
    halts: int
    pass_rates: dict[tuple[str, str], float]


def read(store: Store) -> Figures:
    with store.read() as db:

        def waiting(count: Any, since: Any, source: Any, *conditions: Any) -> Waiting:
            found = db.execute(select(count, Now() - func.min(since)).select_from(source).where(*conditions)).one()
            return Waiting(int(found[0] or 0), max(0, found[1] or 0))

        by_state = dict(db.execute(select(runs.c.state, func.count()).group_by(runs.c.state)).all())
        undelivered = deliveries.c.state == "pending", ~webhooks.c.disabled
        return Figures(
            db.execute(select(counters.c.totals)).scalar_one(),
            {state: by_state.get(state, 0) for state in RUN_STATES},
            waiting(
                func.sum(lanes.c.total - lanes.c.done), runs.c.touched_at, lanes.join(runs), runs.c.state.in_(ACTIVE)
            ),
            waiting(func.count(), deliveries.c.created_at, deliveries.join(webhooks), *undelivered),
            waiting(func.count(), runs.c.finished_at, reports.join(runs), reports.c.state == "ready_for_review"),
            roster.loads(db),
            sum(bool(each.get("halted")) for each in db.scalars(select(curbs.c.terms))),
            _pass_rates(db),
        )


def _pass_rates(db: Connection) -> dict[tuple[str, str], float]:
    """Of each project's latest full run, and of its lowest target."""
    latest = select(func.max(runs.c.id).label("id")).where(runs.c.state == "complete", runs.c.series.is_not(None))
    found: dict[tuple[str, str], float] = {}
    for run_id in db.scalars(
        latest.group_by(runs.c.project).order_by(func.max(runs.c.id).desc()).limit(MOST_PROJECTS)
    ).all():
        run = summaries.within(db, run_id)
        for card in run["targets"].values():
            for each in (each for each in card["dimensions"][:MOST_DIMENSIONS] if each["score"] is not None):
                key = as_label(run["project"]), as_label(each["name"])
                found[key] = min(found.get(key, 1), each["score"])
    return found
