"""A run as cases by targets, and finding the trials in it that someone wants to see."""

import time
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic_core import from_json
from sqlalchemy import func, select

from jurat import jsonio
from jurat.analysis.outcomes import FAILED, PASSED
from jurat.errors import NotFound, suggest
from jurat.inference.paired import Array
from jurat.results import Trial
from jurat.scorecard import MARKS, NO_MARK
from jurat_models import recipes, strips, trials
from jurat_models.marks import Strips
from jurat_models.store import Store
from jurat_models.strips import BLANK, HEAD, TAG_BLOCK
from jurat_models.tables import tags
from jurat_models.tables import trials as stored

Show = Literal["failed", "errored", "split", "flipped", "changed", "overridden", "passed"]
Baselines = Mapping[str, tuple[int, str]]  # each target's: a run, and a target of that
_STATUSES = {ord(mark): status for status, mark in MARKS.items()}
_PREVIEW = 12_000  # characters of a stored trial
_SEARCH_SECONDS = 1.5


class Sieve(NamedTuple):
    targets: Sequence[str]
    show: Show | None = None
    dimension: str | None = None  # or a requirement
    tag: str | None = None
    text: str | None = None


class Found(NamedTuple):
    numbers: list[int]
    looked_to: int | None  # the last number that was looked at, unless that was the last of all


class Grid:
    def __init__(self, store: Store, run_id: int, sieve: Sieve, baselines: Baselines) -> None:
        self._store, self._run_id, self._sieve, self._baselines = store, run_id, sieve, baselines
        self._strips = Strips(store, run_id)
        names = [each.name for each in self._strips.dimensions]
        if sieve.dimension not in (None, *names):
            raise NotFound(f'Run {run_id} has no dimension "{sieve.dimension}". {suggest(str(sieve.dimension), names)}')
        self._column = 0 if sieve.dimension is None else HEAD + names.index(sieve.dimension)
        self.lanes = [self._strips.lane(name).position for name in sieve.targets]
        self._records = [self._strips.records(name) for name in sieve.targets]

    @cached_property
    def cells(self) -> Array:
        """By target and number: whether the trial is wanted, the text aside."""
        marks = np.stack([each[:, self._column] for each in self._records])
        wanted = (marks != ord(BLANK)) & (marks != ord(NO_MARK)) & self._shown(marks)
        return wanted & self._tagged(self._sieve.tag, marks.shape[1]) if self._sieve.tag else wanted  # type: ignore[no-any-return]

    def _shown(self, marks: Array) -> Any:
        match show := self._sieve.show:
            case "failed" | "passed":
                return marks == (FAILED if show == "failed" else PASSED)
            case "errored" if not self._column:  # a trial that failed one check may have an error on another
                return np.stack(
                    [(each[:, HEAD:] == ord("E")).any(1) & (each[:, 0] != ord("?")) for each in self._records]
                )
            case "errored":
                return marks == ord("E")
            case "split" | "overridden":
                flag = strips.SPLIT if show == "split" else strips.OVERRIDDEN
                return np.stack([each[:, 1] & flag > 0 for each in self._records])
            case "flipped":
                return (marks == PASSED).any(0) & (marks == FAILED).any(0)
            case "changed":
                before = np.stack([self._before(name, marks.shape[1]) for name in self._sieve.targets])
                return ((marks == PASSED) & (before == FAILED)) | ((marks == FAILED) & (before == PASSED))
        return True

    def _before(self, target: str, total: int) -> Array:
        """The baseline's marks, in this run's order."""
        found = np.full(total, ord(BLANK), np.uint8)
        if target in self._baselines:
            run_id, name = self._baselines[target]
            theirs = Strips(self._store, run_id)
            names = [None, None, *(each.name for each in theirs.dimensions)]
            if self._sieve.dimension in names:
                marks = theirs.records(name)[:, names.index(self._sieve.dimension)]
                ours, others = _alike(self._store, self._run_id, run_id)
                found[ours] = marks[others]
        return found

    def _tagged(self, tag: str, total: int) -> Array:
        found = np.zeros((total // TAG_BLOCK + 1, TAG_BLOCK // 8), np.uint8)
        query = select(tags.c.block, tags.c.members).filter_by(run_id=self._run_id, tag=strips.tag_key(tag))
        with self._store.read() as db:
            for block, members in db.execute(query):
                found[block] = np.frombuffer(strips.unpacked(members).to_bytes(TAG_BLOCK // 8, "little"), np.uint8)
        return np.unpackbits(found, bitorder="little")[:total] > 0

    @cached_property
    def numbers(self) -> Array:
        return np.flatnonzero(self.cells.any(0))

    def rows(self, after: int, count: int) -> Found:
        """The next rows that are wanted. A search for text gives what it has found when its time is up."""
        rest = self.numbers[self.numbers.searchsorted(after, "right") :]
        if not self._sieve.text:
            return Found(rest[:count].tolist(), int(rest[count - 1]) if len(rest) > count else None)
        found, size, deadline = list[int](), count, time.monotonic() + _SEARCH_SECONDS
        while len(rest) and len(found) < count and time.monotonic() < deadline:
            window, rest, size = rest[:size], rest[size:], min(2 * size, 4000)
            found += sorted(self._with_the_text(window))
        if len(found) > count:
            return Found(found[:count], found[count - 1])
        return Found(found, int(window[-1]) if len(rest) else None)

    def _with_the_text(self, window: Array) -> set[int]:
        text, found = str(self._sieve.text), set[int]()
        near = stored.c.number.between(int(window[0]), int(window[-1]))
        # Only ASCII is sure to be found in any letter case by every database.
        plain = max("".join(c if c.isascii() and c.isprintable() else "\0" for c in text).split("\0"), key=len)
        likely = stored.c.body.icontains(jsonio.dumps(plain).decode()[1:-1], autoescape=True)
        for name, wanted in zip(self._sieve.targets, self.cells, strict=True):
            for _, number, body in trials.stored(self._store, self._run_id, name, (0, -1), near, likely):
                if wanted[number] and number not in found and _mentions(trials.decode(body), text.casefold()):
                    found.add(number)
        return found

    def beside(self, lane: int, number: int) -> tuple[str | None, str | None]:
        """The ids of the wanted trials before and after one, row by row. With a text, there is only the one after."""
        width = len(self.lanes)
        here = number * width + (self.lanes.index(lane) if lane in self.lanes else 0)
        places = np.flatnonzero(self.cells.T)
        earlier, later = places[: places.searchsorted(here)], places[places.searchsorted(here, "right") :]
        if self._sieve.text and not (len(later) and later[0] // width == number):
            later = later[later // width == next(iter(self.rows(number, 1).numbers), -1)]
        ends = (earlier[:0] if self._sieve.text else earlier[-1:], later[:1])
        before, after = (f"{self.lanes[each[0] % width]}-{each[0] // width}" if len(each) else None for each in ends)
        return before, after

    def previews(self, numbers: Sequence[int]) -> dict[tuple[int, int], dict[str, Any]]:
        """By lane and number. Only the start of each trial is fetched, however long it is."""
        query = select(stored.c.number, func.substr(stored.c.body, 1, _PREVIEW)).where(stored.c.run_id == self._run_id)
        found = {}
        with self._store.read() as db:
            for lane, records, wanted in zip(self.lanes, self._records, self.cells, strict=True) if numbers else ():
                for number, start in db.execute(query.where(stored.c.lane == lane, stored.c.number.in_(numbers))):
                    found[lane, number] = from_json(start, allow_partial="trailing-strings")
                    found[lane, number] |= self._facts(records[number]) | {"wanted": bool(wanted[number])}
        return found

    def _facts(self, record: Array) -> dict[str, Any]:
        marks = zip(self._strips.dimensions, record[HEAD:].tolist(), strict=True)
        return {
            "status": _STATUSES.get(int(record[self._column]), "PENDING" if record[0] == ord(BLANK) else None),
            "missed": [(each.name, _STATUSES[mark]) for each, mark in marks if each.mode and chr(mark) in "FEA"],
            "split": bool(record[1] & strips.SPLIT),
            "overridden": bool(record[1] & strips.OVERRIDDEN),
        }

    def tags(self, most: int) -> Sequence[str]:
        query = select(tags.c.tag).filter_by(run_id=self._run_id).distinct().order_by(tags.c.tag).limit(most)
        with self._store.read() as db:
            return db.scalars(query).all()


def _mentions(trial: Trial, text: str) -> bool:
    answer = trial.answer
    said = [
        trial.case,
        trial.input,
        answer and [answer.text, answer.tool_calls],
        [each.detail for each in trial.checks],
    ]
    return any(text in each.casefold() for each in jsonio.scalars([each for each in said if each]))


@lru_cache(maxsize=8)
def _alike(store: Store, run_id: int, other_id: int) -> tuple[Any, Any]:
    """Where the trials that two runs share, by suite, case and repeat, stand in each."""
    ours, theirs = both = [recipes.load(store, each) for each in (run_id, other_id)]
    if _arrangement(ours) == _arrangement(theirs):
        return slice(None), slice(None)
    keys = [np.fromiter(_trial_keys(each), np.int64, each.order.total) for each in both]
    return tuple(np.intersect1d(keys[0], keys[1], return_indices=True)[1:])  # type: ignore[return-value]


def _arrangement(recipe: recipes.Recipe) -> object:
    suites, setup = [each.spec for each in recipe.plan.suites], recipe.setup
    rows = [(s.id, [case.id for case in s.cases], setup.datasets.get(s.dataset or ""), s.repeats) for s in suites]
    return rows, setup.picked, setup.shuffle


def _trial_keys(recipe: recipes.Recipe) -> Iterator[int]:
    for case in recipe.order.in_turn(range(recipe.order.cases), recipe.fetch):
        yield from (hash((case.suite.id, case.id, repeat)) for repeat in range(case.suite.repeats))
