"""The mean of paired differences: its interval, its tests, and how many more cases would settle it."""

from collections.abc import Sequence
from math import ceil, log2, sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, ndtr, ndtri, stdtr

from jurat.inference import sequential
from jurat.inference.clusters import is_lopsided
from jurat.stats import ALPHA, t_quantile

Array = NDArray[Any]
POWER = 0.8
_FEW = 10  # clusters that differ. With fewer, their scatter says too little to rest an interval on.
_NOISE = 1e-12


class Difference(NamedTuple):
    mean: float
    interval: tuple[float, float] | None
    t_p: float | None
    mcnemar_p: float | None
    p: float  # the most cautious of the tests that apply
    clusters: int
    differing: int  # clusters in which the two sides differ
    variance: float  # of the mean


def difference(values: Array, clusters: Array | None, span: float | None) -> Difference:
    """`values` holds each case's difference, which is at most `span` either way."""
    sums, sizes = _by_cluster(values, clusters)
    count, mean, variance = len(sums), float(values.mean()), _variance(sums, sizes)
    differing = sums[np.abs(sums) > _NOISE]
    if count < 2:
        return Difference(mean, (-span, span) if span else None, None, None, 1, count, len(differing), 0)
    quantile = t_quantile(count - 1)
    low, high = mean - quantile * sqrt(variance), mean + quantile * sqrt(variance)
    t_p = float(2 * stdtr(count - 1, -abs(mean) / sqrt(variance))) if variance else float(not len(differing))
    cautious_p = t_p
    if variance and clusters is not None and is_lopsided(count, worth := float(sizes.sum() ** 2 / (sizes @ sizes))):
        # A huge cluster sits near the mean that it made, so each is measured against the others' (the jackknife).
        apart = (sums - sizes * mean) / (sizes.sum() - sizes)
        variance, freedom = float(apart @ apart) * (count - 1) / count, max(1, worth - 1)
        low, high = mean - t_quantile(freedom) * sqrt(variance), mean + t_quantile(freedom) * sqrt(variance)
        cautious_p = float(2 * stdtr(freedom, -abs(mean) / sqrt(variance)))
    reach = span or float(np.abs(values).max())
    at_an_end = np.abs(sums) > reach * sizes - _NOISE
    if len(differing) < _FEW or (span and (np.count_nonzero(~at_an_end | (sums * mean < 0)) < _FEW)):
        # As Bonett and Price do for two rates: one imagined cluster at each end.
        usual = float(sizes.mean())
        sums, sizes = np.append(sums, [reach * usual, -reach * usual]), np.append(sizes, [usual, usual])
        centre, margin = float(sums.sum() / sizes.sum()), t_quantile(count + 1) * sqrt(_variance(sums, sizes))
        low, high = min(low, centre - margin), max(high, centre + margin)
    exact, by_signs = _sign_tests(differing)
    interval = (max(low, -span), min(high, span)) if span else (low, high)
    p = max(t_p, cautious_p, by_signs)
    p = 1 if low <= 0 <= high and p < ALPHA else p
    return Difference(mean, interval, t_p, exact, p, count, len(differing), variance)


def anytime(values: Array, clusters: Array | None, span: float | None, largest: int) -> Difference:
    """The same where the data chose the number of cases. Their order is random, and no cluster is over `largest`."""
    found = difference(values, clusters, span)._replace(t_p=None, mcnemar_p=None)
    if not span:
        return found._replace(interval=None, p=1)
    sums, sizes = _by_cluster(values, clusters)
    sequence = sequential.Sequence(ALPHA)
    for value in (sums / (span * largest) / 2 + 0.5).tolist():
        sequence.add(value)
    low, high = ((2 * end - 1) * span * largest / float(sizes.mean()) for end in sequence.interval)
    low, high = max(-span, min(low, found.mean)), min(span, max(high, found.mean))
    return found._replace(interval=(low, high), p=1 if low <= 0 <= high else sequence.p_value(0.5))


def _by_cluster(values: Array, clusters: Array | None) -> tuple[Array, Array]:
    if clusters is None:
        return values, np.ones(len(values))
    sizes = np.bincount(clusters)
    return np.bincount(clusters, values)[sizes > 0], sizes[sizes > 0]


def _variance(sums: Array, sizes: Array) -> float:
    count, cases = len(sums), float(sizes.sum())
    scatter = float(np.square(sums - sizes * (sums.sum() / cases)).sum())
    return 0 if count < 2 or scatter < _NOISE**2 * count else scatter / cases**2 * count / (count - 1)


def _sign_tests(differing: Array) -> tuple[float | None, float]:
    """Exact McNemar where all differences have one size, and else how often random signs would add up to as much."""
    sizes, count = np.abs(differing), len(differing)
    if not count:
        return 1, 1
    if float(np.ptp(sizes)) < _NOISE:
        gained = int(np.count_nonzero(differing > 0))
        exact = min(1, 2 * float(bdtr(min(gained, count - gained), count, 0.5)))
        return exact, exact
    # Half the smallest step is the correction for continuity.
    score = max(0, abs(float(differing.sum())) - float(sizes.min()) / 2) / sqrt(float(np.square(sizes).sum()))
    return None, max(2 * float(ndtr(-score)), 2.0 ** (1 - min(count, 1000)))


def could_tell(found: Difference) -> bool:
    """Whether so few differences could be significant at all. Those that could not are no burden on others (Tarone)."""
    return 2.0 ** (1 - min(found.differing, 1000)) < ALPHA


def holm(ps: Sequence[float], counted: Sequence[bool]) -> list[float]:
    """Adjusted so that the chance of any false alarm among them is the level. Those not `counted` are left alone."""
    adjusted, highest = list(ps), 0.0
    places = sorted((place for place, counts in enumerate(counted) if counts), key=ps.__getitem__)
    for rank, place in enumerate(places):
        adjusted[place] = highest = max(highest, min(1, ps[place] * (len(places) - rank)))
    return adjusted


def cases_needed(variance: float, delta: float, alpha: float = ALPHA) -> int:
    """To detect `delta` four times in five, where one case's difference has this variance."""
    return ceil(float(ndtri(1 - alpha / 2) + ndtri(POWER)) ** 2 * variance / delta**2)


def more_cases(found: Difference, cases: int, alpha: float) -> int | None:
    """How many more would settle it if the true difference is the one that was seen. None if none was."""
    if abs(found.mean) < _NOISE or not found.differing:
        return None
    # The variance under no difference, since all the clusters so far may have gone one way.
    variance = found.variance * cases + found.mean**2 * cases / found.clusters
    for_signs = ceil((2 - log2(alpha)) * cases / found.differing)
    return max(cases_needed(variance, found.mean, alpha), for_signs, cases + 1) - cases
