"""Users' regular expressions, with limits on time and size."""

import re
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from re import _parser  # type: ignore[attr-defined, unused-ignore]
from typing import Any

import regex

TIME_LIMIT = 1.0
MAX_REPEATS = 20_000
_GLANCE, _ALONE = 0.005, 0.05
# To `re` a brace that opens no count is itself, while `regex` reads /users/{id} as fuzzy matching.
_BRACE = re.compile(r"(\\N\{|\\.)|\{(?!\d+,?\d*\}|,\d*\})", re.DOTALL)


class _Budget(threading.local):
    seconds = TIME_LIMIT


_budget = _Budget()


@contextmanager
def at_a_glance() -> Iterator[None]:
    """Give up after a few milliseconds, for callers on the event loop who can try again off it."""
    _budget.seconds = _GLANCE
    try:
        yield
    finally:
        _budget.seconds = TIME_LIMIT


@lru_cache(maxsize=256)
def compiled(pattern: str, flags: int = 0) -> regex.Pattern[str]:
    """Compile Python's syntax with the `regex` engine, which, unlike `re`, can be interrupted."""
    try:
        # `regex` unrolls counted repeats while compiling, where no time limit applies.
        if _unrolled(_parser.parse(pattern)) > MAX_REPEATS:
            raise ValueError(f"the pattern's counted repeats multiply past {MAX_REPEATS:,}. Use + or *.")
        return regex.compile(_BRACE.sub(lambda found: found[1] or r"\{", pattern), flags)
    except (re.error, regex.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a valid regular expression ({error}).") from None


def first(pattern: regex.Pattern[str], text: str) -> regex.Match[str] | None:
    return _timed(lambda **limits: pattern.search(text, **limits))


def last(pattern: regex.Pattern[str], text: str) -> regex.Match[str] | None:
    return _timed(lambda **limits: next(iter(deque(pattern.finditer(text, **limits), maxlen=1)), None))


def _timed(search: Callable[..., regex.Match[str] | None]) -> regex.Match[str] | None:
    """The engine's clock counts the whole process, so a search that lets other threads run is timed with them."""
    try:
        return search(timeout=min(_budget.seconds, _ALONE), concurrent=False)
    except TimeoutError:
        if _budget.seconds <= _ALONE:
            raise
        return search(timeout=_budget.seconds, concurrent=True)


def _unrolled(node: Any) -> int:
    """How many times the parsed pattern's counted repeats copy their contents."""
    if isinstance(node, tuple) and len(node) == 2 and str(node[0]).endswith("_REPEAT"):
        least, _, body = node[1]
        return int(max(least, 1) * max(_unrolled(body), 1))
    if isinstance(node, tuple | list | _parser.SubPattern):
        return sum(map(_unrolled, node))
    return 0
