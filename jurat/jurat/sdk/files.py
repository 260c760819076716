"""Loading and writing datasets, and writing reports."""

import gzip
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from jurat import datasets, jsonio
from jurat.datasets.lines import Unreadable
from jurat.datasets.row import keep_non_finite
from jurat.errors import ConfigError, DatasetError, Problems
from jurat.registry import advice, load_plugins
from jurat.reports import FORMATS
from jurat.results import cause
from jurat.sdk import documents
from jurat.sdk.card import Scorecard
from jurat.sdk.records import Snapshot, scan_records
from jurat.sdk.registries import EXTRACTORS, REPORTERS

_NOT_WRITTEN = (".csv", ".tsv", ".xlsx", ".xls", ".parquet")


def load_dataset(path: str | Path, adapter: str | None = None) -> list[dict[str, Any]]:
    """The file's rows. A registered `adapter` turns each record into a row, or leaves it out."""
    return list(each_row(path, adapter))


def each_row(path: str | Path, adapter: str | None) -> Iterator[dict[str, Any]]:
    try:
        extract = EXTRACTORS.find(adapter) if adapter else None
    except ValueError as error:
        raise ConfigError(f"adapter: {error}") from None
    problems = Problems(DatasetError)
    with datasets.opened(path) as file:
        for _, line, record in datasets.read_rows(file, str(path), problems):
            try:
                row = extract(record) if extract else record
            except Exception as error:
                problems.add(f'{path}, line {line}: the adapter "{adapter}" failed on it: {cause(error)}')
            else:
                yield from () if row is None else [row]
    problems.raise_any()


def write_dataset(rows: Iterable[Any], path: str | Path) -> Path:
    """Save rows or a DataFrame as JSONL or, if the name ends in .json, as one array. Add .gz to compress it."""
    name = Path(path).name.lower()
    if name.removesuffix(".gz").endswith(_NOT_WRITTEN):
        raise DatasetError(f"{path}: a dataset is written as .jsonl or .json, which keep every type. Rename it.")
    content = _encoded(rows, as_array=name.removesuffix(".gz").endswith(".json"))
    return documents.save(Path(path), map(gzip.compress, content) if name.endswith(".gz") else content)


def _encoded(rows: Iterable[Any], *, as_array: bool) -> Iterator[bytes]:
    yield b"[\n" * as_array
    for index, batch in enumerate(Snapshot(keeps=False).batches(scan_records(rows))):
        lines = []
        for line, row in batch:
            try:
                if isinstance(row, Unreadable):
                    raise TypeError(row.message)
                lines.append(jsonio.dumps(keep_non_finite(row)))
            except TypeError as error:
                raise DatasetError(f"Row {line}: {error}") from None
        yield b",\n" * bool(index) + b",\n".join(lines) if as_array else b"\n".join([*lines, b""])
    yield b"\n]\n" * as_array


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
    return [documents.save(Path(out_dir, f"scorecard.{name}"), write(scorecard)) for name, write in writers.items()]
