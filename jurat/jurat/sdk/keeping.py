"""Adding a run's failed cases to a regression dataset, whose rows people may since have edited."""

from collections import Counter
from collections.abc import Iterable, Iterator
from hashlib import blake2s
from itertools import chain, count
from pathlib import Path
from typing import Any

from jurat.datasets.ids import label
from jurat.scorers.policy import OBSERVED, canonical
from jurat.sdk.files import each_row, write_dataset

Row = dict[str, Any]


def add_to(path: Path, rows: Iterable[Row]) -> tuple[Counter[str], int]:
    """Gives how many were added from each suite, and how many were there already. Without rows, it writes nothing."""
    added, known = Counter[str](), Counter[bool]()
    seen: dict[str, bytes] = {}

    def kept() -> Iterator[Row]:
        for row in each_row(path, None) if path.is_file() and path.stat().st_size else ():
            seen[label(row.get("id"))] = _asked(row)
            yield row

    def new() -> Iterator[Row]:
        for row in rows:
            # Another dataset may have given the same id, such as row-3, to another case.
            name, asked = label(row["id"]), _asked(row)
            free = next(each for each in _names(name) if seen.get(each, asked) == asked)
            known[free in seen] += 1
            if free not in seen:
                added[row["_regression"]["suite"]] += 1
                yield row | {"id": free} if free != name else row

    rows = iter(rows)
    if (first := next(rows, None)) is not None:
        rows = chain([first], rows)
        write_dataset(chain(kept(), new()), path)
    return added, known[True]


def _names(name: str) -> Iterator[str]:
    return chain([name], (f"{name}~{number}" for number in count(2)))


def _asked(row: Row) -> bytes:
    """Its input or, without one, all that was not observed. A label that someone has corrected makes no new case."""
    rest = {name: value for name, value in row.items() if name not in OBSERVED and name != "id"}
    return blake2s(canonical([row["input"], row.get("user_turns")] if "input" in row else rest), digest_size=8).digest()
