"""Loading and writing datasets, and writing reports."""

import gzip
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jurat import datasets, jsonio
from jurat.datasets.lines import Unreadable
from jurat.datasets.row import keep_non_finite
from jurat.errors import ConfigError, DatasetError, Problems
from jurat.registry import advice, load_plugins
from jurat.reports import FORMATS
from jurat.saving import save
from jurat.sdk import documents
from jurat.sdk.card import Scorecard
from jurat.sdk.records import as_json, scan_records
from jurat.sdk.registries import REPORTERS

log = logging.getLogger(__name__)

_BLOCK = 2**20
_NOT_WRITTEN = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")


def load_dataset(path: str | Path, adapter: str | None = None) -> list[dict[str, Any]]:
    """The file's rows. A trace `adapter` turns each record into a row, or leaves it out."""
    return list(each_row(path, adapter))


def each_row(path: str | Path, adapter: str | None) -> Iterator[dict[str, Any]]:
    if adapter:
        from jurat.traces import Traces
        from jurat.traces.dropping import described

        traces = Traces(path, adapter)
        yield from traces.rows(as_given=True)
        traces.refuse_losses()
        for dropped in traces.dropped.values():
            log.warning("%s: %s", path, described(dropped))
        return
    problems = Problems(DatasetError)
    with datasets.opened(path) as file:
        yield from (row.fields for row in datasets.read_rows(file, str(path), problems))
    problems.raise_any()


def write_dataset(rows: Iterable[Any], path: str | Path) -> Path:
    """Save rows or a DataFrame as JSONL or, if the name ends in .json, as one array. Add .gz to compress it."""
    name = Path(path).name.lower()
    if name.removesuffix(".gz").endswith(_NOT_WRITTEN):
        raise DatasetError(f"{path}: a dataset is written as .jsonl or .json, which keep every type. Rename it.")
    content = _encoded(rows, as_array=name.removesuffix(".gz").endswith(".json"))
    return save(Path(path), map(gzip.compress, content) if name.endswith(".gz") else content)


def _encoded(rows: Iterable[Any], *, as_array: bool) -> Iterator[bytes]:
    block = bytearray(b"[\n" * as_array)
    for index, (line, row) in enumerate(scan_records(rows)):
        block += b",\n" * bool(index and as_array) + _line(line, row) + b"\n" * (not as_array)
        if len(block) > _BLOCK:
            yield bytes(block)
            block.clear()
    yield bytes(block) + b"\n]\n" * as_array


def _line(line: int, row: dict[str, Any] | Unreadable) -> bytes:
    if not isinstance(row, Unreadable):
        try:
            return jsonio.dumps(keep_non_finite(row))
        except (TypeError, ValueError, RecursionError):
            row = as_json(row)
    try:
        if isinstance(row, Unreadable):
            raise TypeError(row.message)
        return jsonio.dumps(keep_non_finite(row))
    except TypeError as error:
        raise DatasetError(f"Row {line}: {error}") from None


def writer_of(name: str) -> Callable[[Scorecard], Iterable[str | bytes]]:
    """A registered reporter, or any of a run's export formats."""
    load_plugins()
    if render := REPORTERS.get(name):
        return lambda card: [render(card)]
    if name == "json":
        return lambda card: _with_newline(documents.pieces(card.document()))
    if chosen := FORMATS.get("md" if name == "markdown" else name):
        return lambda card: chosen.write(card.summary(), card.trials)
    raise ConfigError(f'There is no report format "{name}". {advice(name, [*REPORTERS, *FORMATS])}')


def _with_newline(pieces: Iterator[bytes]) -> Iterator[bytes]:
    yield from pieces
    yield b"\n"


def write_reports(
    scorecard: Scorecard, out_dir: str | Path = ".", formats: Sequence[str] = ("md", "json", "html")
) -> list[Path]:
    """Write `scorecard.<format>` for each format, and give the paths."""
    writers = {name: writer_of(name) for name in ([formats] if isinstance(formats, str) else formats)}
    return [save(Path(out_dir, f"scorecard.{name}"), write(scorecard)) for name, write in writers.items()]
