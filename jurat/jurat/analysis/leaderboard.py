"""Targets in order, where one stands above another only if the paired test says so."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from jurat.analysis.comparing import Figures, Terms, Test, conclude, test
from jurat.analysis.outcomes import Measure, Side
from jurat.reports import comparisons

MOST_TARGETS = 100
Duels = dict[tuple[str, str], Test]


def standings(sides: Sequence[Side], cards: Mapping[str, Figures]) -> list[Figures]:
    """For each dimension. The sides are of one run, and `cards` are their scorecards."""
    rates, means = (
        {
            name: _duels(sides, name, measure)
            for name, measure in measures.items()
            if measure.lower_is_better is not None
        }
        for measures in (sides[0].rates, sides[0].means)
    )
    for family in (rates, means):
        conclude([each for duels in family.values() for each in duels.values()])
    found = []
    for name, duels in rates.items():
        shown = {side.name: next(d for d in cards[side.name]["dimensions"] if d["name"] == name) for side in sides}
        board = _board(name, duels, {key: (d["score"], d["ci_95"], d) for key, d in shown.items()}, cards, 1)
        board["mean"] = None
        if name in means and any(each["mean"] is not None for each in shown.values()):
            scores = {key: (d["mean"], d["mean_ci_95"], d) for key, d in shown.items()}
            sign = -1 if sides[0].means[name].lower_is_better else 1
            board["mean"] = _board(f"mean {name}", means[name], scores, cards, sign)
        found.append(board | {"name": name})
    return found


def _duels(sides: Sequence[Side], name: str, measure: Measure) -> Duels:
    columns = {side.name: side.column(name, measure) for side in sides}
    return {
        (a.name, b.name): test(
            columns[a.name], columns[b.name], Terms(measure, a.layout.clusters, a.stopped_early or b.stopped_early)
        )
        for a, b in combinations(sides, 2)
    }


def _board(title: str, duels: Duels, scores: Mapping[str, Any], cards: Mapping[str, Figures], sign: int) -> Figures:
    ranked = sorted((name for name in scores if scores[name][0] is not None), key=lambda name: -sign * scores[name][0])
    beats = {
        pair if each.verdict == "better" else pair[::-1]
        for pair, each in duels.items()
        if each.verdict != "inconclusive"
    }
    rows = []
    for name, (score, interval, dimension) in scores.items():
        others = [each for each in ranked if each != name and name in ranked]
        rows.append(
            {
                "target": name,
                "rank": 1 + sum((each, name) in beats for each in others) if name in ranked else None,
                "tied_with": [each for each in others if not {(each, name), (name, each)} & beats],
                "score": score,
                "ci_95": None if score is None else interval,
                "unscored": dimension["evaluation_errors"],
                **_use(cards[name]),
            }
        )
    rows.sort(key=lambda row: (row["rank"] or len(rows) + 1, -sign * (row["score"] or 0)))
    on_errors = any(each.hangs_on_errors for each in duels.values())
    stopped = any(each.terms.stopped_early and each.verdict == "inconclusive" for each in duels.values())
    return {"targets": rows, "sentence": comparisons.leader(title, rows, on_errors=on_errors, stopped=stopped)}


def _use(card: Figures) -> Figures:
    """The target's own. Its judges' cost is the evaluation's."""
    spend = card["spend"]["target"]
    each = spend["usd"] / spend["calls"] if spend["calls"] and spend["usd"] is not None else None
    return {"cost_per_call_usd": each, "latency_ms": card["latency_ms"]}
