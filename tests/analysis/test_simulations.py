"""Seeded simulations of each interval's coverage and each test's false alarms. docs/statistics.md states the grids.

`pytest -s` prints the figures.
"""

from itertools import combinations, product

import numpy as np
import pytest
from scipy import optimize, stats

from jurat.analysis.calibration import corrected
from jurat.analysis.comparing import Terms, conclude
from jurat.analysis.comparing import test as paired_test
from jurat.analysis.outcomes import Column, Measure
from jurat.inference import paired, ratings
from jurat.inference.agreement import Confusion
from jurat.inference.clusters import Spread
from jurat.scorecard import Dimension, meets, rate_ci, scored
from jurat.stats import moments
from jurat.stopping import Shape, Watch

RATES = (0.01, 0.05, 0.3, 0.5, 0.9, 0.99)
SHAPES = ("single", "repeats", "clusters", "uneven", "lopsided")


@pytest.fixture
def chance():
    return np.random.default_rng(8)


def report(name, shares, *, at_least=0.0, at_most=1.0):
    mean = np.mean(shares)
    print(f"\n{name}: {mean:.1%} over {len(shares)} cells, from {min(shares):.1%} to {max(shares):.1%}")
    assert at_least <= mean <= at_most


def sizes_of(shape, count, chance):
    if shape == "lopsided":
        return np.array([count] * 3 + [1] * (count - 3))
    if shape == "uneven":
        return np.minimum(chance.geometric(0.2, count), 20)
    return np.full(count, {"single": 1, "repeats": 5, "clusters": 10}[shape])


def chances(rate, shape, count, chance):
    """Each cluster's own rate. A case's repeats are more alike than a cluster's cases."""
    weight = 1 / {"repeats": 0.7}.get(shape, 0.2) - 1
    return chance.beta(rate * weight, (1 - rate) * weight, count)


def covers(interval, truth):
    return interval[0] - 1e-9 <= truth <= interval[1] + 1e-9


def spread_of(sizes, totals):
    spread = Spread()
    for size, total in zip(sizes.tolist(), totals, strict=True):
        spread.add(size, int(total), 1)
    return spread


def test_a_scorecards_rate(chance):
    def once(rate, shape, count):
        sizes = sizes_of(shape, count, chance)
        passes = chance.binomial(sizes, chances(rate, shape, count, chance))
        total, size = int(passes.sum()), int(sizes.sum())
        return covers(rate_ci(total, size, spread_of(sizes, passes).effective_size(size, total, total, 1)), rate)

    grid = product(RATES, SHAPES, (10, 40, 200))
    report("rate", [np.mean([once(*cell) for _ in range(300)]) for cell in grid], at_least=0.94)


@pytest.mark.parametrize("scale", [(0, 1), (0, None)])
def test_a_scorecards_mean(chance, scale):
    def once(level, shape, count):
        sizes = sizes_of(shape, count, chance)
        units = np.repeat(np.arange(count), sizes)
        if scale[1]:
            scores, truth = chance.binomial(4, chances(level, shape, count, chance)[units]) / 4, level
        else:
            scores = np.exp(level * (chance.normal(size=count)[units] + chance.normal(size=len(units))) / 2**0.5)
            truth = np.exp(level**2 / 2)
        parts = [moments(each) for each in scores.tolist()]
        spread = Spread.of(zip(units.tolist(), (each[1] for each in parts), strict=True))
        sums, dimension = list(map(sum, zip(*parts, strict=True))), Dimension("d", "", 1, True, len(parts), scale=scale)
        return covers(scored(dimension, {"P": len(parts)}, sums, None, spread)["mean_ci_95"], truth)

    grid = product(RATES if scale[1] else (0.2, 0.5), SHAPES, (20, 60))
    report(
        f"mean on {scale}",
        [np.mean([once(*cell) for _ in range(100 if scale[1] else 400)]) for cell in grid],
        at_least=0.94,
    )


def two_targets(rate, gap, shape, count, chance):
    """They find the same cases hard, and each has its own strengths among the clusters."""
    sizes = sizes_of(shape, count, chance)
    repeats, units = (5, np.arange(count)) if shape == "repeats" else (1, np.repeat(np.arange(count), sizes))
    hard, own = chance.random(len(units)), chance.random(len(units)) < 0.5
    columns = []
    for level in (rate, rate + gap * min(rate, 1 - rate)):
        each = chances(level, shape, count, chance)[units]
        means = chance.binomial(5, each) / 5 if repeats > 1 else np.where(own, chance.random(len(units)), hard) < each
        columns.append(Column(means.astype(float), np.zeros(len(units))))
    return *columns, Terms(Measure(0), units if len(units) > count else None)


def test_a_paired_difference(chance):
    def once(rate, gap, shape, count):
        found = paired_test(*two_targets(rate, gap, shape, count, chance)).found
        return covers(found.interval, -gap * min(rate, 1 - rate))

    grid = product(RATES, (0, 0.5), SHAPES, (10, 40, 200))
    report("paired difference", [np.mean([once(*cell) for _ in range(200)]) for cell in grid], at_least=0.94)


@pytest.mark.parametrize("questions", [1, 10])
def test_false_verdicts_between_equal_targets(chance, questions):
    def once(*cell):
        conclude(tests := [paired_test(*two_targets(cell[0], 0, *cell[1:], chance)) for _ in range(questions)])
        return any(each.verdict != "inconclusive" for each in tests)

    grid = product(RATES, SHAPES, (10, 40, 200))
    shares = [np.mean([once(*cell) for _ in range(400 // questions)]) for cell in grid]
    report(f"false verdicts among {questions}", shares, at_most=0.05)


def test_errors_that_fall_on_one_targets_failures_make_no_false_verdict(chance):
    def once(rate, lost):
        a, b, terms = two_targets(rate, 0, "single", 300, chance)
        gone = (a.means == 0) & (chance.random(300) < lost)
        conclude([found := paired_test(Column(np.where(gone, np.nan, a.means), gone * 1.0), b, terms)])
        return found.verdict != "inconclusive"

    grid = product(RATES, (0.1, 0.5, 0.9))
    report("false verdicts with errors", [np.mean([once(*cell) for _ in range(200)]) for cell in grid], at_most=0.05)


def test_the_cases_that_it_asks_for_do_settle_it(chance):
    assert paired.cases_needed(1 / 9, 0.03) == 969
    seen = np.repeat([1.0, -1.0, 0.0], [14, 9, 77])
    size = 100 + paired.more_cases(paired.difference(seen, None, 1), 100, 0.05)
    settled = [paired.difference(chance.choice(seen, size), None, 1).p < 0.05 for _ in range(1000)]
    assert 0.74 < np.mean(settled) < 0.86


def stop_early(marks, threshold):
    """As a run does: only whole clusters, in their order, and the verdict must stand once those begun are in."""
    dimensions = [Dimension("d", "", threshold, True, sum(map(len, marks)))]
    watch = Watch.begin(dimensions, [Shape(len(marks), max(map(len, marks)))])
    while watch.reach < len(marks):
        for cluster in marks[watch.seen : watch.reach]:
            watch.add(cluster, dimensions)
        if watch.is_decided(dimensions):
            return watch.settled(dimensions)[0]
    return None


def test_early_stopping(chance):
    def once(rate, away, shape):
        sizes, threshold = sizes_of(shape, 600, chance), rate + away * min(rate, 1 - rate)
        passes = chance.binomial(sizes, chances(rate, shape, 600, chance))
        total, size = int(passes.sum()), int(sizes.sum())
        marks = [["-P"] * p + ["-F"] * (n - p) for n, p in zip(sizes.tolist(), passes.tolist(), strict=True)]
        if settled := stop_early(marks, threshold):
            return covers(settled.interval, rate), settled.passed != meets(total, size - total, size, threshold)
        return covers(rate_ci(total, size, spread_of(sizes, passes).effective_size(size, total, total, 1)), rate), False

    grid = product(RATES, (-0.4, 0, 0.1, 0.9), ("single", "repeats", "uneven"))
    covered, wrong = np.transpose([np.mean([once(*cell) for _ in range(40)], 0) for cell in grid])
    report("early stopping", covered, at_least=0.94)
    report("decisions that the full run would not make", wrong, at_most=0.05)


def test_a_comparison_of_targets_that_stopped_when_they_looked_different(chance):
    def once(rate, shape):
        a, b, terms = two_targets(rate, 0, shape, 200, chance)
        ends = np.arange(len(a.means))[len(a.means) // 10 :]
        end = ends[np.argmax(np.abs(np.cumsum(a.means - b.means))[ends] / np.sqrt(ends))]
        clusters = None if terms.clusters is None else terms.clusters[:end]
        found = paired_test(a.at(slice(end)), b.at(slice(end)), Terms(Measure(0), clusters, True)).found
        return covers(found.interval, 0)

    report(
        "anytime difference", [np.mean([once(*c) for _ in range(40)]) for c in product(RATES, SHAPES)], at_least=0.94
    )


def test_a_corrected_rate(chance):
    def once(rate, judge, shape, labels):
        sizes = sizes_of(shape, 1000 if shape == "single" else 100, chance)
        units = np.repeat(np.arange(len(sizes)), sizes)
        truth = chance.random(len(units)) < chances(rate, shape, len(sizes), chance)[units]
        said = chance.random(len(units)) < np.where(truth, judge[0], 1 - judge[1])
        passes, size, drawn = int(said.sum()), len(units), chance.choice(len(units), labels, replace=False)
        worth = (
            size
            if shape == "single"
            else spread_of(sizes, np.bincount(units, said)).effective_size(size, passes, passes, 1)
        )
        machine = {"passes": passes, "sample_size": size, "clusters": len(sizes), "ci_95": rate_ci(passes, size, worth)}
        found = corrected(Confusion.of(zip(said[drawn].tolist(), truth[drawn].tolist(), strict=True)), machine)
        return covers(found["ci_95"], rate)

    grid = product(RATES, [(1, 1), (0.97, 0.9), (0.95, 0.5), (0.6, 0.6)], ("single", "repeats", "uneven"), (20, 200))
    report("corrected rate", [np.mean([once(*cell) for _ in range(150)]) for cell in grid], at_least=0.94)


def test_a_good_judge_narrows_the_interval_and_a_lenient_one_is_put_right():
    machine = {"passes": 7100, "sample_size": 10_000, "clusters": 10_000, "ci_95": rate_ci(7100, 10_000, 10_000)}
    low, high = corrected(Confusion(tp=140, fp=2, fn=2, tn=56), machine)["ci_95"]
    assert high - low < 0.5 * np.ptp(rate_ci(142, 200, 200))
    assert corrected(Confusion(tp=100, fp=42, fn=0, tn=58), machine)["rate"] == pytest.approx(0.5, abs=0.001)
    assert corrected(Confusion(tp=19), machine) is None


def test_ratings_and_ranks(chance, monkeypatch):
    monkeypatch.setattr(ratings, "_DRAWS", 400)

    def once(strengths, count, tying):
        pairs, strengths = np.array(list(combinations(range(len(strengths)), 2))), np.array(strengths)
        # One draw of each answer's worth serves all its pairs, so a case's games are not independent.
        worth = strengths + chance.gumbel(size=(count, len(strengths)))
        ahead = worth[:, pairs[:, 0]] > worth[:, pairs[:, 1]]
        expected = 1 / (1 + np.exp(strengths[pairs[:, 1]] - strengths[pairs[:, 0]]))
        near = np.minimum(expected, 1 - expected) * tying  # ties take as much from each side
        wins = np.where(chance.random(ahead.shape) < near / np.where(ahead, expected, 1 - expected), 0.5, ahead)
        found, truth = (
            ratings.rate(len(strengths), pairs, wins, 1 - wins),
            1000 + 400 / np.log(10) * (strengths - strengths.mean()),
        )
        ranks = stats.rankdata(-truth, "ordinal")
        return [np.mean(list(map(covers, *each))) for each in ((found.intervals, truth), (found.ranks, ranks))]

    grid = product([(0.1, 0), (3, 0), (0.5, 0.2, 0), (4, 2, 1, 0.5, 0)], (10, 50, 300), (0, 0.5))
    of_ratings, of_ranks = np.transpose([np.mean([once(*cell) for _ in range(100)], 0) for cell in grid])
    report("ratings", of_ratings, at_least=0.94)
    report("ranks", of_ranks, at_least=0.94)


def test_ratings_are_the_likeliest_and_an_unbeaten_target_stays_finite(chance):
    pairs = np.array(list(combinations(range(4), 2)))
    wins, losses = chance.integers(1, 500, (2, 1, 6)).astype(float)

    def unlikeliness(strengths):
        gap = strengths[pairs[:, 0]] - strengths[pairs[:, 1]]
        return ((wins[0] + 0.25) * np.logaddexp(0, -gap) + (losses[0] + 0.25) * np.logaddexp(0, gap)).sum()

    best = optimize.minimize(unlikeliness, np.zeros(4)).x
    assert ratings.rate(4, pairs, wins, losses).ratings == pytest.approx(
        1000 + 400 / np.log(10) * (best - best.mean()), abs=0.01
    )
    unbeaten = ratings.rate(4, pairs, np.ones((2000, 6)), np.zeros((2000, 6)))
    assert np.isfinite(unbeaten.intervals).all()
    assert unbeaten.ranks.tolist() == [[1, 1], [2, 2], [3, 3], [4, 4]]
    assert not ratings.is_connected(4, np.array([[0, 1], [2, 3]]))


def test_the_tests_agree_with_scipy(chance):
    for _ in range(50):
        a, b = chance.random((2, int(chance.integers(80, 300)))) < [[0.5], [0.6]]
        found, theirs = paired.difference(a * 1.0 - b, None, 1), stats.ttest_rel(a * 1.0, b * 1.0)
        assert (found.t_p, *found.interval) == pytest.approx((theirs.pvalue, *theirs.confidence_interval()))
        assert found.mcnemar_p == pytest.approx(stats.binomtest(int((a & ~b).sum()), int((a ^ b).sum())).pvalue)
    assert paired.holm([0.01, 0.04, 0.03, 0.5], [True, True, True, False]) == pytest.approx([0.03, 0.06, 0.06, 0.5])
