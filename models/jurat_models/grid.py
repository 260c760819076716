"""A run as cases by targets, and finding the trials in it that someone wants to see."""

import time
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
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
from jurat_models import strips, trials
from jurat_models.dialects import position_of
from jurat_models.marks import Strips
from jurat_models.pairing import counterparts
from jurat_models.store import Store
from jurat_models.strips import BLANK, HEAD, TAG_BLOCK
from jurat_models.tables import tags
from jurat_models.tables import trials as stored

Show = Literal["failed", "errored", "unscored", "split", "flipped", "changed", "overridden", "passed"]
Baselines = Mapping[str, tuple[int, str]]  # each target's: a run, and a target of that
_STATUSES = {ord(mark): status for status, mark in MARKS.items()}
_PREVIEW = 12_000  # characters of a stored trial
_ANSWER = '"answer":{'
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
        self._said_it: dict[int, int] = {}  # for each row with the text, which target has it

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
            case "unscored":
                return (marks == ord("E")) | (marks == ord("A"))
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
                places = counterparts(self._store, self._run_id, run_id)
                return marks if places is None else np.where(places < 0, found, marks[places])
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
        for column, (name, wanted) in enumerate(zip(self._sieve.targets, self.cells, strict=True)):
            for _, number, body in trials.stored(self._store, self._run_id, name, (0, -1), near, likely):
                if wanted[number] and number not in found and _mentions(trials.decode(body), text.casefold()):
                    found.add(number)
                    self._said_it[number] = column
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

    def columns(self, numbers: Sequence[int], usual: int) -> list[int]:
        """Which of the targets to show: enough that each row has what it was wanted for, and no fewer than usual."""
        chosen = {self._said_it[number] for number in numbers if number in self._said_it}
        for number in numbers:
            marks = np.array([each[number, self._column] for each in self._records])
            flipped = self._sieve.show == "flipped"
            for fitting in (marks == FAILED, marks == PASSED) if flipped else [self.cells[:, number]]:
                if not fitting[list(chosen)].any():
                    chosen.add(int(fitting.argmax()))
        rest = np.argsort(~self.cells[:, list(numbers)].any(1), kind="stable").tolist()
        return sorted([*chosen, *(each for each in rest if each not in chosen)][: max(usual, len(chosen))])

    def previews(self, numbers: Sequence[int], column: int) -> dict[int, dict[str, Any]]:
        """One target's, by number. Only the start of each trial and of its answer is fetched, however long they are."""
        body, found = stored.c.body, {}
        with self._store.read() as db:

            def starts(at: Any, wanted: Sequence[int]) -> Iterable[tuple[int, str]]:
                query = select(stored.c.number, func.substr(body, at, _PREVIEW)).where(stored.c.number.in_(wanted))
                return db.execute(query.filter_by(run_id=self._run_id, lane=self.lanes[column])).all() if wanted else ()

            cut_short = []
            for number, start in starts(1, numbers):
                found[number] = from_json(start, allow_partial="trailing-strings")
                found[number] |= self._facts(self._records[column][number]) | {"wanted": self.cells[column, number]}
                cut_short += [number] * (len(start) == _PREVIEW and _ANSWER not in start[: _PREVIEW // 2])
            for number, start in starts(position_of(db, body, _ANSWER), cut_short):
                if start.startswith(_ANSWER):
                    found[number]["answer"] = from_json("{" + start, allow_partial="trailing-strings")["answer"]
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
