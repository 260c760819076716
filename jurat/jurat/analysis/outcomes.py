"""A target's results as arrays, with each case's repeats averaged."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from jurat.inference.paired import Array
from jurat.scorecard import NO_MARK
from jurat.stats import Scale

PASSED, FAILED, ABSTAINED, UNRUN, ABSENT = (ord(mark) for mark in f"PFA?{NO_MARK}")


@dataclass
class Layout:
    """How a run's trials make up cases, and its cases clusters. Both are numbered in the order in which they ran."""

    cases: Array  # each trial's
    clusters: Array | None  # each case's
    names: Callable[[Sequence[int]], list[str]]  # of cases

    @cached_property
    def count(self) -> int:
        return int(self.cases.max(initial=-1)) + 1

    @property
    def trial_units(self) -> Array:
        return self.cases if self.clusters is None else self.clusters[self.cases]

    @classmethod
    def of(cls, rows: Iterable[tuple[str, str, int]]) -> "Layout":
        """From each row's case, its cluster and its number of trials."""
        cases: dict[str, int] = {}
        units: dict[Hashable, int] = {}
        numbers, repeats, clusters = [], [], list[int]()
        for name, unit, trials in rows:
            numbers.append(number := cases.setdefault(name, len(cases)))
            repeats.append(trials)
            if number == len(clusters):
                clusters.append(units.setdefault(unit, len(units)))
        names, of_trials = list(cases), np.repeat(np.array(numbers, int), np.array(repeats, int))
        return cls(
            of_trials, np.array(clusters) if len(units) < len(cases) else None, lambda at: [names[n] for n in at]
        )


class Measure(NamedTuple):
    """A dimension's rate, or its mean score."""

    place: int
    scale: Scale | None = None  # None for the rate
    lower_is_better: bool | None = False  # None if there is no telling


class Column(NamedTuple):
    """One measure, by case."""

    means: Array  # NaN where nothing was scored
    unscored: Array  # the share of the case's trials. NaN where the measure does not apply.

    def at(self, cases: Array) -> "Column":
        return Column(self.means[cases], self.unscored[cases])

    def assuming(self, value: float) -> Array:
        """The means if every unscored trial had this value."""
        return np.nan_to_num(self.means) * (1 - self.unscored) + value * self.unscored  # type: ignore[no-any-return]


def by_case(layout: Layout, values: Array, unscored: Array) -> Column:
    """`values` is NaN where a trial has none."""
    scored = ~np.isnan(values)
    counts, lost, totals = (
        np.bincount(layout.cases, each, layout.count) for each in (scored, unscored, np.where(scored, values, 0))
    )
    with np.errstate(invalid="ignore"):
        return Column(totals / counts, lost / (counts + lost))


@dataclass
class Side:
    name: str
    layout: Layout
    marks: Array  # by trial and dimension
    scores: Mapping[str, Array]  # by dimension, then trial
    rates: Mapping[str, Measure]
    means: Mapping[str, Measure]
    stopped_early: bool = False

    def column(self, name: str, measure: Measure) -> Column:
        marks = self.marks[:, measure.place]
        scored = (marks == PASSED) | (marks == FAILED)
        values = self.scores[name] if measure.scale else np.where(scored, marks == PASSED, np.nan)
        return by_case(self.layout, values, ~scored & (marks != ABSENT))


def mean_of(place: int, scale: Scale, *, negated: bool = False) -> Measure:
    """What has a floor and no ceiling, as cost and latency do, is better low."""
    if scale == (None, None):
        return Measure(place, scale, None)
    return Measure(place, scale, (scale[0] is not None and scale[1] is None) != negated)
