"""A pairwise run's result: ratings, each pair's record, and how far the judge goes by position."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np

from jurat.analysis.comparing import Figures, Terms, conclude, figures, test
from jurat.analysis.outcomes import ABSTAINED, FAILED, PASSED, Column, Layout, Measure, by_case
from jurat.inference import ratings
from jurat.inference.agreement import Confusion
from jurat.inference.clusters import Spread
from jurat.inference.paired import Array
from jurat.judges.jury import rounded
from jurat.reports import rankings
from jurat.scorecard import rate_ci

Pair = tuple[str, str]
_BY_POSITION = {"1": 0, "a": 0, "first": 0, "2": 1, "b": 1, "second": 1}


def rank(pairs: Sequence[Pair], marks: Sequence[Array], layout: Layout, labels: Sequence[str] | None) -> Figures:
    """`marks` holds each pair's, by trial and order. `labels` says for each trial whom people prefer."""
    records, tests = [], []
    groups = ratings.grouped(layout.clusters if layout.clusters is not None else np.arange(layout.count))
    wins, losses = np.zeros((2, int(groups.max()) + 1, len(pairs)))
    for place, (pair, orders) in enumerate(zip(pairs, marks, strict=True)):
        points = _points(orders)
        column = by_case(layout, points, np.isnan(points))
        tests.append(test(column, Column(1 - column.means, column.unscored), Terms(Measure(0), layout.clusters)))
        wins[:, place], losses[:, place] = (
            np.bincount(groups, np.nan_to_num(x)) for x in (column.means, 1 - column.means)
        )
        counts = {
            key: int(np.count_nonzero(points == value)) for key, value in (("wins", 1), ("ties", 0.5), ("losses", 0))
        }
        records.append({"first": pair[0], "second": pair[1], **counts, "unscored": int(np.isnan(points).sum())})
    conclude(tests)
    for record, result in zip(records, map(figures, tests), strict=True):
        record["win_rate"], record["ci_95"] = (
            result["a"],
            result["ci_95"] and [round((1 + x) / 2, 4) for x in result["ci_95"]],
        )
        record |= {key: result[key] for key in ("verdict", "adjusted_p", "hangs_on_errors", "more_cases")}
    found: Figures = {"targets": _ratings(pairs, wins, losses), "pairs": records, "position_bias": _bias(marks, layout)}
    _blur(found["targets"] or [], records)
    found["labels"] = labels and _against_labels(pairs, marks, labels)
    return found | {"sentences": rankings.sentences(found)}


def _points(orders: Array) -> Array:
    """The first target's: a win needs both orders, and anything else that was judged is a tie."""
    judged = np.isin(orders, (PASSED, FAILED, ABSTAINED)).all(1)
    return np.where(judged, 0.5 + 0.5 * (orders == PASSED).all(1) - 0.5 * (orders == FAILED).all(1), np.nan)


def _ratings(pairs: Sequence[Pair], wins: Array, losses: Array) -> list[Figures] | None:
    """None if the pairs that were judged do not link every target to the others."""
    names, played = list(dict.fromkeys(name for pair in pairs for name in pair)), (wins + losses).any(0)
    numbered = np.array([[names.index(name) for name in pair] for pair in pairs])[played]
    if not played.any() or not ratings.is_connected(len(names), numbered):
        return None
    found = ratings.rate(len(names), numbered, wins[:, played], losses[:, played])
    rows = [
        {"target": name, "rating": round(rating, 1), "ci_95": [round(end, 1) for end in interval], "rank_95": ranks}
        for name, rating, interval, ranks in zip(names, *(each.tolist() for each in found), strict=True)
    ]
    return sorted(rows, key=lambda row: -row["rating"])


def _blur(rated: list[Figures], records: Sequence[Figures]) -> None:
    """Where unscored trials could decide a pair, either of the two may have the other's rank."""
    ranks, by_name = {each["target"]: each["rank_95"] for each in rated}, {each["target"]: each for each in rated}
    for record in (each for each in records if each["hangs_on_errors"] and rated):
        for one, other in permutations((record["first"], record["second"])):
            either = [*by_name[one]["rank_95"], *ranks[other]]
            by_name[one]["rank_95"] = [min(either), max(either)]


def _bias(marks: Sequence[Array], layout: Layout) -> Figures | None:
    units = layout.trial_units
    calls, firsts = np.zeros((2, int(units.max()) + 1), int)
    cells = np.zeros(4, int)
    for orders in marks:
        chosen = np.isin(orders, (PASSED, FAILED)).all(1)
        before, after = (orders[chosen] == PASSED).T
        np.add.at(calls, units[chosen], 2)
        np.add.at(firsts, units[chosen], before.astype(int) + ~after)
        cells += np.bincount(2 * ~before + ~after, minlength=4)
    if not (both := Confusion(*cells.tolist())).n:
        return None
    size, first, flips = int(calls.sum()), int(firsts.sum()), both.fp + both.fn
    spread = Spread(int(np.count_nonzero(calls)), int(calls @ calls), int(calls @ firsts), int(firsts @ firsts))
    return {
        "judged_in_both_orders": both.n,
        "consistent": both.n - flips,
        "flip_rate": round(flips / both.n, 4),
        "kappa": rounded(both.kappa),
        "picks_first": round(first / size, 4),
        "ci_95": [round(end, 4) for end in rate_ci(first, size, spread.effective_size(size, first, first, 1))],
    }


def preferred(pair: Pair, label: str, *, lone: bool) -> int | None:
    """Which of the pair a label names. A number or a letter does so only where there is no other pair."""
    if label in pair:
        return pair.index(label)
    return _BY_POSITION.get(label.casefold()) if lone else None


def _against_labels(pairs: Sequence[Pair], marks: Sequence[Array], labels: Sequence[str]) -> Figures:
    distinct, places = np.unique(np.array(labels, object), return_inverse=True)
    found: dict[str, Any] = dict.fromkeys(
        ("labelled", "right_as_given", "right_swapped", "right_in_both", "unscored"), 0
    )
    for pair, orders in zip(pairs, marks, strict=True):
        wanted = [{0: PASSED, 1: FAILED, None: 0}[preferred(pair, each, lone=len(pairs) == 1)] for each in distinct]
        truth = np.array(wanted)[places]
        right = orders == truth[:, None]
        for key, hits in zip(
            list(found), (truth > 0, *right.T, right.all(1), np.isnan(_points(orders)) & (truth > 0)), strict=True
        ):
            found[key] += int(np.count_nonzero(hits))
    return found
