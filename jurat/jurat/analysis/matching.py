"""Finding the same case in two runs by its content, whatever its id or its place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from hashlib import blake2b
from typing import Any

import numpy as np

from jurat.errors import Refused
from jurat.inference.paired import Array
from jurat.scorers.policy import OBSERVED, canonical

Row = Mapping[str, Any]
Rows = Callable[[], Iterable[tuple[str, Row]]]  # each row after its case's name, in the order of the layout
_ABOUT_THE_ROW = OBSERVED | {"id", "case_id", "cluster", "tags", "human_label"}
_SAMPLE = 50


def match(a: Rows, b: Rows, ignored: Collection[str]) -> tuple[Array, Array]:
    """The numbers of the shared cases in each. A field that only one side has is no part of the content."""
    fields = sorted((_fields(a) & _fields(b)) - _ABOUT_THE_ROW - set(ignored))
    ours, theirs = _contents(a, fields), _contents(b, fields)
    # Cases that their content does not tell apart are told by their names.
    common = {digest for side in (ours, theirs) for digest, times in Counter(side.values()).items() if times > 1}
    keys = [
        [(digest, name if digest in common or not fields else "") for name, digest in side.items()]
        for side in (ours, theirs)
    ]
    places = {key: number for number, key in enumerate(keys[1])}
    pairs = [(number, places[key]) for number, key in enumerate(keys[0]) if key in places]
    if not pairs:
        raise Refused(f"The two have no case in common.{_why(a, b, fields)}")
    return np.array([first for first, _ in pairs]), np.array([second for _, second in pairs])


def _fields(rows: Rows) -> set[str]:
    found = set[str]()
    for _, row in rows():
        found.update([name for name, value in row.items() if value is not None])
    return found


def _contents(rows: Rows, fields: list[str]) -> dict[str, int]:
    """By case. Its repeats may be worded differently, and how many there are makes no difference."""
    contents: defaultdict[str, int] = defaultdict(int)
    seen = set[tuple[str, bytes]]()
    for name, row in rows():
        values = [None if (value := row.get(field)) == "" else value for field in fields]
        if (name, digest := blake2b(canonical(values), digest_size=12).digest()) not in seen:
            seen.add((name, digest))
            contents[name] += int.from_bytes(digest)
    return contents


def _why(a: Rows, b: Rows, fields: list[str]) -> str:
    firsts = [[row for _, (_, row) in zip(range(_SAMPLE), side(), strict=False)] for side in (a, b)]
    apart = [f for f in fields if not set.intersection(*({canonical(row.get(f)) for row in side} for side in firsts))]
    if apart and len(apart) < len(fields):
        return (
            f" They differ in {', '.join(apart[:10])}. If that is no part of a case, ignore it (--ignore {apart[0]})."
        )
    return " Run both on the same rows."
