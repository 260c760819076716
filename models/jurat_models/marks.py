"""Reading a run's strips as arrays."""

from typing import Any

import numpy as np
from msgspec import convert
from numpy.typing import NDArray
from sqlalchemy import Row, select

from jurat.errors import NotFound, suggest
from jurat.scorecard import Dimension
from jurat_models.store import Store
from jurat_models.strips import BLANK, HEAD, per_block
from jurat_models.summaries import no_such_run
from jurat_models.tables import lanes, runs, strips


class Strips:
    def __init__(self, store: Store, run_id: int) -> None:
        self._store, self._run_id = store, run_id
        query = select(lanes.c.target, lanes.c.position, lanes.c.total, lanes.c.issued).filter_by(run_id=run_id)
        with store.read() as db:
            if (run := db.execute(select(runs.c.dimensions, runs.c.origin).filter_by(id=run_id)).first()) is None:
                raise no_such_run(run_id)
            self._lanes = {lane.target: lane for lane in db.execute(query)}
        self.dimensions = convert(run.dimensions, list[Dimension])
        self._planned = (run.origin.get("early_stopping") or {}).get("planned") or next(
            iter(self._lanes.values())
        ).total

    def lane(self, target: str) -> Row[*tuple[Any, ...]]:
        if target not in self._lanes:
            raise NotFound(f'Run {self._run_id} has no target "{target}". {suggest(target, self._lanes)}')
        return self._lanes[target]

    def records(self, target: str) -> NDArray[np.uint8]:
        """One for each trial that was planned."""
        width, size = HEAD + len(self.dimensions), per_block(len(self.dimensions))
        found = np.full(self._planned * width, ord(BLANK), np.uint8)
        query = select(strips.c.block, strips.c.records).filter_by(run_id=self._run_id, lane=self.lane(target).position)
        with self._store.read() as db:
            for block, records in db.execute(query):
                start = block * size * width
                found[start : start + len(records)] = np.frombuffer(records.encode(), np.uint8)
        return found.reshape(-1, width)
