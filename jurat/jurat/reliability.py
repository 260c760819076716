"""What repeated trials of a case say: pass^k, pass@k, consistency and the flaky cases."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby
from math import fsum
from operator import itemgetter
from typing import Any

from jurat.stats import all_of

_BY_CASE = "SELECT dimension, name, count(*), sum(passed) FROM results GROUP BY 1, 2 ORDER BY 1, 2"


@dataclass
class Reliability:
    dimension: str
    cases: int
    repeated_cases: int
    trials: int
    consistency: float  # the share of repeated cases that always had one outcome
    flaky_cases: list[str]
    k: int
    pass_hat_k: float | None  # the chance that k trials of a case all pass
    pass_at_k: float | None  # and that at least one does
    pass_hat_k_cases: int

    def to_dict(self) -> dict[str, Any]:
        return {name: round(value, 4) if isinstance(value, float) else value for name, value in vars(self).items()}


def reliability(results: Iterable[tuple[str, str, bool]], k: int) -> dict[str, Reliability]:
    """From each scored trial's dimension, case and outcome. A dimension without repeats is left out."""
    with closing(sqlite3.connect("")) as scratch:  # on disk, for flat memory
        scratch.execute("CREATE TABLE results (dimension TEXT, name TEXT, passed INT)")
        scratch.executemany("INSERT INTO results VALUES (?, ?, ?)", results)
        found = (_of(name, cases, k) for name, cases in groupby(scratch.execute(_BY_CASE), itemgetter(0)))
        return {each.dimension: each for each in found if each.repeated_cases}


def _of(dimension: str, cases: Iterable[tuple[str, str, int, int]], k: int) -> Reliability:
    shapes, flaky = Counter[tuple[int, int]](), []
    for _, case, trials, passes in cases:
        shapes[trials, passes] += 1
        if 0 < passes < trials:
            flaky.append(case)
    repeated = sum(count for (trials, _), count in shapes.items() if trials > 1)
    enough = [(trials, passes, count) for (trials, passes), count in shapes.items() if trials >= k]
    size = sum(count for _, _, count in enough)
    always = fsum(count * all_of(k, trials, passes) for trials, passes, count in enough)
    ever = fsum(count * (1 - all_of(k, trials, trials - passes)) for trials, passes, count in enough)
    total = sum(trials * count for (trials, _), count in shapes.items())
    found = Reliability(dimension, shapes.total(), repeated, total, 1.0, flaky, k, None, None, size)
    found.consistency -= len(flaky) / (repeated or 1)
    if size:
        found.pass_hat_k, found.pass_at_k = always / size, ever / size
    return found
