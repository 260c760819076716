"""A pairwise run's ranking in words."""

from collections.abc import Iterator

from jurat.errors import counted
from jurat.reports.figures import Figures, Table, between, percent, some

_MOST_PAIRS = 100
_FICKLE = 0.2


def sentences(ranking: Figures) -> list[str]:
    said = [_leader(ranking), *_of_the_judge(ranking)]
    if unscored := sum(each["unscored"] for each in ranking["pairs"]):
        open_still = sum(each["hangs_on_errors"] for each in ranking["pairs"])
        matter = f", and could change the verdict on {counted(open_still, 'pair')}" if open_still else ""
        said.append(f"The ratings leave out {counted(unscored, 'trial')} that could not be judged{matter}. Retry them.")
    return said


def _leader(ranking: Figures) -> str:
    if not (rated := ranking["targets"]):
        return "There is no ranking, since the pairs that were judged do not link every target to the others."
    best = rated[0]["target"]
    met = {
        (pair["second"] if pair["first"] == best else pair["first"]): pair
        for pair in ranking["pairs"]
        if best in (pair["first"], pair["second"])
    }

    def is_beaten(other: Figures) -> bool:
        if pair := met.get(other["target"]):
            return bool(pair["verdict"] == ("better" if pair["first"] == best else "worse"))
        return bool(other["rank_95"][0] > 1) and not any(each["hangs_on_errors"] for each in ranking["pairs"])

    if close := [each["target"] for each in rated[1:] if not is_beaten(each)]:
        more = (met.get(close[0]) or {}).get("more_cases")
        advice = f" If the gap is real, about {counted(more, 'more case')} would settle it." if more else ""
        return f"The judge does not clearly prefer {best} to {some(close)}.{advice}"
    return f"The judge prefers {best} to {rated[1]['target'] if len(rated) == 2 else 'every other target'}."


def _of_the_judge(ranking: Figures) -> Iterator[str]:
    if bias := ranking["position_bias"]:
        low, high = bias["ci_95"]
        leaning = (
            "favours the answer shown first" if low > 0.5 else "favours the one shown second" if high < 0.5 else ""
        )
        advice = " Try a stronger judge, or a sharper criterion." * (bias["flip_rate"] > _FICKLE)
        yield (
            f"Swapping the order changed its mind in {percent(bias['flip_rate'])} of trials, which count as ties. "
            f"It {leaning or 'shows no clear bias by position'}: it picked the first {percent(bias['picks_first'])} "
            f"of the time ({between(bias['ci_95'])}).{advice}"
        )
    if labels := ranking["labels"]:
        yield (
            "Of {labelled:,} labelled trials, it agreed with people on {right_as_given:,} in the order given, "
            "{right_swapped:,} swapped, and {right_in_both:,} in both."
        ).format(**labels)


def tables(ranking: Figures) -> list[Table]:
    rated = [
        (
            " to ".join(map(str, dict.fromkeys(each["rank_95"]))),
            each["target"],
            f"{each['rating']:.0f}",
            between(each["ci_95"], "{:.0f}".format),
        )
        for each in ranking["targets"] or ()
    ]
    records = [
        (
            each["first"],
            each["second"],
            *(f"{each[key]:,}" for key in ("wins", "ties", "losses", "unscored")),
            "-" if each["win_rate"] is None else percent(each["win_rate"]),
            between(each["ci_95"]),
            each["verdict"],
        )
        for each in ranking["pairs"][:_MOST_PAIRS]
    ]
    headings = ("First", "Second", "Wins", "Ties", "Losses", "Unscored", "Win rate", "95% interval", "First is")
    title = "Head to head" + f": the first {_MOST_PAIRS} pairs" * (len(ranking["pairs"]) > _MOST_PAIRS)
    found: list[Table] = [("Ranking", ("Rank", "Target", "Rating", "95% interval"), rated), (title, headings, records)]
    return [table for table in found if table[2]]
