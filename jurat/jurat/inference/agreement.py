"""How two raters agree, and a judge's rate corrected by people's labels (PPI++)."""

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

from jurat.stats import Z


class Confusion(NamedTuple):
    """Counts of a judge against a person, or against another judge. A pass is positive."""

    tp: float = 0
    fp: float = 0  # only the judge passed it
    fn: float = 0
    tn: float = 0

    @classmethod
    def of(cls, verdicts: Iterable[tuple[bool, bool]]) -> "Confusion":
        counts = [0, 0, 0, 0]
        for judge, person in verdicts:
            counts[cell(judge, person)] += 1
        return cls(*counts)

    @property
    def n(self) -> float:
        return sum(self)

    @property
    def rates(self) -> tuple[float, float]:
        """The judge's, and the other's."""
        return (self.tp + self.fp) / self.n, (self.tp + self.fn) / self.n

    @property
    def accuracy(self) -> float | None:
        return (self.tp + self.tn) / self.n if self.n else None

    @property
    def kappa(self) -> float | None:
        """Cohen's. It is undefined where both always say one thing."""
        if self.n in (self.tp, self.tn):
            return None
        judge, other = self.rates
        by_chance = judge * other + (1 - judge) * (1 - other)
        return ((self.tp + self.tn) / self.n - by_chance) / (1 - by_chance)

    @property
    def correlation(self) -> float | None:
        if not self.n:
            return None
        judge, other = self.rates
        scatter = judge * (1 - judge) * other * (1 - other)
        return (self.tp / self.n - judge * other) / sqrt(scatter) if scatter else None


def cell(judge: bool, other: bool) -> int:
    return 2 * (not judge) + (not other)


def independent_votes(judges: int, pairs: Iterable[Confusion]) -> float | None:
    """Kish's effective size of a panel, from each pair of its judges. It is None if no pair's correlation is known."""
    if not (known := [found for each in pairs if (found := each.correlation) is not None]):
        return None
    return judges / (1 + (judges - 1) * max(0, sum(known) / len(known)))


def corrected_rate(sample: Confusion, passes: int, size: int, extra: float = 0) -> tuple[float, tuple[float, float]]:
    """The rate that people would give all `size` results, of which the judge passed `passes`, and its 95% interval.

    `sample` is a random one of them. `extra` is the variance that their rate has beyond that of independent results.
    """
    others = size - sample.n
    elsewhere = (passes - sample.tp - sample.fp) / others if others else 0
    estimate = _ppi(sample, elsewhere, others)[0]
    # As Agresti and Coull do: an imagined label in each cell, so that agreement is not certainty.
    centre, variance = _ppi(Confusion(*(count + Z * Z / 4 for count in sample)), elsewhere, others)
    margin, estimate = Z * sqrt(variance + extra), min(1, max(0, estimate))
    return estimate, (max(0, min(estimate, centre - margin)), min(1, max(estimate, centre + margin)))


def _ppi(sample: Confusion, elsewhere: float, others: float) -> tuple[float, float]:
    judge, people = sample.rates
    covariance, scatter = sample.tp / sample.n - judge * people, judge * (1 - judge)
    trust = min(1, max(0, covariance / ((1 + sample.n / others) * scatter))) if others and scatter else 0
    left = people * (1 - people) - 2 * trust * covariance + trust**2 * scatter
    variance = left / sample.n + (trust**2 * elsewhere * (1 - elsewhere) / others if others else 0)
    return people + trust * (elsewhere - judge), variance
