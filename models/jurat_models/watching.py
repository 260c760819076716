"""Early stopping in the ledger: how far a target may go, and where it ends.

Only a finished prefix of the order is looked at, since the answers that come first are not a random sample.
The caller holds the run's row.
"""

from collections.abc import Collection
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from msgspec import convert
from sqlalchemy import Connection, func, select, update

from jurat.scorecard import Dimension
from jurat.stopping import Watch
from jurat_models.tables import chunks, lanes, runs, trials

if TYPE_CHECKING:
    from jurat.spec.shuffling import Shuffled

_CLUSTERS_AT_ONCE = 5000


def at_the_start(order: "Shuffled", watch: Watch) -> dict[str, Any]:
    return {"watch": watch, "reach": _reach(order, watch)}


def _reach(order: "Shuffled", watch: Watch) -> int:
    return int(order.unit_starts[min(watch.reach, len(order.unit_starts) - 1)])


def follow(db: Connection, run_id: int, order: "Shuffled", which: Collection[int], *, may_go_on: bool = True) -> None:
    """Take in what these targets have finished. One that is decided ends with the cluster that it has begun."""
    dimensions, starts = _dimensions(db, run_id), order.unit_starts
    query = select(lanes.c.position, lanes.c.issued, lanes.c.watch).filter_by(run_id=run_id)
    for lane in db.execute(query.where(lanes.c.position.in_(which))).all():
        watch, ours = convert(lane.watch, Watch), {"run_id": run_id, "lane": lane.position}
        unfinished = db.scalar(select(func.min(chunks.c.start)).filter_by(**ours).where(chunks.c.state != "flawed"))
        finished = int(starts.searchsorted(lane.issued if unfinished is None else unfinished, "right")) - 1
        if watch.stale and finished < watch.seen:
            continue
        watch = Watch.begin(dimensions, watch.shapes) if watch.stale else watch
        while watch.seen < finished:
            bounds = starts[watch.seen : min(finished, watch.seen + _CLUSTERS_AT_ONCE) + 1].tolist()
            wanted = select(trials.c.marks).filter_by(**ours).where(trials.c.number.between(bounds[0], bounds[-1] - 1))
            marks = db.scalars(wanted.order_by(trials.c.number)).all()
            for start, stop in pairwise(bounds):
                watch.add(marks[start - bounds[0] : stop - bounds[0]], dimensions)
        change: dict[str, Any] = {"watch": watch}
        if may_go_on:
            begun = int(starts[starts.searchsorted(lane.issued)])
            # A verdict that the trials still out would undo does not stand, and the target goes on.
            change["total"] = begun if watch.is_decided(dimensions) else order.total
            change["reach"] = _reach(order, watch)
        db.execute(update(lanes).filter_by(run_id=run_id, position=lane.position).values(change))


def doubt(db: Connection, run_id: int, *conditions: Any) -> None:
    """Results that were taken in are to change. What they showed stands until all can be taken in again."""
    query = select(lanes.c.position, lanes.c.watch).where(lanes.c.run_id == run_id, lanes.c.reach.is_not(None))
    for position, watch in db.execute(query.where(*conditions)).all():
        db.execute(update(lanes).filter_by(run_id=run_id, position=position).values(watch=watch | {"stale": True}))


def _dimensions(db: Connection, run_id: int) -> list[Dimension]:
    return convert(db.scalar(select(runs.c.dimensions).filter_by(id=run_id)), list[Dimension])
