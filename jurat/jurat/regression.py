"""Comparing a scorecard with its baseline, which may be a record in a history file, a run or another target."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

from msgspec import Raw, Struct

from jurat.stats import mcnemar_p

Figures = Mapping[str, Any]
Comparison = dict[str, Any]
Result = tuple[str, Any, Any, bool]  # of a scored row: a dimension, what it is paired by, its id, and whether it passed
NO_ROWS = Raw(b"[]")
_FLIPS = """SELECT name, now.id, now.passed FROM now JOIN before USING (name, pair)
            WHERE now.passed <> before.passed ORDER BY now.id"""


class Past(Struct):
    """A dimension of a baseline."""

    name: str
    skipped: bool = False
    score: float | None = None
    ci_lo: float | None = None
    ci_hi: float | None = None
    n: int = 0
    passes: int = 0
    threshold: float = 1
    passed: bool | None = None
    rows: Raw = NO_ROWS


def as_past(figures: Figures) -> dict[str, Any]:
    """A dimension's figures, under the names of a `Past`."""
    past = {name: figures[name] for name in ("name", "skipped", "score", "passes", "threshold", "passed")}
    return past | {"n": figures["sample_size"], "ci_lo": figures["ci_95"][0], "ci_hi": figures["ci_95"][1]}


def without_baseline(status: str, reasons: list[str], *, required: bool, label: str = "") -> Comparison:
    found = {"status": status, "baseline_label": label, "regressed": False}
    return found | {"reasons": reasons, "dimensions": [], "required": required}


def compare(now: Sequence[Figures], pasts: Sequence[Past], *, lost_its_pass: bool) -> Comparison:
    """What the figures alone show. `add_flips` adds what needs the rows."""
    by_name = {each.name: each for each in pasts}
    changes = [_change(each, by_name.get(each["name"])) for each in now]
    gating = [change["status"] for change, each in zip(changes, now, strict=True) if each["required"]]
    regressed = lost_its_pass or "regressed" in gating or "now failing" in gating
    return {"status": "comparable", "regressed": regressed, "reasons": [], "dimensions": changes}


def gates(comparison: Comparison) -> list[bool | None]:
    """What it adds to a decision. Like a control, a baseline can withhold a pass but not give one."""
    if not comparison.get("required"):
        return []
    return [False] if comparison["regressed"] else [] if comparison["status"] == "comparable" else [None]


def _change(now: Figures, past: Past | None) -> dict[str, Any]:
    score, before = now["score"], past.score if past and past.n else None
    delta = None if before is None or score is None else round(score - before, 4)
    return {"name": now["name"], "status": _status(now, past), "score": score, "baseline_score": before, "delta": delta}


def _status(now: Figures, past: Past | None) -> str:
    if past is None:
        return "new"
    if not past.n or not now["sample_size"]:
        return "skipped"
    if {past.passed, now["passed"]} == {True, False}:
        return "now passing" if now["passed"] else "now failing"
    if now["score"] < (past.ci_lo or 0):
        return "regressed"
    return "improved" if past.ci_hi is not None and now["score"] > past.ci_hi else "stable"


def add_flips(comparison: Comparison, before: Iterable[Result], now: Iterable[Result]) -> None:
    """Give each dimension the ids that went from a pass to a failure, and the other way."""
    flipped: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    with closing(sqlite3.connect("")) as scratch:
        for table, rows in (("before", before), ("now", now)):
            scratch.execute(f"CREATE TABLE {table} (name TEXT, pair TEXT, id TEXT, passed INT)")
            scratch.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
        for name, row, passed in scratch.execute(_FLIPS):
            flipped[name][passed].append(row)
    for change in comparison["dimensions"]:
        lost, gained = flipped[change["name"]]
        p = None if change["delta"] is None else float(f"{mcnemar_p(len(gained), len(lost)):.4g}")
        change |= {"newly_failing": lost, "newly_passing": gained, "mcnemar_p": p}
