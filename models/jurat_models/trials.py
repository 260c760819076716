"""Reading a run's stored trials."""

from collections.abc import Iterator
from itertools import islice

import msgspec
from sqlalchemy import ColumnElement, Connection, select

from jurat.errors import NotFound, suggest
from jurat.jsonio import dumps
from jurat.results import Trial
from jurat_models.paging import scan
from jurat_models.store import Store
from jurat_models.summaries import no_such_run
from jurat_models.tables import lanes, trials

Position = tuple[int, int]  # the target's place in the run, and the trial's number
decode = msgspec.json.Decoder(Trial).decode


def read(
    store: Store, run_id: int, target: str | None = None, status: str | None = None, after: Position = (0, -1)
) -> Iterator[Trial]:
    """Trials in the order of the pipeline's targets and cases, in flat memory."""
    return _decoded(stored(store, run_id, target, after, *([trials.c.status == status] if status else [])))


def of_case(store: Store, run_id: int, case: str, target: str | None) -> Iterator[Trial]:
    likely = trials.c.body.contains(f'"case":{dumps(case).decode()},"trial":', autoescape=True)
    return (trial for trial in _decoded(stored(store, run_id, target, (0, -1), likely)) if trial.case == case)


def position(trial_id: str) -> Position:
    lane, number = trial_id.split("-")
    return int(lane), int(number)


def _decoded(found: Iterator[tuple[int, int, str]]) -> Iterator[Trial]:
    for lane, number, body in found:
        trial = decode(body)
        trial.id = f"{lane}-{number}"
        yield trial


def lines(store: Store, run_id: int) -> Iterator[bytes]:
    """The stored text, as it is signed."""
    found = stored(store, run_id)
    while bodies := [body for _, _, body in islice(found, 20)]:
        yield "\n".join([*bodies, ""]).encode()


def lanes_of(db: Connection, run_id: int) -> dict[str, int]:
    return dict(db.execute(select(lanes.c.target, lanes.c.position).where(lanes.c.run_id == run_id)).all())


def one(db: Connection, run_id: int, lane: int, number: int) -> Trial | None:
    body = db.scalar(select(trials.c.body).filter_by(run_id=run_id, lane=lane, number=number))
    return None if body is None else next(_decoded(iter([(lane, number, body)])))


def stored(
    store: Store, run_id: int, target: str | None = None, after: Position = (0, -1), *conditions: ColumnElement[bool]
) -> Iterator[tuple[int, int, str]]:
    """Each trial's place, and its JSON exactly as it is kept."""
    with store.read() as db:
        places = lanes_of(db, run_id)
    if not places:
        raise no_such_run(run_id)
    if target is not None and target not in places:
        raise NotFound(f'Run {run_id} has no target "{target}". {suggest(target, places)}')
    query = select(trials.c.number, trials.c.body).where(trials.c.run_id == run_id, *conditions)
    for lane in sorted(places.values()) if target is None else [places[target]]:
        if lane >= after[0]:
            start = after[1] if lane == after[0] else -1
            yield from (
                (lane, n, body) for n, body in scan(store, query.where(trials.c.lane == lane), trials.c.number, start)
            )
