"""A comparison and a leaderboard in words."""

from collections.abc import Sequence

from jurat.errors import counted
from jurat.reports.figures import Figures, Table, between, dollars, number, percent, some

HEADINGS = ("Dimension", "A", "B", "A minus B", "95% interval", "Adjusted p", "Cases", "A is")
BOARD_HEADINGS = ("Rank", "Target", "Score", "95% interval", "Unscored", "Cost a call", "p50", "p95", "Tied with")
_HOPELESS = 10**6
_NEGLIGIBLE = 0.03
_UNITS = {"latency": " ms", "cost": " dollars"}


def _is_mean(found: Figures) -> bool:
    return "lower_is_better" in found


def _gap(found: Figures, value: float) -> str:
    return number(value) if _is_mean(found) else f"{value * 100:.{2 if 0 < abs(value) < 0.001 else 1}f}"


def sentence(found: Figures, a: str, b: str, dimension: str) -> str:
    """What the figures come to, and what to do next."""
    on = f"on mean {dimension}" if _is_mean(found) else f"on {dimension}"
    if found["difference"] is None:
        return f"{a} and {b} cannot be compared {on}: no case was scored for both."
    lead, unit = found["difference"], _UNITS.get(dimension, "") if _is_mean(found) else " points"
    ahead = a if (lead > 0) != bool(found.get("lower_is_better")) else b
    size = f"{_gap(found, abs(lead))}{unit}"
    if found["verdict"] != "inconclusive":
        likely = between(sorted(map(abs, found["ci_95"])), lambda end: _gap(found, end))
        return f"{a} is {found['verdict']} than {b} {on}, by {size} (most likely {likely})."
    seen = f"{ahead} leads by {size} {on}" if lead else f"No gap shows between {a} and {b} {on}"
    if found["hangs_on_errors"]:
        unscored = counted(found["unscored_cases"], "case")
        return f"{seen}, but {unscored} with no score could change the answer. Resume the run to retry them."
    if found["interval"] == "anytime":
        return f"There is no telling {a} from {b} {on}, since one stopped early. Run them in full to settle it."
    if found["clusters"] == 1 < found["cases"]:
        return f"{seen}, but all the cases are in one cluster, which proves nothing. Add cases from others."
    if found["more_cases"] is None or found["more_cases"] > _HOPELESS:
        if (widest := max(map(abs, found["ci_95"] or [0]))) == 0:
            return f"{seen}."
        if widest <= _NEGLIGIBLE and not _is_mean(found):
            return f"{a} and {b} are level {on}: any gap is likely under {_gap(found, widest)}{unit}."
        return f"{seen}, but a gap of up to {_gap(found, widest)}{unit} could be missed. More cases would narrow that."
    several = f", with {found['questions_asked']} comparisons made at once" if found["questions_asked"] > 1 else ""
    more = counted(found["more_cases"], "more case") + ", in new clusters," * (found["clusters"] < found["cases"])
    return f"{seen}, which could be chance{several}. If the gap is real, about {more} would settle it."


def rows(comparison: Figures) -> list[tuple[str, ...]]:
    """Under HEADINGS."""
    return [
        _row(name, found)
        for each in comparison["dimensions"]
        for name, found in ((each["name"], each), (f"{each['name']}, mean", each["mean"]))
        if found
    ]


def _row(name: str, found: Figures) -> tuple[str, ...]:
    def signed(value: float) -> str:
        return "+" * (value > 0) + _gap(found, value)

    if found["difference"] is None:
        return name, *"-----", "0", found["verdict"]
    scores = map(number if _is_mean(found) else percent, (found["a"], found["b"]))
    p = "<0.0001" if found["adjusted_p"] < 1e-4 else f"{found['adjusted_p']:.2g}"
    return (
        name,
        *scores,
        signed(found["difference"]),
        between(found["ci_95"], signed),
        p,
        f"{found['cases']:,}",
        found["verdict"],
    )


def lines(comparison: Figures, most_flips: int) -> list[str]:
    """What follows the table."""
    said = []
    for each in comparison["dimensions"]:
        said += [found["sentence"] for found in (each, each["mean"]) if found]
        for side in "ab":
            if count := each["flipped"][f"{side}_ahead"]:
                names = each["flipped"][f"{side}_ahead_cases"][:most_flips]
                listed = f": {some(names, most_flips)}{', ...' * (count > len(names))}" if names else "."
                said.append(f"  {side.upper()} did better on {counted(count, 'case')}{listed}")
    if any(unmatched := comparison["unmatched"].values()):
        said.append(
            "Left out, since the other has no case with that content: {:,} of A's, {:,} of B's.".format(*unmatched)
        )
    if comparison["unshared_dimensions"]:
        said.append(f"Only one of them has: {some(comparison['unshared_dimensions'], 10)}.")
    return [*said, *comparison["remarks"]]


def leader(title: str, ranked: Sequence[Figures], *, on_errors: bool, stopped: bool) -> str:
    if not (first := [each for each in ranked if each["rank"] == 1]):
        return f"Nothing was scored on {title}."
    errors = " Errors leave some of the order open: retry them." * on_errors
    errors += " Stopping early blurs the order: run them in full to settle it." * stopped
    if len(first) == 1:
        close = first[0]["tied_with"]
        if not close and sum(each["rank"] is not None for each in ranked) == 1:
            return f"Only {first[0]['target']} was scored on {title}."
        but = f", but cannot be told from {some(close)}" if close else ""
        return f"{first[0]['target']} {'leads' if close else 'is best'} on {title}{but}.{errors}"
    said = f"Tied for first on {title}: {some([each['target'] for each in first])}."
    for key, word in (("cost_per_call_usd", "cheapest"), ("latency_ms", "fastest")):
        known = {each["target"]: each[key]["p50"] if key == "latency_ms" else each[key] for each in first if each[key]}
        if len(known) == len(first) and len(set(known.values())) > 1:
            pick, span = min(first, key=lambda each: known[each["target"]]), first[0]["ci_95"]
            # With few cases, a target that scored far worse is still tied, and is not one to suggest.
            if span and span[0] <= pick["score"] <= span[1]:
                return f"{said} Of those, {pick['target']} is the {word}.{errors}"
            break
    return said + errors


def _boards(found: Figures) -> list[tuple[str, Figures]]:
    return [
        (title, board)
        for each in found["dimensions"]
        for title, board in ((each["name"], each), (f"mean {each['name']}", each["mean"]))
        if board
    ]


def leaders(found: Figures) -> list[str]:
    return [board["sentence"] for _, board in _boards(found)]


def leaderboard(found: Figures) -> list[Table]:
    return [
        (
            f"Leaderboard: {title}",
            BOARD_HEADINGS,
            [_standing(each, is_mean="mean" not in board) for each in board["targets"]],
        )
        for title, board in _boards(found)
    ]


def _standing(row: Figures, *, is_mean: bool) -> tuple[str, ...]:
    shown, latency = number if is_mean else percent, row["latency_ms"]
    return (
        f"{row['rank']}{'=' * bool(row['tied_with'])}" if row["rank"] else "-",
        row["target"],
        "-" if row["score"] is None else shown(row["score"]),
        between(row["ci_95"], shown),
        f"{row['unscored']:,}",
        "-" if row["cost_per_call_usd"] is None else dollars(row["cost_per_call_usd"]),
        *(f"{latency[key]:,.0f} ms" if latency else "-" for key in ("p50", "p95")),
        some(row["tied_with"], 3),
    )
