"""Numbers as the reports write them."""

from collections.abc import Sequence
from math import floor, log10
from typing import Any

from jurat.errors import clip

Figures = dict[str, Any]
Table = tuple[str, tuple[str, ...], Sequence[tuple[str, ...]]]


def percent(rate: float) -> str:
    return f"{rate:.1%}"


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def between(interval: Sequence[float] | None, shown: Any = percent) -> str:
    return " to ".join(map(shown, interval or ())) or "-"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "unknown"
    return f"${usd:,.2f}" if usd >= 1 or not usd else f"${usd:.{max(4, 1 - floor(log10(usd)))}f}"


def some(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(clip(name, 60) for name in names[:most]) + more or "-"
