"""Rows from typed columns: Parquet files and data frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import count
from math import isnan
from pathlib import PurePath
from typing import IO, Any

from jurat.datasets.cells import Ambiguous, field_name, typed_row
from jurat.datasets.lines import MAX_LINE, TOO_LONG, BadFile, Scanned, Unreadable
from jurat.datasets.row import keep_non_finite
from jurat.errors import needs_extra

_BATCH = 500
_MOST_PACKING = 500
_ALWAYS_UNPACKED = 256 * 2**20


def read_parquet(file: IO[bytes]) -> Scanned:
    with needs_extra("parquet"):
        from pyarrow.parquet import ParquetFile

    table = ParquetFile(file, buffer_size=2**20, pre_buffer=False)
    _refuse_twins(table.schema_arrow.names)
    rows = _unbatched(table.iter_batches(_batch_size(table.metadata, file.seek(0, 2)), use_threads=False))
    for index in (table.schema_arrow.pandas_metadata or {}).get("index_columns", ()):
        if isinstance(index, dict) and index["name"]:  # pandas saves an index of 1, 2, 3 as a note, not a column
            name, numbers = str(index["name"]), count(index["start"], index["step"])
            rows = ({name: number} | row for number, row in zip(numbers, rows, strict=False))
    return _rows(rows, structs=True)


def _batch_size(metadata: Any, packed: int) -> int:
    """How many rows to unpack at once. In a tightly packed file, each may repeat one huge value."""
    largest = 1
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        columns = map(group.column, range(group.num_columns))
        # The items of a list count too, since a run of equal ones is stored as one.
        size = sum(each.total_uncompressed_size + 8 * max(0, each.num_values - group.num_rows) for each in columns)
        largest = max(largest, size)
    if largest <= _MOST_PACKING * packed:
        return _BATCH
    if largest > _ALWAYS_UNPACKED:
        most = max(_ALWAYS_UNPACKED, _MOST_PACKING * packed) >> 20
        raise BadFile(f"a row group unpacks to over {most:,} MiB, the limit for its file's size. Save smaller groups.")
    return max(1, min(_BATCH, MAX_LINE // largest))


def _unbatched(batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    before = 0
    for batch in batches:
        is_large = batch.nbytes > MAX_LINE
        for number, row in enumerate(batch.to_pylist(maps_as_pydicts="lossy"), before + 1):
            if is_large and sum(len(str(cell)) for cell in row.values()) > MAX_LINE:
                raise BadFile(TOO_LONG, number)
            yield row
        before += len(batch)


def read_frame(frame: Any) -> Scanned | None:
    """The rows of a pandas, Polars or Arrow table, or None if it is not one."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if named := [name for name in frame.index.names if name is not None and name not in frame.columns]:
            frame = frame.reset_index(named)
        _refuse_twins(frame.columns)
        pages = (frame.iloc[start : start + 10 * _BATCH] for start in range(0, len(frame), 10 * _BATCH))
        return _rows((row for page in pages for row in _filled_cells(page)), structs=False)
    convert = getattr(frame, "to_dicts", None) or getattr(frame, "to_pylist", None)
    return _rows(convert(), structs=True) if convert else None


def _filled_cells(page: Any) -> list[dict[str, Any]]:
    """Column by column, since most cells of a frame that mixes dimensions are empty."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(page))]
    for name, column in page.items():
        filled = column.notna().to_numpy()
        for place, value in zip(filled.nonzero()[0].tolist(), column[filled].tolist(), strict=True):
            rows[place][str(name)] = value
    return rows


def _refuse_twins(headings: Iterable[Any]) -> None:
    for name, times in Counter(field_name(str(each)) for each in headings).items():
        if times > 1:
            raise BadFile(f'two columns are called "{name}". Rename one.')


def _rows(rows: Iterable[dict[str, Any]], *, structs: bool) -> Scanned:
    for number, cells in enumerate(rows, 1):
        try:
            yield (
                number,
                keep_non_finite(typed_row({name: _cell(plain(cell, structs)) for name, cell in cells.items()})),
            )
        except Ambiguous as error:
            yield number, Unreadable("bad_value", str(error))
        except (UnicodeError, RecursionError):
            yield number, Unreadable("bad_type", "a cell holds neither text nor JSON values. Remove that column.")


def _cell(value: Any) -> Any:
    # pandas turns a column of whole numbers into floats once it has a gap.
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value


def plain(value: Any, structs: bool = False, gaps: bool = True) -> Any:
    """JSON values for those of NumPy, Arrow, pandas and pydantic. Anything else is left as it is.

    With `gaps`, NaN is an empty cell.
    """
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, float | Decimal):
        return None if gaps and isnan(value) else float(value)
    if isinstance(value, Mapping):
        return dict(_members(value, structs, gaps))
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(each, structs, gaps) for each in value]
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, date | time | timedelta | str | PurePath):
        return str(getattr(value, "value", value) if isinstance(value, str) else value)
    if isinstance(value, bytes):
        return value.decode()
    convert = getattr(value, "tolist", None) or getattr(value, "model_dump", None)
    return plain(convert(), structs, gaps) if convert else value


def _members(mapping: Mapping[Any, Any], structs: bool, gaps: bool) -> Iterator[tuple[str, Any]]:
    # A struct column gives every row the keys of all the others, as nulls.
    return ((str(key), plain(each, structs, gaps)) for key, each in mapping.items() if each is not None or not structs)
