"""Holding a run to its cap on cost, over all workers. The caller holds the run's row."""

from typing import NamedTuple

from msgspec import convert
from sqlalchemy import Connection, select, update

from jurat.cost.budget import CRUMB
from jurat.cost.meter import Meter
from jurat_models import window
from jurat_models.dialects import Now
from jurat_models.leases import LEASE
from jurat_models.tables import ACTIVE, lanes, runs


class Purse(NamedTuple):
    """One worker's spending on a run since it was last resumed."""

    name: str
    spent: float
    committed: float  # that, and what its calls in flight should cost
    wants_more: bool


def allot(db: Connection, run: window.LockedRun, purse: Purse, workers: int) -> float:
    """The most that the worker may have spent by its next flush. Nothing is promised to two workers."""
    assert run.max_cost is not None
    stored, now = db.execute(select(runs.c.spending, Now()).where(runs.c.id == run.id)).one()
    purses = {name: each for name, each in stored.items() if name != purse.name}
    if purse.spent + sum(spent for spent, _, _ in purses.values()) >= run.max_cost - CRUMB:
        if run.state in ACTIVE:
            reason = f"It reached its cap of ${run.max_cost:g}. Resume it with a higher `--max-cost`."
            window.set_state(db, run, "paused", reason)
        return 0
    taken = sum(promised if now - at < LEASE else spent for spent, promised, at in purses.values())
    free = max(0, run.max_cost - taken - purse.committed) if purse.wants_more else 0
    # The last crumbs go whole, or halving them would never end.
    allowance = purse.committed + (free / workers if free > run.max_cost / 100 else free)
    purses[purse.name] = (purse.spent, allowance, now)
    db.execute(update(runs).where(runs.c.id == run.id).values(spending=purses))
    return allowance


def meters(db: Connection, run_id: int) -> list[Meter]:
    return convert(db.scalars(select(lanes.c.meter).where(lanes.c.run_id == run_id)).all(), list[Meter], str_keys=True)


def opening(spent: float) -> dict[str, tuple[float, float, float]]:
    return {"earlier": (spent, spent, 0)}
