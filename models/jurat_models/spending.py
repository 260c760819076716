"""Holding a run to its cap on cost, over all workers. The caller holds the run's row."""

from typing import Any, NamedTuple

from msgspec import convert
from sqlalchemy import Connection, select, update

from jurat.cost.budget import CRUMB
from jurat.cost.meter import Meter, total_usd
from jurat.errors import Conflict
from jurat_models import window
from jurat_models.dialects import Now
from jurat_models.leases import LEASE
from jurat_models.tables import ACTIVE, lanes, runs

_GO_ON = "Resume it with a higher `--max-cost`."


class Purse(NamedTuple):
    """One worker's spending on a run."""

    name: str
    spent: float
    kept: float  # that, its calls in flight, and what it may start during the flush
    wants_more: bool


def allot(db: Connection, run: window.LockedRun, purse: Purse, workers: int) -> float:
    """The most that the worker may have spent by its next flush. Nothing is promised to two workers."""
    assert run.max_cost is not None
    stored, now = db.execute(select(runs.c.spending, Now()).where(runs.c.id == run.id)).one()
    purses = {name: each for name, each in stored.items() if name != purse.name}
    taken = sum(promised if now - at < LEASE else spent for spent, promised, at in purses.values())
    free = max(0, run.max_cost - taken - purse.kept) if purse.wants_more and run.state in ACTIVE else 0
    # The last crumbs go whole, or halving them would never end.
    allowance = purse.kept + (free / workers if free > run.max_cost / 100 else free)
    purses[purse.name] = (purse.spent, allowance, now)
    db.execute(update(runs).where(runs.c.id == run.id).values(spending=purses))
    if run.state in ACTIVE and _total(purses) >= run.max_cost - CRUMB:
        window.set_state(db, run, "paused", f"It reached its cap of ${run.max_cost:g}. {_GO_ON}")
    # Calls in flight may be reckoned at more than they will cost, and the difference is not its to spend.
    return min(allowance, run.max_cost - float(taken))


def set_cap(db: Connection, run: window.LockedRun, cap: float) -> None:
    """Put a run that is being resumed under a cap, or raise Conflict if it has no room there."""
    purses = db.scalar(select(runs.c.spending).where(runs.c.id == run.id))
    if not run.max_cost:
        stored = db.scalars(select(lanes.c.meter).where(lanes.c.run_id == run.id)).all()
        spent = total_usd(
            [s for each in convert(stored, list[Meter], str_keys=True) for s in (each.target, each.judges)]
        )
        if spent is None:
            raise Conflict(f"Run {run.id} has calls of unknown cost, so it cannot be capped. Resume it without a cap.")
        purses = {"earlier": (spent, spent, 0)}
    if _total(purses) >= cap - CRUMB:
        raise Conflict(f"Run {run.id} has spent ${_total(purses):g} of its cap of ${cap:g}. {_GO_ON}")
    db.execute(update(runs).where(runs.c.id == run.id).values(max_cost=cap, spending=purses))


def _total(purses: Any) -> float:
    return float(sum(spent for spent, _, _ in purses.values()))
