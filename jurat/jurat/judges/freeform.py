"""A judge's replies to a scorer's own prompt, where Jurat knows neither the question nor the pass line."""

from collections import Counter
from collections.abc import Sequence
from math import inf
from statistics import median_high, median_low
from typing import Any

from jurat import jsonio
from jurat.errors import clip, quote
from jurat.results import Answer

UNREADABLE = "_parse_error"
Reply = dict[str, Any]


def read_reply(answer: Answer) -> Reply:
    """The reply's JSON object, or why it cannot be used."""
    text = answer.text or ""
    if answer.error:
        return {UNREADABLE: answer.error}
    try:
        reply: Reply = jsonio.loads(text[text.find("{") : text.rfind("}") + 1])
    except ValueError:
        return {UNREADABLE: f"its reply is not one JSON object: {quote(text)}"}
    for key, kind in (("score", int), ("refused", bool), ("followed", bool), ("reason", str)):
        if key in reply and (type(reply[key]) is not kind or (key == "score" and not 1 <= reply[key] <= 5)):
            return {UNREADABLE: f"its `{key}` cannot be {clip(jsonio.dumps(reply[key]).decode(), 40)}"}
    return reply


def combine(names: Sequence[str], replies: Sequence[Reply]) -> Reply:
    """A panel's reply: each number's lower median and each boolean's majority, if failed members could not move it."""
    if len(replies) == 1:
        return replies[0]
    good = [reply for reply in replies if UNREADABLE not in reply]
    cause = next((reply[UNREADABLE] for reply in replies if UNREADABLE in reply), "the judges are split")
    votes = {"votes": [{"judge": name} | reply for name, reply in zip(names, replies, strict=True)]}
    if len(good) * 2 <= len(replies):
        return {UNREADABLE: f"no majority: {cause}"} | votes
    combined = good[0] | votes
    for key in {key for reply in good for key, value in reply.items() if isinstance(value, int | float)}:
        values = [reply[key] for reply in good if isinstance(reply.get(key), int | float)]
        combined[key] = _agreed(values, len(replies))
        if combined[key] is None:
            return {UNREADABLE: f"no majority on `{key}`: {cause}"} | votes
    return combined


def _agreed(values: list[Any], seats: int) -> Any:
    if isinstance(values[0], bool):
        side, count = Counter(values).most_common(1)[0]
        return side if count * 2 > seats else None
    lost = seats - len(values)
    least = median_low(values + [-inf] * lost)
    return least if not lost or least == median_high(values + [inf] * lost) else None


def describe_panel(seats: Sequence[tuple[str, str]]) -> tuple[str, str]:
    """The model and provider that a scorecard names, given each judge's provider and model."""
    providers = ",".join(dict.fromkeys(provider for provider, _ in seats))
    return seats[0][1] if len(seats) == 1 else f"panel[{','.join(model for _, model in seats)}]", providers
