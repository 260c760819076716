"""Finding the same case in two runs by its content, whatever its id or its place."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from jurat.errors import Refused, suggest
from jurat.inference.paired import Array
from jurat.reports.figures import some
from jurat.scorers.policy import OBSERVED, canonical

Row = Mapping[str, Any]
Rows = Callable[[], Iterable[tuple[str, Row]]]  # each row after its case's name, in the order of the layout
_ABOUT_THE_ROW = OBSERVED | {"id", "case_id", "cluster", "tags", "human_label"}
_SAMPLE = 50


class Matched(NamedTuple):
    """The numbers of the shared cases in each."""

    ours: Array
    theirs: Array
    remarks: list[str]


def match(a: Rows, b: Rows, beside: Collection[str] = (), ignored: Collection[str] = ()) -> Matched:
    """A field that only one side has is no part of the content, and nor are those `beside` the case."""
    present = _fields(a), _fields(b)
    for name in set(ignored).difference(*present):
        raise Refused(f'Neither has a field "{name}" to ignore. {suggest(name, present[0] | present[1])}')
    own = [each.difference(_ABOUT_THE_ROW, beside, ignored) for each in present]
    fields, lone = sorted(own[0] & own[1]), sorted(own[0] ^ own[1])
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
    by_name = sum(bool(keys[0][number][1]) for number, _ in pairs)
    if lone and 2 * by_name > len(pairs):
        raise Refused(
            f"The fields that both have do not tell their cases apart, and only one has {some(lone, 10)}. "
            f"Give the columns the same names or, if the ids are to be trusted, ignore them (--ignore {lone[0]})."
        )
    remarks = [f"Cases were matched without {some(lone, 10)}, which only one has."] * bool(lone)
    remarks += [f"Matched by id, since other cases have the same content: {by_name:,}."] * bool(by_name)
    return Matched(np.array([first for first, _ in pairs]), np.array([second for _, second in pairs]), remarks)


def content(row: Row, beside: Collection[str]) -> bytes:
    asked = row.keys() - _ABOUT_THE_ROW
    return canonical({name: row[name] for name in asked if name not in beside and row[name] not in (None, "")})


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
