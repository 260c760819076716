"""The history file, and comparing a scorecard with its baseline there."""

import io
from codecs import BOM_UTF8
from collections.abc import Iterator
from mmap import ACCESS_READ, mmap
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from jurat import jsonio, regression
from jurat.datasets.json_rows import read_array
from jurat.errors import InputError
from jurat.regression import NO_ROWS, Past
from jurat.sdk.card import Scorecard
from jurat.sdk.config import Config

_MUST_MATCH = {
    "suite_sha256": "the rows' questions or answer keys differ",
    "policy_sha256": "the thresholds, budgets, purpose or Jurat's version differ",
    "judge_model": "the judge differs",
    "judge_provider": "the judge's provider differs",
}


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
            record.dimensions = [replace(each, rows=NO_ROWS) for each in record.dimensions]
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
        line += b"," * bool(index) + jsonio.dumps(regression.as_past(each.summary()))[:-1] + b',"rows":['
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
    status = "missing_history"
    reasons, baseline = [f'no run is labelled "{label}"' if label else "no earlier run is on record"], None
    for place, record in records(path) if path else ():
        # A run that failed by regressing is never the baseline, or running it again would pass.
        if label and (record.label != label or (record.regressed and not record.overall_pass)):
            continue
        obstacles = [said for name, said in _MUST_MATCH.items() if (getattr(record, name) or "") != getattr(card, name)]
        if record.decision not in (("PASS", "FAIL") if label else ("PASS",)):
            obstacles.append(f"its decision was {record.decision or 'not recorded'}")
        status, reasons = "incomparable", obstacles
        if not obstacles or (label and record.decision in ("PASS", "FAIL")):
            baseline = None if obstacles else place
    if path is None or baseline is None:
        return regression.without_baseline(status, reasons, required=required, label=label)
    record = _parse(_line_at(path, baseline), str(path))
    lost_its_pass = record.decision == "PASS" and not all(card.gates)
    found = regression.compare(
        [each.summary() for each in card.dimensions], record.dimensions, lost_its_pass=lost_its_pass
    )
    scored = ((each.name, row) for each in card.dimensions for row in each.rows if row.status in ("PASS", "FAIL"))
    regression.add_flips(found, _results(record), ((name, row.row_id, row.row_id, row.passed) for name, row in scored))
    return found | {"required": required, "baseline_label": record.label or "", "baseline_timestamp": record.timestamp}


def _results(record: Record) -> Iterator[regression.Result]:
    for past in record.dimensions:
        for _, row in read_array(io.TextIOWrapper(io.BytesIO(past.rows), "utf-8")):
            if isinstance(row, dict) and "status" not in row:
                yield past.name, row.get("id"), None, bool(row.get("passed"))
