"""The order of a target's trials: suite by suite, inline cases before rows, repeats together."""

import random
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby

from msgspec import Struct

from jurat.spec.cases import Case, SuitePlan
from jurat.spec.plan import Plan
from jurat.spec.steps import Row

_BATCH = 200
# Gives the rows of the dataset at a path, by their numbers.
Fetch = Callable[[str, Sequence[int]], Mapping[int, Row]]


class Shuffle(Struct):
    """A random order. It is kept whole, since a seed need not give it again in a later NumPy."""

    seed: int
    cases: bytes
    sizes: bytes  # of the clusters, in cases


class Order:
    """Numbers each target's trials from 0. Stored trials depend on it, so it may never change."""

    def __init__(self, plan: Plan, sizes: Mapping[str, int], picked: Sequence[Sequence[int]] | None = None) -> None:
        """`picked` holds, for each suite, the places of the cases that are run, if not all are."""
        self._suites = plan.suites
        counts = (len(each.inline) + (sizes[each.spec.dataset] if each.spec.dataset else 0) for each in plan.suites)
        self.picked = picked or [range(count) for count in counts]
        self.cases = sum(map(len, self.picked))
        lengths = [len(places) * suite.spec.repeats for suite, places in zip(self._suites, self.picked, strict=True)]
        self._spans = [range(stop - length, stop) for stop, length in zip(accumulate(lengths), lengths, strict=True)]
        self.total = sum(lengths)

    def draw(self, count: int, seed: int) -> list[list[int]]:
        """A random sample of all the cases, for `picked`."""
        drawn, start, picked = sorted(random.Random(seed).sample(range(self.cases), count)), 0, []
        for places in self.picked:
            picked.append([places[each - start] for each in drawn if start <= each < start + len(places)])
            start += len(places)
        return picked

    def each_case(self, fetch: Fetch) -> Iterator[tuple[int, int, Case]]:
        """Each case that is run, after its suite's place and its own."""
        for index, (suite, places) in enumerate(zip(self._suites, self.picked, strict=True)):
            for start in range(0, len(places), _BATCH):
                batch = places[start : start + _BATCH]
                yield from ((index, *each) for each in zip(batch, _cases(suite, batch, fetch), strict=True))

    def in_turn(self, turns: Sequence[int], fetch: Fetch) -> Iterator[Case]:
        """The cases that come at these turns, from 0."""
        firsts = [0, *accumulate(map(len, self.picked))]
        for start in range(0, len(turns), _BATCH):
            batch, found = turns[start : start + _BATCH], dict[int, Case]()
            for index, group in groupby(sorted(set(batch)), lambda turn: bisect_right(firsts, turn) - 1):
                ours = list(group)
                places = [self.picked[index][turn - firsts[index]] for turn in ours]
                found.update(zip(ours, _cases(self._suites[index], places, fetch), strict=True))
            yield from map(found.__getitem__, batch)

    def trials(self, wanted: range, fetch: Fetch) -> Iterator[tuple[int, Case, int]]:
        """Each wanted trial's number, its case, and which repeat it is, from 1."""
        for suite, places, span in zip(self._suites, self.picked, self._spans, strict=True):
            if shared := range(max(span.start, wanted.start), min(span.stop, wanted.stop)):
                repeats = suite.spec.repeats
                first, last = ((number - span.start) // repeats for number in (shared[0], shared[-1]))
                cases = _cases(suite, places[first : last + 1], fetch)
                for number in shared:
                    index, repeat = divmod(number - span.start, repeats)
                    yield number, cases[index - first], repeat + 1

    def sample(self, most_rows: int, fetch: Fetch) -> Iterator[tuple[Case, float]]:
        """Every inline case and some of the rows, each with the number of trials that it stands for."""
        for suite, places in zip(self._suites, self.picked, strict=True):
            inline = [place for place in places[: len(suite.inline)] if place < len(suite.inline)]
            rows = places[len(inline) :]
            some = sorted(random.Random(0).sample(rows, min(most_rows, len(rows))))
            yield from ((case, suite.spec.repeats) for case in _cases(suite, inline, fetch))
            yield from ((case, suite.spec.repeats * len(rows) / len(some)) for case in _cases(suite, some, fetch))


def _cases(suite: SuitePlan, places: Sequence[int], fetch: Fetch) -> list[Case]:
    inline = len(suite.inline)
    numbers = [place - inline + 1 for place in places if place >= inline]
    rows = fetch(suite.spec.dataset, numbers) if numbers and suite.spec.dataset else {}
    return [suite.inline[place] for place in places if place < inline] + [suite.case(rows[n], n) for n in numbers]
