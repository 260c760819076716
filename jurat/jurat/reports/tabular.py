"""A row for each trial, with columns for each dimension: CSV and Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from typing import Any

from jurat.errors import needs_extra
from jurat.jsonio import as_text
from jurat.reports.records import Summary, Trials, record
from jurat.results import Trial, Usage

_COLUMNS = {
    "run": "int64",
    **dict.fromkeys(("target", "suite", "case"), "string"),
    "trial": "int64",
    **dict.fromkeys(("status", "tags", "input", "output", "outcome", "error", "tool_calls", "model"), "string"),
    **dict.fromkeys(("latency_ms", "cost_usd"), "double"),
    **dict.fromkeys(("input_tokens", "output_tokens"), "int64"),
}
_PARTS = {"status": "string", "score": "double", "detail": "string"}
# What a spreadsheet would work out, bar a plain number.
_FORMULA = re.compile(r"[\t\r\n]|(?![-+]?\d+(\.\d+)?\Z)[\s\x00-\x1f]*[-=+@\uff0b\uff0d\uff1d\uff20]")
_GROUP_BYTES = 8 * 2**20


def _dimensions(summary: Summary) -> list[str]:
    card = next(iter(summary["targets"].values()))
    return [each["name"] for each in (*card["dimensions"], card["controls"]) if each]


def _columns(summary: Summary) -> dict[str, str]:
    results = {f"{name}.{part}": kind for name in _dimensions(summary) for part, kind in _PARTS.items()}
    return _COLUMNS | results | ({"requirements": "string"} if summary.get("coverage") else {})


def _rows(summary: Summary, trials: Trials) -> Iterator[list[Any]]:
    names = _dimensions(summary)
    for target in summary["targets"]:
        for trial in trials(target, None):
            yield _row(summary["id"], trial, names) + (
                [as_text(trial.requirements or [])] if summary.get("coverage") else []
            )


def _row(run: int | None, trial: Trial, dimensions: list[str]) -> list[Any]:
    found = record(trial)
    usage = found["usage"] or Usage()
    found |= {"run": run, "input_tokens": usage.sent, "output_tokens": usage.output_tokens, "tags": trial.tags}
    if not (trial.target_spend or trial.judge_spend):
        found["cost_usd"] = None  # or 0 would stand beside a recorded cost
    row = [as_text(found[name]) if isinstance(found[name], list) else found[name] for name in _COLUMNS]
    results = trial.by_dimension()
    for name in dimensions:
        checks = [check for check in trial.checks if check.name == name]
        scores = [check.score for check in checks if check.score is not None]
        mean = sum(scores) / len(scores) if scores else None
        row += [results.get(name), mean, "; ".join([check.detail for check in checks]) or None]
    return row


def as_csv(summary: Summary, trials: Trials) -> Iterator[str]:
    return csv_blocks(_columns(summary), _rows(summary, trials))


def csv_blocks(headings: Iterable[str], rows: Iterable[list[Any]]) -> Iterator[str]:
    block = io.StringIO()
    # All text is quoted, or where ";" separates cells a formula could begin in the middle of one.
    writer = csv.writer(block, quoting=csv.QUOTE_NONNUMERIC)
    block.write("\ufeff")  # Excel needs it to read UTF-8
    writer.writerow(map(_as_text, headings))
    for row in rows:
        writer.writerow(map(_as_text, row))
        if block.tell() > 2**16:
            yield _drain(block)
    yield _drain(block)


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _drain(block: Any) -> Any:
    content = block.getvalue()
    block.seek(0)
    block.truncate()
    return content


def as_parquet(summary: Summary, trials: Trials) -> Iterator[bytes]:
    with needs_extra("parquet"):  # now, before a reply has begun
        import pyarrow
        from pyarrow.parquet import ParquetWriter

    def blocks() -> Iterator[bytes]:
        schema, sink = pyarrow.schema(_columns(summary)), io.BytesIO()
        with ParquetWriter(sink, schema, compression="zstd") as writer:
            for group in _groups(_rows(summary, trials)):
                writer.write_batch(pyarrow.record_batch(list(zip(*group, strict=True)), schema=schema))
                yield _drain(sink)
        yield _drain(sink)

    return blocks()


def _groups(rows: Iterator[list[Any]]) -> Iterator[list[list[Any]]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += 8 * len(row) + sum([len(cell) for cell in row if type(cell) is str])
        if size > _GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
