"""Early stopping: watching a target's results, cluster by cluster, until its decision is settled."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from jurat.inference import sequential
from jurat.scorecard import NO_MARK, Dimension, Settled, decide, gates_of, meets
from jurat.stats import ALPHA

_FIRST_STEP = 40  # clusters. Each later step is a quarter of those seen, which bounds what is run in vain.


class Shape(Struct, array_like=True):
    """How a dimension's trials lie in the run's clusters."""

    clusters: int = 0
    largest: int = 0


class Gauge(Struct):
    """One dimension. An unscored result is a failure to the lower sequence, and a pass to the upper."""

    lower: sequential.Sequence
    upper: sequential.Sequence
    passes: int = 0
    fails: int = 0
    results: int = 0

    def add(self, marks: Sequence[str], dimension: Dimension, shape: Shape) -> None:
        passes, fails = marks.count("P"), marks.count("F")
        if size := len(marks) - marks.count(NO_MARK):
            # Its mean is over the threshold just when the rate over trials is, however unequal the clusters.
            base = dimension.threshold * (1 - size / shape.largest)
            self.lower.add(base + passes / shape.largest)
            self.upper.add(base + (size - fails) / shape.largest)
            self.passes, self.fails, self.results = self.passes + passes, self.fails + fails, self.results + size

    def read(self, dimension: Dimension, shape: Shape) -> Settled:
        if dimension.skip_reason or not (scored := self.passes + self.fails):
            return Settled((0, 0), None)
        needed, stretch = dimension.threshold, shape.largest * shape.clusters / dimension.planned
        low, high = (needed + (end - needed) * stretch for end in (self.lower.interval[0], self.upper.interval[1]))
        low, high = max(0, min(low, self.passes / scored)), min(1, max(high, self.passes / scored))
        certain = meets(self.passes, self.fails, dimension.planned, needed)
        return Settled(
            (low, high), certain if certain is not None else True if low >= needed else False if high < needed else None
        )


class Watch(Struct):
    shapes: list[Shape]  # one for each dimension, and none for the requirements that follow them
    gauges: list[Gauge]
    seen: int = 0  # clusters
    stale: bool = False  # some of their results have changed, or are being tried again

    @classmethod
    def begin(cls, dimensions: Sequence[Dimension], shapes: list[Shape]) -> "Watch":
        """Any one gate can fail a target, so they share the level."""
        gates = sum(each.required for each in dimensions)
        levels = [ALPHA / gates if each.required else ALPHA for each in dimensions[: len(shapes)]]
        return cls(shapes, [Gauge(sequential.Sequence(level), sequential.Sequence(level)) for level in levels])

    def add(self, marks: Sequence[str], dimensions: Sequence[Dimension]) -> None:
        """Take in the next cluster's trials."""
        self.seen += 1
        columns = zip(*(each[1:] for each in marks), strict=True)
        for gauge, column, dimension, shape in zip(self.gauges, columns, dimensions, self.shapes, strict=False):
            gauge.add(column, dimension, shape)

    def settled(self, dimensions: Sequence[Dimension]) -> dict[int, Settled]:
        return dict(enumerate(map(Gauge.read, self.gauges, dimensions, self.shapes)))

    def is_decided(self, dimensions: Sequence[Dimension]) -> bool:
        results = ((dimensions[place], each.passed) for place, each in self.settled(dimensions).items())
        return decide(gates_of(results), complete=True) != "INCOMPLETE"

    @property
    def reach(self) -> int:
        """How many clusters may have been begun."""
        return self.seen + max(_FIRST_STEP, self.seen // 4)


def survey(cases: Iterable[tuple[str, int, Iterable[int]]], dimensions: int) -> tuple[list[int], list[Shape]]:
    """From each case's cluster, repeats and dimensions: the clusters' numbers, and each dimension's shape."""
    numbers: dict[str, int] = {}
    units, sizes = [], [Counter[int]() for _ in range(dimensions)]
    for cluster, repeats, places in cases:
        units.append(unit := numbers.setdefault(cluster, len(numbers)))
        for place in places:
            sizes[place][unit] += repeats
    return units, [Shape(len(each), max(each.values(), default=0)) for each in sizes]
