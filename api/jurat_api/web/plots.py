"""Where the marks of each plot go. The templates draw them as SVG."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from math import ceil, floor, log10
from typing import Any, NamedTuple

from jurat.reports.figures import dollars

Json = dict[str, Any]
LEFT, RIGHT, TOP, BOTTOM = 46, 424, 14, 208
MOST_LINES = 6
_MOST_SCATTERS = 4
_LINE_HEIGHT = 13
_DODGE = 4  # so that equal rates do not hide each other


class Axis(NamedTuple):
    place: Callable[[float], float]
    ticks: list[tuple[float, str]]


def _rates(lowest: float, highest: float) -> Axis:
    """In round steps, and no narrower than ten points, so that noise does not look like a trend."""
    step = next(each for each in (0.025, 0.05, 0.1, 0.25) if highest - lowest <= 4 * each or each == 0.25)
    top = min(1, max(4 * step, ceil(highest / step - 1e-9) * step))
    bottom = max(0, min(top - 4 * step, floor(lowest / step + 1e-9) * step))

    def place(rate: float) -> float:
        return round(BOTTOM - (rate - bottom) / (top - bottom) * (BOTTOM - TOP), 1)

    values = [bottom + step * each for each in range(round((top - bottom) / step) + 1)]
    return Axis(place, [(place(each), f"{each * 100:.4g}%") for each in values])


def _amounts(values: Sequence[float], shown: Callable[[float], str]) -> Axis:
    """From zero or, where they differ twentyfold, by powers of ten."""
    if min(values) > 0 and max(values) > 20 * min(values):
        scale, low, high = log10, floor(log10(min(values))), ceil(log10(max(values)))
        ticks = [10.0**each for each in range(low, high + 1, 1 + (high - low) // 5)]
    else:
        power = 10 ** floor(log10(max(values) / 3))
        step = next(each * power for each in (1, 2, 5, 10) if 4 * each * power >= max(values) * 1.05)
        scale, low, high = float, 0, step * ceil(max(values) * 1.05 / step)
        ticks = [step * each for each in range(round(high / step) + 1)]

    def place(value: float) -> float:
        return round(LEFT + 10 + (scale(value) - low) / (high - low) * (RIGHT - LEFT - 30), 1)

    return Axis(place, [(place(each), shown(each)) for each in ticks])


def quality_against_cost(cards: Mapping[str, Json]) -> list[Json]:
    """One plot for each of the first gates. Where too few costs are known, it is against latency."""
    spends = {name: card["spend"]["target"] for name, card in cards.items()}
    costs = {
        name: each["usd"] / each["calls"] for name, each in spends.items() if each["calls"] and each["usd"] is not None
    }
    latencies = {name: card["latency_ms"]["p50"] for name, card in cards.items() if card["latency_ms"]}
    for amounts, title, shown in ((costs, "Cost of a call", _money), (latencies, "Median latency", "{:,g} ms".format)):
        if len(amounts) > 1 and any(amounts.values()):
            across, dimensions = _amounts(list(amounts.values()), shown), next(iter(cards.values()))["dimensions"]
            places = sorted(range(len(dimensions)), key=lambda place: not dimensions[place]["required"])
            found = (
                _scatter({n: (amounts[n], cards[n]["dimensions"][place]) for n in amounts}, across) for place in places
            )
            unknown = [name for name in cards if name not in amounts]
            return [each | {"across": title, "left_out": unknown} for each in found if each][:_MOST_SCATTERS]
    return []


def _money(usd: float) -> str:
    return dollars(usd).rstrip("0").rstrip(".") if usd else "$0"


def _scatter(targets: Mapping[str, tuple[float, Json]], across: Axis) -> Json | None:
    scored = sorted(
        (item for item in targets.items() if item[1][1]["sample_size"]), key=lambda item: -item[1][1]["score"]
    )
    if len({each["score"] for _, (_, each) in scored}) < 2:
        return None
    first = scored[0][1][1]
    ends = [first["threshold"], *(end for _, (_, each) in scored for end in each["ci_95"])]
    up = _rates(min(ends), max(ends))
    points: list[Json] = [
        {"name": name, "figures": each, "x": across.place(amount), "y": up.place(each["score"])}
        | {"span": [up.place(end) for end in each["ci_95"]], "label": up.place(each["score"]) + 4}
        for name, (amount, each) in scored
    ]
    named: list[Json] = []
    for point in points:  # labels that would touch are moved down, or left to the tooltip
        near = [each["label"] + _LINE_HEIGHT for each in named if abs(each["x"] - point["x"]) < 190]
        label = max([point["label"], *near])
        point["label"] = label if label <= min(point["label"] + 4 * _LINE_HEIGHT, BOTTOM + 8) else None
        named += [point] if point["label"] else []
    return {
        "name": first["name"],
        "points": points,
        "x": across.ticks,
        "y": up.ticks,
        "needed": up.place(first["threshold"]),
    }


def trends(runs: Sequence[Json], baseline: int | None) -> list[Json]:
    """A plot for each dimension, with a line for each of the latest targets. The runs come oldest first."""
    step = (RIGHT - LEFT - 30) / max(1, len(runs) - 1)
    places = {run["id"]: round(LEFT + 15 + step * (index if runs[1:] else 0.5), 1) for index, run in enumerate(runs)}
    targets = list(dict.fromkeys(name for run in reversed(runs) for name in _worst_first(run["targets"])))[:MOST_LINES]
    series: dict[str, dict[str, list[tuple[int, Json]]]] = {}
    for run in reversed(runs):
        for name in (each for each in targets if each in run["targets"]):
            for each in run["targets"][name]["dimensions"]:
                if each["sample_size"]:
                    series.setdefault(each["name"], {}).setdefault(name, []).insert(0, (run["id"], each))
    ticks = [(x, str(run_id)) for run_id, x in list(places.items())[:: -ceil(len(runs) / 8)]] if runs else []
    found = []
    for dimension, lines in series.items():
        needed = next(iter(lines.values()))[-1][1]["threshold"]
        ends = [needed, *(end for line in lines.values() for _, each in line for end in each["ci_95"])]
        up = _rates(min(ends), max(ends))
        drawn = [_line(name, targets.index(name), line, places, up) for name, line in lines.items()]
        found.append({"name": dimension, "lines": drawn, "x": ticks, "y": up.ticks, "needed": up.place(needed)})
    return [each | {"baseline": places.get(baseline)} for each in found]


def _worst_first(cards: Mapping[str, Json]) -> list[str]:
    return sorted(cards, key=lambda name: len(cards) > MOST_LINES and cards[name]["decision"] == "PASS")


def _line(name: str, style: int, results: Sequence[tuple[int, Json]], places: Mapping[int, float], up: Axis) -> Json:
    points = [
        {
            "run": run_id,
            "figures": each,
            "x": places[run_id] + _DODGE * (style + 1) // 2 * (-1) ** style,
            "y": up.place(each["score"]),
        }
        | {"span": [up.place(end) for end in each["ci_95"]]}
        for run_id, each in results
    ]
    return {"name": name, "style": style, "points": points, "steps": list(pairwise(points))}
