"""Adding a run's failed cases to a regression dataset, whose rows people may since have edited."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, count
from pathlib import Path
from typing import Any

from jurat.datasets.ids import case_id
from jurat.fields import lookup
from jurat.sdk.files import each_row, write_dataset

Row = dict[str, Any]


def add_to(path: Path, rows: Iterable[Row]) -> tuple[Counter[str], int]:
    """Gives how many were added from each suite, and how many were there already. Without rows, it writes nothing."""
    added, known, rows = Counter[str](), Counter[bool](), iter(rows)
    if (first := next(rows, None)) is None:
        return added, 0
    names, digests = set[str](), set[str]()

    def kept() -> Iterator[Row]:
        for number, row in enumerate(each_row(path, None) if path.is_file() and path.stat().st_size else (), 1):
            names.add(case_id(row, lookup(row, "_regression.id_field", first["_regression"]["id_field"]), number))
            digests.add(lookup(row, "_regression.sha256", ""))
            yield row

    def new() -> Iterator[Row]:
        for row in chain([first], rows):
            about = row["_regression"]
            known[is_known := about["sha256"] in digests] += 1
            if not is_known:
                added[about["suite"]] += 1
                # Another dataset may have given the same id, such as row-3, to another case.
                name = row[about["id_field"]]
                free = next(each for each in chain([name], (f"{name}~{n}" for n in count(2))) if each not in names)
                names.add(free)
                yield row | {about["id_field"]: free}

    write_dataset(chain(kept(), new()), path)
    return added, known[True]
