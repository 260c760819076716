"""Reading a run's marks and scores as arrays. No trial's body is touched."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
from msgspec import convert
from sqlalchemy import ColumnElement, Text, cast, func, select

from jurat.analysis.outcomes import ABSENT, UNRUN, Layout, Measure, Side, mean_of
from jurat.errors import NotFound, suggest
from jurat.inference.paired import Array
from jurat.scorecard import Dimension
from jurat.spec.cases import Case
from jurat.spec.order import Order
from jurat.spec.shuffling import Shuffled
from jurat_models import recipes, summaries
from jurat_models.store import Store
from jurat_models.tables import lanes, runs, trials

_PAGE_BYTES = 2**22
_DIGITS = 12
_SCORES = msgspec.json.Decoder(list[tuple[int, dict[str, float]]])


class Results:
    """One run's, for analysis."""

    def __init__(self, store: Store, run_id: int) -> None:
        self.summary, self.recipe = summaries.summary(store, run_id), recipes.load(store, run_id)
        self._store, self._run_id = store, run_id
        with store.read() as db:
            self._dimensions = convert(db.scalar(select(runs.c.dimensions).filter_by(id=run_id)), list[Dimension])
            query = select(lanes.c.target, lanes.c.position, lanes.c.total, lanes.c.issued).filter_by(run_id=run_id)
            self._lanes = {lane.target: lane for lane in db.execute(query)}

    def place_of(self, name: str) -> int:
        return next(place for place, each in enumerate(self._dimensions) if each.name == name)

    def cases(self) -> Iterator[Case]:
        """In the order in which they ran."""
        return self.recipe.order.in_turn(range(self.recipe.order.cases), self.recipe.fetch)

    def name_of(self, case: Case) -> str:
        return (f"{case.suite.id}/" if len(self.recipe.plan.suites) > 1 else "") + (case.group or case.id)

    @cached_property
    def layout(self) -> Layout:
        recipe, order = self.recipe, self.recipe.order
        if recipe.plan.rows_are_related or not recipe.setup.knows_clusters:
            return Layout.of((self.name_of(case), case.unit, case.suite.repeats) for case in self.cases())

        def names(turns: Sequence[int]) -> list[str]:
            return list(map(self.name_of, order.in_turn(turns, recipe.fetch)))

        return Layout(np.repeat(np.arange(order.cases), _repeats(order, recipe)), None, names)

    def side(self, target: str, *, means: bool = True) -> Side:
        marks, card = self.marks(target), self.summary["targets"][target]
        places = {each["name"]: self.place_of(each["name"]) for each in card["dimensions"] if not each["skipped"]}
        scaled = {
            each["name"]: mean_of(
                place, scale, negated=any(s.negate for s in self.recipe.plan.steps_named(each["name"]))
            )
            for each in card["dimensions"]
            if means and (place := places.get(each["name"])) is not None and (scale := self._dimensions[place].scale)
        }
        scores = self._scores(target, list(scaled)) if any(d["mean"] is not None for d in card["dimensions"]) else None
        rates, stopped = {name: Measure(place) for name, place in places.items()}, bool(card["stopped_early"])
        unknown = np.broadcast_to(np.nan, len(marks))
        return Side(target, self.layout, marks, scores or dict.fromkeys(scaled, unknown), rates, scaled, stopped)

    def marks(self, target: str) -> Array:
        """By trial and dimension. A trial that is planned and has not run is unscored on all."""
        if (lane := self._lanes.get(target)) is None:
            raise NotFound(f'Run {self._run_id} has no target "{target}". {suggest(target, self._lanes)}')
        kept = self.recipe.plan.dimension_count
        found = np.full((self.recipe.order.total, kept), ABSENT, np.uint8)
        found[: lane.total] = UNRUN
        # Records of one width, so that the page is an array as it comes.
        record = cast(trials.c.number + 10**_DIGITS, Text) + func.substr(trials.c.marks, 2, kept, type_=Text)
        for page in self._pages(target, record, "", _DIGITS + kept):
            table = np.frombuffer(page.encode(), np.uint8).reshape(-1, _DIGITS + 1 + kept)
            numbers = (table[:, 1 : _DIGITS + 1] - ord("0")) @ 10 ** np.arange(_DIGITS - 1, -1, -1)
            found[numbers] = table[:, _DIGITS + 1 :]
        return found

    def _scores(self, target: str, names: list[str]) -> dict[str, Array]:
        found = {name: np.full(self.recipe.order.total, np.nan) for name in names}
        record = "[" + cast(trials.c.number, Text) + "," + trials.c.scores + "]"
        for page in self._pages(target, record, ",", 100 * len(names)) if names else ():
            rows = _SCORES.decode(f"[{page}]")
            numbers = np.array([number for number, _ in rows])
            for name, values in found.items():
                values[numbers] = [scores.get(name, np.nan) for _, scores in rows]
        return found

    def _pages(self, target: str, record: ColumnElement[Any], between: str, size: int) -> Iterator[str]:
        """As one value each: a driver is slow to give a million rows."""
        lane, step = self._lanes[target], max(1, _PAGE_BYTES // size)
        query = select(func.aggregate_strings(record, between)).where(
            trials.c.run_id == self._run_id, trials.c.status != "PENDING"
        )
        for start in range(0, lane.issued, step):
            with self._store.read() as db:
                page = db.scalar(
                    query.where(trials.c.lane == lane.position, trials.c.number.between(start, start + step - 1))
                )
            yield from [page] if page else ()


def _repeats(order: Order, recipe: recipes.Recipe) -> Array:
    if isinstance(order, Shuffled):
        return order.repeats
    return np.repeat([suite.spec.repeats for suite in recipe.plan.suites], list(map(len, order.picked)))
