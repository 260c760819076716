"""A record's tokens, cost and duration."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from typing import Any

from jurat import jsonio
from jurat.adapters.replies import read_usage
from jurat.datasets.cells import Ambiguous, typed
from jurat.errors import quote
from jurat.fields import plain_name
from jurat.traces.messages import decoded
from jurat.traces.naming import Record

_TOKENS = {"input": "input_tokens", "prompt": "input_tokens", "output": "output_tokens", "completion": "output_tokens"}
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[., ]\d{3})+")


def measure(row: Record, record: Record) -> None:
    """Settle `usage`, `cost_usd` and `latency_ms`. One that is given but is no measurement goes in `unreadable`."""
    given = decoded(row.pop("usage", None))
    given = given if isinstance(given, dict) else record
    if usage := read_usage({name: _count(given[key]) for key, name in _counts(tuple(given))}):
        row["usage"] = {"input_tokens": usage.sent, "output_tokens": usage.output_tokens}
    seconds, start, end = (row.pop(name, None) for name in ("latency_s", "start", "end"))
    unit = 1000 if row.get("latency_ms") in (None, "") else 1
    written = {"cost_usd": (row.get("cost_usd"), 1), "latency_ms": (seconds if unit > 1 else row["latency_ms"], unit)}
    for name, (value, times) in written.items():
        row[name] = None if (number := _number(value)) is None else round(number * times, 12)
        if number is None and value not in (None, ""):
            row.setdefault("unreadable", {})[name] = f"{quote(jsonio.as_text(value), 40)} is no measurement"
    if row["latency_ms"] is None and start and end:
        row["latency_ms"] = _between(start, end)


@lru_cache(maxsize=256)
def _counts(keys: tuple[str, ...]) -> list[tuple[str, str]]:
    """The keys that count tokens, each with its usual name. The short ones count only among nothing but counts."""
    names = [(key, plain_name(key).rpartition(".")[2]) for key in keys]
    short = _TOKENS if all(name in (*_TOKENS, "total", "unit") or "cost" in name for _, name in names) else {}
    return [(key, short.get(name, name)) for key, name in names if "_tokens" in name or name in short]


def _count(value: Any) -> Any:
    if type(value) is int or isinstance(value, dict):
        return value
    number = int(re.sub(r"\D", "", value)) if isinstance(value, str) and _GROUPED.fullmatch(value) else _number(value)
    return None if number is None else round(number)


def _number(value: Any) -> float | None:
    try:
        number = typed("number", value) if isinstance(value, str) else value
    except Ambiguous:
        return None
    return number if jsonio.is_number(number) and 0 <= number <= 1e12 else None


def _between(start: Any, end: Any) -> float | None:
    """In milliseconds. A count since 1970 shows its unit by its size."""
    with suppress(ValueError, TypeError, OverflowError):
        if isinstance(start, str) and not start.replace(".", "", 1).isdecimal():
            return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() * 1000
        first, last = (int(each) if str(each).isdecimal() else float(each) for each in (start, end))
        unit = next((unit for unit in (1e9, 1e6, 1e3, 1) if first > 1e9 * unit), None)
        return unit and round((last - first) * 1000 / unit, 6)
    return None
