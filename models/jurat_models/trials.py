"""Reading a run's stored trials."""

from collections.abc import Iterator

import msgspec
from sqlalchemy import select

from jurat.errors import NotFound, suggest
from jurat.results import Trial
from jurat_models.paging import scan
from jurat_models.store import Store
from jurat_models.tables import NOT_PASSED, lanes, trials
from jurat_models.window import no_such_run

Position = tuple[int, int]  # the target's place in the run, and the trial's number
decode = msgspec.json.Decoder(Trial).decode


def read(
    store: Store, run_id: int, target: str | None = None, status: str | None = None, after: Position = (0, -1)
) -> Iterator[tuple[Position, Trial]]:
    """Trials in the order of the pipeline's targets and cases, in flat memory."""
    with store.read() as db:
        places = dict(db.execute(select(lanes.c.target, lanes.c.position).where(lanes.c.run_id == run_id)).all())
    if not places:
        raise no_such_run(run_id)
    if target is not None and target not in places:
        raise NotFound(f'Run {run_id} has no target "{target}". {suggest(target, places)}')
    query = select(trials.c.number, trials.c.body).where(trials.c.run_id == run_id)
    if status:
        query = query.where(trials.c.status == status)
        # Spelt out, since a partial index is used only by a query that repeats its condition.
        query = query if status == "PASS" else query.where(NOT_PASSED)
    for lane in sorted(places.values()) if target is None else [places[target]]:
        if lane >= after[0]:
            rows = scan(
                store, query.where(trials.c.lane == lane), trials.c.number, after[1] if lane == after[0] else -1
            )
            yield from (((lane, number), decode(body)) for number, body in rows)
