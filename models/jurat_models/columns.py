"""Reading a run's marks and scores as arrays. No trial's body is touched."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import msgspec
import numpy as np
from sqlalchemy import Text, cast, func, select

from jurat.analysis.outcomes import ABSENT, UNRUN, Layout, Measure, Side, mean_of
from jurat.inference.paired import Array
from jurat.spec.cases import Case
from jurat.spec.order import Order
from jurat.spec.shuffling import Shuffled
from jurat_models import recipes, summaries
from jurat_models.marks import Strips
from jurat_models.store import Store
from jurat_models.strips import BLANK, HEAD
from jurat_models.tables import trials

_PAGE_SCORES = 40_000
_SCORES = msgspec.json.Decoder(list[tuple[int, dict[str, float]]])


class Results:
    """One run's, for analysis."""

    def __init__(self, store: Store, run_id: int) -> None:
        self.summary, self.recipe = summaries.summary(store, run_id), recipes.load(store, run_id)
        self._store, self._run_id = store, run_id
        self._strips = Strips(store, run_id)
        self._dimensions = self._strips.dimensions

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

    def side(self, target: str) -> Side:
        marks, card = self.marks(target), self.summary["targets"][target]
        places = {each["name"]: self.place_of(each["name"]) for each in card["dimensions"] if not each["skipped"]}
        scaled = {
            each["name"]: mean_of(
                place, scale, negated=any(s.negate for s in self.recipe.plan.steps_named(each["name"]))
            )
            for each in card["dimensions"]
            if (place := places.get(each["name"])) is not None and (scale := self._dimensions[place].scale)
        }
        scores = self._scores(target, list(scaled)) if any(d["mean"] is not None for d in card["dimensions"]) else None
        rates, stopped = {name: Measure(place) for name, place in places.items()}, bool(card["stopped_early"])
        unknown = np.broadcast_to(np.nan, len(marks))
        return Side(target, self.layout, marks, scores or dict.fromkeys(scaled, unknown), rates, scaled, stopped)

    def marks(self, target: str) -> Array:
        """By trial and dimension. A trial that is planned and has not run is unscored on all."""
        records = self._strips.records(target)
        found, planned = records[:, HEAD : HEAD + self.recipe.plan.dimension_count], self._strips.lane(target).total
        found[np.isin(records[:, 0], (ord(BLANK), UNRUN))] = UNRUN
        found[planned:] = ABSENT
        return found

    def _scores(self, target: str, names: list[str]) -> dict[str, Array]:
        found = {name: np.full(self.recipe.order.total, np.nan) for name in names}
        for page in self._pages(target, max(1, _PAGE_SCORES // len(names))) if names else ():
            rows = _SCORES.decode(f"[{page}]")
            numbers = np.array([number for number, _ in rows])
            for name, values in found.items():
                values[numbers] = [scores.get(name, np.nan) for _, scores in rows]
        return found

    def _pages(self, target: str, step: int) -> Iterator[str]:
        """As one value each: a driver is slow to give a million rows."""
        lane, record = self._strips.lane(target), "[" + cast(trials.c.number, Text) + "," + trials.c.scores + "]"
        query = select(func.aggregate_strings(record, ",")).where(trials.c.run_id == self._run_id)
        query = query.where(trials.c.lane == lane.position, trials.c.status != "PENDING")
        for start in range(0, lane.issued, step):
            with self._store.read() as db:
                page = db.scalar(query.where(trials.c.number.between(start, start + step - 1)))
            yield from [page] if page else ()


def _repeats(order: Order, recipe: recipes.Recipe) -> Array:
    if isinstance(order, Shuffled):
        return order.repeats
    return np.repeat([suite.spec.repeats for suite in recipe.plan.suites], list(map(len, order.picked)))
