"""A run's cases in a stored random order, in which a cluster's cases stand together."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from jurat.spec.cases import Case
from jurat.spec.order import Fetch, Order, Shuffle
from jurat.spec.plan import Plan

_STORED = "<u4"


def shuffle(units: Sequence[int], seed: int) -> Shuffle:
    """`units` numbers each case's cluster, from 0."""
    numbers = np.asarray(units)
    turns = np.random.default_rng(seed % 2**64).permutation(int(numbers.max()) + 1)[numbers]
    cases, sizes = np.argsort(turns, kind="stable"), np.bincount(turns)
    return Shuffle(seed, cases.astype(_STORED).tobytes(), zlib.compress(sizes.astype(_STORED).tobytes()))


class Shuffled(Order):
    def __init__(
        self, plan: Plan, sizes: Mapping[str, int], picked: Sequence[Sequence[int]] | None, stored: Shuffle
    ) -> None:
        super().__init__(plan, sizes, picked)
        self._stored = stored
        self._cases = np.frombuffer(stored.cases, _STORED)
        self._firsts = np.cumsum([0, *map(len, self.picked)])

    @cached_property
    def repeats(self) -> NDArray[np.int64]:
        """Each case's, in turn."""
        return np.repeat([each.spec.repeats for each in self._suites], np.diff(self._firsts)).take(self._cases)

    @cached_property
    def _starts(self) -> NDArray[np.int64]:
        return np.concatenate([[0], np.cumsum(self.repeats)])

    @cached_property
    def unit_starts(self) -> NDArray[np.int64]:
        """The number of each cluster's first trial, and then the total."""
        sizes = np.frombuffer(zlib.decompress(self._stored.sizes), _STORED)
        return self._starts[np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])]  # type: ignore[no-any-return]

    def trials(self, wanted: range, fetch: Fetch) -> Iterator[tuple[int, Case, int]]:
        if not (wanted := range(wanted.start, min(wanted.stop, self.total))):
            return
        first, last = (np.searchsorted(self._starts, [wanted[0], wanted[-1]], "right") - 1).tolist()
        starts = self._starts[first : last + 2].tolist()
        for start, stop, case in zip(starts, starts[1:], self.in_turn(range(first, last + 1), fetch), strict=False):
            numbers = range(max(start, wanted.start), min(stop, wanted.stop))
            yield from ((number, case, number - start + 1) for number in numbers)

    def in_turn(self, turns: Sequence[int], fetch: Fetch) -> Iterator[Case]:
        return super().in_turn(self._cases[list(turns)].tolist(), fetch)
