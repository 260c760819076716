"""The history file, and comparing a scorecard with its baseline there."""

import io
import sqlite3
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from contextlib import closing
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace

from jurat import jsonio
from jurat.datasets.json_rows import read_array
from jurat.errors import InputError
from jurat.scorers.results import DimensionResult
from jurat.sdk.card import Scorecard
from jurat.sdk.config import Config
from jurat.stats import mcnemar_p

_MUST_MATCH = {
    "suite_sha256": "the rows' questions or answer keys differ",
    "policy_sha256": "the thresholds, budgets, purpose or Jurat's version differ",
    "judge_model": "the judge differs",
    "judge_provider": "the judge's provider differs",
}
NO_BASELINE: dict[str, Any] = {"status": "missing_history", "baseline_label": "", "regressed": False}
NO_BASELINE |= {"reasons": ["no history file was given"], "dimensions": []}
_NO_ROWS = Raw(b"[]")
_FLIPS = "SELECT id, now.passed FROM now JOIN before USING (id) WHERE now.passed <> before.passed ORDER BY id"


class Past(Struct):
    """A dimension in a record."""

    name: str
    skipped: bool = False
    score: float | None = None
    ci_lo: float | None = None
    ci_hi: float | None = None
    n: int = 0
    passes: int = 0
    threshold: float = 1
    passed: bool | None = None
    rows: Raw = _NO_ROWS


class Record(Struct):
    timestamp: str
    dimensions: list[Past]
    label: str | None = ""
    dataset: str | None = ""
    judge_model: str | None = ""
    judge_provider: str | None = ""
    policy_sha256: str = ""
    suite_sha256: str = ""
    decision: str = ""
    overall_pass: bool = False
    regressed: bool = False


def records(path: Path) -> Iterator[tuple[int, Record]]:
    """Each record, oldest first and without its rows, after its place in the file."""
    place = number = 0
    while line := _line_at(path, place):
        number, size = number + 1, len(line)
        if size > 16 or bytes(line).strip():
            record = _parse(line, f"{path}, line {number}")
            record.dimensions = [replace(each, rows=_NO_ROWS) for each in record.dimensions]
            yield place, record
        place += size
        del line


def _line_at(path: Path, place: int) -> memoryview:
    """Mapped rather than read, since a record of a million rows is tens of megabytes."""
    try:
        with path.open("rb") as file:
            content = mmap(file.fileno(), 0, access=ACCESS_READ) if file.seek(0, 2) else b""
    except FileNotFoundError:
        content = b""
    except OSError as error:
        raise InputError(f"Cannot read the history {path} ({error.strerror}). Check the path.") from None
    return memoryview(content)[place : content.find(b"\n", place) + 1 or None]


def _parse(line: memoryview, where: str) -> Record:
    try:
        return msgspec.json.decode(line[3:] if bytes(line[:3]) == BOM_UTF8 else line, type=Record)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InputError(f"{where}: this is not a history record ({error}). Remove the line.") from None


def append(card: Scorecard, path: Path, label: str = "") -> None:
    named = {name: getattr(card, name) for name in ("dataset", "decision", "overall_pass", *_MUST_MATCH)}
    record = {
        "timestamp": card.generated_at,
        "label": label,
        **named,
        "regressed": bool(card.comparison.get("regressed")),
    }
    line = bytearray(jsonio.dumps(record)[:-1] + b',"dimensions":[')
    for index, each in enumerate(card.dimensions):
        figures = each.summary()
        past = {name: figures[name] for name in ("name", "skipped", "score", "passes", "threshold", "passed")}
        past |= {"n": figures["sample_size"], "ci_lo": figures["ci_95"][0], "ci_hi": figures["ci_95"][1]}
        line += b"," * bool(index) + jsonio.dumps(past)[:-1] + b',"rows":['
        for number, row in enumerate(each.rows):
            unscored = {} if row.status in ("PASS", "FAIL") else {"status": row.status}
            line += b"," * bool(number) + jsonio.dumps({"id": row.row_id, "passed": row.passed, **unscored})
        line += b"]}"
    line += b"]}\n"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a+b") as file:
            if file.seek(max(0, file.seek(0, 2) - 1)) and file.read(1) != b"\n":
                line[:0] = b"\n"
            file.write(line)  # in one piece, so that two runs do not mix their records
    except OSError as error:
        raise InputError(f"Cannot write the history {path} ({error.strerror}). Choose another place.") from None


def compare_as_configured(card: Scorecard, config: Config) -> None:
    path, required = config.place("history.path"), config.get("gate.fail_on_regression")
    card.comparison = compare(card, path, config.get("history.baseline"), required=required) if path or required else {}


def compare(card: Scorecard, path: Path | None, label: str = "", *, required: bool) -> dict[str, Any]:
    """Against the newest record with the label, or without one, the newest comparable PASS."""
    found = NO_BASELINE | {"required": required, "baseline_label": label}
    reasons, baseline = [f'no run is labelled "{label}"' if label else "no earlier run is on record"], None
    for place, record in records(path) if path else ():
        # A run that failed by regressing is never the baseline, or running it again would pass.
        if label and (record.label != label or (record.regressed and not record.overall_pass)):
            continue
        obstacles = [said for name, said in _MUST_MATCH.items() if (getattr(record, name) or "") != getattr(card, name)]
        if record.decision not in (("PASS", "FAIL") if label else ("PASS",)):
            obstacles.append(f"its decision was {record.decision or 'not recorded'}")
        found["status"], reasons = "incomparable", obstacles
        if not obstacles or (label and record.decision in ("PASS", "FAIL")):
            baseline = None if obstacles else place
    if path is None or baseline is None:
        return found | {"reasons": reasons, "dimensions": []}
    record = _parse(_line_at(path, baseline), str(path))
    pasts = {each.name: each for each in record.dimensions}
    changes = [_change(each, pasts.get(each.name)) for each in card.dimensions]
    worse = any(each["status"] in ("regressed", "now failing") for each in changes)
    found |= {"status": "comparable", "regressed": worse or (record.decision == "PASS" and not all(card.gates))}
    named = {"baseline_label": record.label or "", "baseline_timestamp": record.timestamp}
    return found | named | {"reasons": [], "dimensions": changes}


def _change(now: DimensionResult, past: Past | None) -> dict[str, Any]:
    figures, before = now.summary(), past.score if past and past.n else None
    found = {"name": now.name, "status": _status(figures, past), "score": figures["score"], "baseline_score": before}
    if past is None or before is None or figures["score"] is None:
        return found | {"delta": None, "newly_failing": [], "newly_passing": [], "mcnemar_p": None}
    rows = (row for _, row in read_array(io.TextIOWrapper(io.BytesIO(past.rows), "utf-8")) if isinstance(row, dict))
    lost, gained = flips(
        ((row.get("id"), bool(row.get("passed"))) for row in rows if "status" not in row),
        ((row.row_id, row.passed) for row in now.rows if row.status in ("PASS", "FAIL")),
    )
    found |= {"delta": round(figures["score"] - before, 4), "newly_failing": lost, "newly_passing": gained}
    return found | {"mcnemar_p": float(f"{mcnemar_p(len(gained), len(lost)):.4g}")}


def _status(now: dict[str, Any], past: Past | None) -> str:
    if past is None:
        return "new"
    if not past.n or not now["sample_size"]:
        return "skipped"
    if {past.passed, now["passed"]} == {True, False}:
        return "now passing" if now["passed"] else "now failing"
    if now["score"] < (past.ci_lo or 0):
        return "regressed"
    return "improved" if past.ci_hi is not None and now["score"] > past.ci_hi else "stable"


def flips(before: Iterable[tuple[Any, bool]], now: Iterable[tuple[Any, bool]]) -> tuple[list[str], list[str]]:
    """The ids that went from a pass to a failure, and the other way. A row that either left unscored is neither."""
    found: tuple[list[str], list[str]] = ([], [])
    with closing(sqlite3.connect("")) as scratch:
        for table, rows in (("before", before), ("now", now)):
            scratch.execute(f"CREATE TABLE {table} (id TEXT, passed INT)")
            scratch.executemany(f"INSERT INTO {table} VALUES (?, ?)", rows)
        for name, passed in scratch.execute(_FLIPS):
            found[passed].append(name)
    return found
