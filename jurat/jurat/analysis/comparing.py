"""Which of two targets is better, on the cases that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from jurat.analysis.matching import Matched
from jurat.analysis.outcomes import Column, Measure, Side
from jurat.errors import Refused
from jurat.inference import paired
from jurat.inference.paired import Array, Difference
from jurat.reports import comparisons
from jurat.stats import ALPHA, figure, span_of

Verdict = Literal["better", "worse", "higher", "lower", "inconclusive"]
Figures = dict[str, Any]
MOST_FLIPS = 100


class Terms(NamedTuple):
    measure: Measure
    clusters: Array | None  # each case's
    stopped_early: bool = False


@dataclass
class Test:
    """One measure of A against B."""

    terms: Terms
    cases: int  # that both scored
    unscored: int  # cases with a trial that is not
    found: Difference | None = None
    means: tuple[float, float] | None = None
    robust_p: float = 1  # however the unscored trials would have gone
    hopeful_p: float = 1  # if they had all gone one way
    adjusted_p: float = 1
    family: int = 1
    verdict: Verdict = "inconclusive"
    hangs_on_errors: bool = False


def test(a: Column, b: Column, terms: Terms) -> Test:
    differences = a.means - b.means
    both, unscored = ~np.isnan(differences), a.unscored + b.unscored
    result = Test(terms, int(np.count_nonzero(both)), int(np.count_nonzero(unscored > 0)))
    if not result.cases:
        return result
    result.found = found = _difference(differences, both, terms)
    result.means, result.robust_p = (float(a.means[both].mean()), float(b.means[both].mean())), found.p
    if result.unscored:
        # Without a bound, the extremes that were seen stand in for it.
        (low, high), means = terms.measure.scale or (0, 1), (a.means, b.means)
        low = min(map(np.nanmin, means)) if low is None else low
        high = max(map(np.nanmax, means)) if high is None else high

        def assuming(of_a: float, of_b: float) -> Difference:
            return _difference(a.assuming(of_a) - b.assuming(of_b), ~np.isnan(unscored), terms)

        worst = assuming(*((low, high) if found.mean > 0 else (high, low)))
        result.robust_p = max(found.p, worst.p) if worst.mean * found.mean > 0 else 1
        result.hopeful_p = min(worst.p, assuming(*((high, low) if found.mean > 0 else (low, high))).p)
    return result


def _difference(values: Array, kept: Array, terms: Terms) -> Difference:
    clusters, span = None if terms.clusters is None else terms.clusters[kept], span_of(terms.measure.scale or (0, 1))
    if not terms.stopped_early:
        return paired.difference(values[kept], clusters, span)
    largest = 1 if terms.clusters is None else int(np.bincount(terms.clusters).max())
    return paired.anytime(values[kept], clusters, span, largest)


def conclude(tests: Sequence[Test]) -> None:
    """Give each its verdict, so that the chance of any false one among them all is the level."""
    counted = [each.found is not None and paired.could_tell(each.found) for each in tests]
    plain = paired.holm([each.found.p if each.found else 1 for each in tests], counted)
    robust, family = paired.holm([each.robust_p for each in tests], counted), sum(counted)
    for each, counts, p, robust_p in zip(tests, counted, plain, robust, strict=True):
        each.adjusted_p, each.family = robust_p, family + (not counts)
        each.hangs_on_errors = min(p, each.hopeful_p * each.family) < ALPHA <= robust_p
        if each.found and robust_p < ALPHA:
            falling = each.terms.measure.lower_is_better
            words: tuple[Verdict, Verdict] = ("lower", "higher") if falling is None else ("worse", "better")
            each.verdict = words[(each.found.mean > 0) != bool(falling)]


def figures(result: Test) -> Figures:
    found, terms = result.found, result.terms
    shown = figure if terms.measure.scale else lambda value: round(value, 4) + 0.0
    open_still = found and result.verdict == "inconclusive" and not (result.hangs_on_errors or terms.stopped_early)
    return {
        "difference": found and shown(found.mean),
        "ci_95": found and found.interval and [shown(end) for end in found.interval],
        "p_value": found and figure(found.t_p),
        "verdict": result.verdict,
        "a": result.means and shown(result.means[0]),
        "b": result.means and shown(result.means[1]),
        "cases": result.cases,
        "clusters": found.clusters if found else 0,
        "unscored_cases": result.unscored,
        "hangs_on_errors": result.hangs_on_errors,
        "mcnemar_p": None if terms.measure.scale else found and figure(found.mcnemar_p),
        "adjusted_p": figure(result.adjusted_p),
        "questions_asked": result.family,
        "interval": "anytime" if terms.stopped_early else "paired",
        "more_cases": paired.more_cases(found, result.cases, ALPHA / result.family) if found and open_still else None,
    }


def compare(a: Side, b: Side, matched: Matched | None = None, most_flips: int = MOST_FLIPS) -> Figures:
    """`matched` gives the cases of A and of B that are the same, where the two do not share a layout."""
    ours, theirs = matched[:2] if matched else (np.arange(a.layout.count),) * 2
    if not (names := [name for name in a.rates if name in b.rates]):
        raise Refused(f"{a.name} and {b.name} have no dimension in common. Give their checks the same names.")
    # A stopped run's order is the random one, so its cases lead.
    if b.stopped_early and not a.stopped_early:
        ours, theirs = ours[np.argsort(theirs)], np.sort(theirs)
    groupings = [side.layout.clusters[at] for side, at in ((a, ours), (b, theirs)) if side.layout.clusters is not None]
    clusters = _joined(*groupings) if matched and groupings else next(iter(groupings), None)
    rates, means, flips = {}, {}, {}
    for name in names:
        first, second = a.column(name, a.rates[name]).at(ours), b.column(name, b.rates[name]).at(theirs)
        terms = Terms(a.rates[name], clusters, a.stopped_early or b.stopped_early)
        rates[name], flips[name] = test(first, second, terms), _flips(a, ours, first.means - second.means, most_flips)
        if name in a.means and name in b.means and a.means[name][1:] == b.means[name][1:]:
            first, second = a.column(name, a.means[name]).at(ours), b.column(name, b.means[name]).at(theirs)
            means[name] = test(first, second, terms._replace(measure=a.means[name]))
    conclude(list(rates.values()))
    conclude(list(means.values()))
    dimensions = []
    for name in names:
        rate, mean = figures(rates[name]), figures(means[name]) if name in means and means[name].cases else None
        rate["sentence"] = comparisons.sentence(rate, a.name, b.name, name)
        if mean:
            mean["lower_is_better"] = a.means[name].lower_is_better
            mean["sentence"] = comparisons.sentence(mean, a.name, b.name, name)
        dimensions.append({"name": name, **rate, "flipped": flips[name], "mean": mean})
    return {
        "a": a.name,
        "b": b.name,
        "shared_cases": len(ours),
        "unmatched": {"a": a.layout.count - len(ours), "b": b.layout.count - len(theirs)},
        "dimensions": dimensions,
        "unshared_dimensions": [name for name in {**a.rates, **b.rates} if name not in names],
        "remarks": matched.remarks if matched else [],
    }


def _joined(*groupings: Array) -> Array:
    """Cases that either run puts together are in one cluster. The clusters are numbered as they come."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    ours, theirs = groupings[0], groupings[-1] + groupings[0].max() + 1
    links = coo_array((np.ones(len(ours)), (ours, theirs)), shape=(theirs.max() + 1,) * 2)
    _, firsts, found = np.unique(connected_components(links)[1][ours], return_index=True, return_inverse=True)
    return firsts[found]


def _flips(a: Side, cases: Array, differences: Array, most: int) -> Figures:
    found: Figures = {}
    for key, ahead in (("a_ahead", differences), ("b_ahead", -differences)):
        places = np.flatnonzero(ahead > 0)
        widest = places[np.argsort(-ahead[places], kind="stable")[:most]]
        found |= {key: len(places), f"{key}_cases": a.layout.names(cases[widest].tolist())}
    return found
