"""Holding a run to its own cap on cost and its project's, over all workers. The caller holds the run's row."""

from math import inf
from typing import Any, NamedTuple

from msgspec import convert
from sqlalchemy import Connection, func, select, update

from jurat.cost.budget import CRUMB
from jurat.cost.meter import Meter, total_usd
from jurat.errors import Conflict
from jurat_models import projects, window
from jurat_models.dialects import Now
from jurat_models.tables import ACTIVE, LEASE, UNCAPPED, lanes, runs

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
    unspent, unpromised, project_cap = _left_by_other_runs(db, run)
    cap = min(run.max_cost, unpromised)
    stored, now = db.execute(select(runs.c.spending, Now()).where(runs.c.id == run.id)).one()
    purses = {name: each for name, each in stored.items() if name != purse.name}
    taken = _promised(purses, now)
    free = max(0, cap - taken - purse.kept) if purse.wants_more and run.state in ACTIVE else 0
    # The last crumbs go whole, or halving them would never end. Other runs may want a project's money too.
    sharers = workers * (2 if unpromised < run.max_cost else 1)
    allowance = purse.kept + (free / sharers if free > min(run.max_cost, project_cap) / 100 else free)
    purses[purse.name] = (purse.spent, allowance, now)
    db.execute(update(runs).where(runs.c.id == run.id).values(spending=purses))
    if run.state in ACTIVE and _total(purses) >= unspent - CRUMB:
        window.set_state(db, run, "paused", _project_is_spent(run.project, project_cap))
    elif run.state in ACTIVE and _total(purses) >= run.max_cost - CRUMB:
        window.set_state(db, run, "paused", f"It reached its cap of ${run.max_cost:g}. {_GO_ON}")
    # Calls in flight may be reckoned at more than they will cost, and the difference is not its to spend.
    return min(allowance, cap - taken)


def _promised(purses: Any, now: float) -> float:
    return float(sum(promised if now - at < LEASE else spent for spent, promised, at in purses.values()))


def _left_by_other_runs(db: Connection, run: window.LockedRun) -> tuple[float, float, float]:
    """What of the project's cap they have not spent, what they have not been promised either, and the cap."""
    if projects.cap(db, run.project) is None or (cap := projects.lock(db, run.project).max_cost) is None:
        return inf, inf, inf
    others = runs.c.id != run.id
    own = select(func.sum(lanes.c.spent)).where(lanes.c.run_id == runs.c.id).scalar_subquery()
    lately = runs.c.state.in_(ACTIVE) | (runs.c.touched_at > Now() - LEASE)
    query = select(runs.c.spending, own, Now()).where(runs.c.project == run.project, others, lately)
    unrecorded = [(_total(each) - spent, _promised(each, now) - spent) for each, spent, now in db.execute(query)]
    left = projects.left(db, run.project, others) or 0
    return left - sum(max(0, each[0]) for each in unrecorded), left - sum(max(0, each[1]) for each in unrecorded), cap


def _project_is_spent(project: str, cap: float) -> str:
    return (
        f'The project "{project}" has reached its cap of ${cap:g}. An admin can raise it with `jurat projects --set`.'
    )


def cap_for(db: Connection, project: str, asked: float | None) -> float | None:
    """The cap to put a run under. Raises Conflict if its project has nothing left."""
    if (cap := projects.cap(db, project)) is None:
        return asked
    if (projects.left(db, project) or 0) <= CRUMB:
        raise Conflict(_project_is_spent(project, cap))
    return asked or UNCAPPED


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
