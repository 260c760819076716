"""Rows from a grid of text: finding its header, and reading CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from statistics import median_low
from typing import IO, Any

from jurat.datasets.cells import Ambiguous, field_name, typed_row
from jurat.datasets.lines import MAX_LINE, NOT_UTF8, BadFile, Scanned, Unreadable, each_line
from jurat.datasets.row import KNOWN

SAMPLED_ROWS = 50
_SAMPLED_TEXT = 2**17
_SEPARATORS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"^0,\d|\d,(\d\d?|\d{4,})$")
_UNDECODED = re.compile("[\udc80-\udcff]")
Cells = Sequence[str]
Grid = Iterator[tuple[int, Cells | Unreadable]]


def known_names(cells: Cells) -> int:
    return sum(field_name(cell) in KNOWN for cell in cells if len(cell) < 40)


def header_place(sample: Sequence[Cells]) -> int:
    """Where the header is, among a table's first rows that are not empty. A title may stand above it."""
    widths = [1 + sum(bool(cell.strip()) for cell in cells[1:]) for cells in sample]
    needed = max(median_low(widths), min(2, widths[-1]))
    wide = next(place for place, width in enumerate(widths) if width >= needed)
    # Known names show the header where width does not: below a wide title, or above a broken row.
    named = max(range(min(len(sample), wide + 10)), key=lambda place: known_names(sample[place]))
    return named if known_names(sample[named]) >= (1 if named < wide else 2) else wide


def read_grid(grid: Grid, *, decimal_point: bool = True) -> Scanned:
    sample = list(islice(grid, SAMPLED_ROWS))
    readable = [(line, cells) for line, cells in sample if not isinstance(cells, Unreadable)]
    if not readable:
        yield from ((line, cells) for line, cells in sample if isinstance(cells, Unreadable))
        return
    start, header = readable[header_place([cells for _, cells in readable])]
    names = _names(header, start)
    numbers = [place for place, name in enumerate(names) if name in KNOWN and KNOWN[name].cell == "number"]
    written = (cells[place] for _, cells in readable for place in numbers if place < len(cells))
    decimal_point = decimal_point and not any(map(_DECIMAL_COMMA.search, written))
    for line, cells in chain(sample, grid):
        if isinstance(cells, Unreadable):
            yield line, cells
        elif line > start and cells != header:  # joined files repeat their header
            yield line, _row(names, cells, decimal_point)


def _names(header: Cells, line: int) -> list[str]:
    names = [field_name(cell) for cell in header]
    while not names[-1]:
        names.pop()
    name, count = Counter(filter(None, names)).most_common(1)[0]
    if count > 1:
        raise BadFile(f'two columns are called "{name}". Rename one, or add a header if there is none.', line)
    return names


def _row(names: list[str], cells: Cells, decimal_point: bool) -> dict[str, Any] | Unreadable:
    if len(cells) > len(names) and (extra := next((n for n in range(len(names), len(cells)) if cells[n].strip()), 0)):
        said = f"column {extra + 1} has no name in the header. Name it, or put quotes around a cell with a separator."
        return Unreadable("bad_value", said)
    named = dict(zip(names, cells, strict=False))
    named.pop("", None)  # such as the index that pandas writes
    try:
        return typed_row(named, decimal_point=decimal_point)
    except Ambiguous as error:
        return Unreadable("bad_value", str(error))


def read_separated(text: IO[str]) -> Scanned:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    sample = text.read(_SAMPLED_TEXT)
    text.seek(0)
    declared = _DECLARED.fullmatch(sample.partition("\n")[0])
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _fit(sample, each))
    padded = separator != "\t" and bool(re.match(rf"[\w\"]+({re.escape(separator)} +[\w\"]+)+\s*\n", sample))
    grid = _grid(text, separator, padded)
    return read_grid(islice(grid, 1, None) if declared else grid, decimal_point=separator != ";")


def _fit(sample: str, separator: str) -> tuple[int, float, int]:
    """How much like a table the text is, if this separates its cells."""
    rows: list[Cells] = []
    with suppress(csv.Error):
        for cells in islice(csv.reader(io.StringIO(sample, newline=""), delimiter=separator), SAMPLED_ROWS):
            rows += [cells] if any(map(str.strip, cells)) else []
    if not rows:
        return 0, 0, 0
    rows = rows[header_place(rows) :]
    width = len(rows[0])
    regular = sum(len(cells) == width for cells in rows) / len(rows) if width > 1 else 0
    return known_names(rows[0]), regular, width


def _grid(text: IO[str], separator: str, padded: bool) -> Grid:
    reader = csv.reader(each_line(text), delimiter=separator, strict=True, skipinitialspace=padded)
    line = 1
    try:
        for cells in reader:
            joined = "".join(cells)
            if not joined.isascii():
                cells[0] = cells[0].lstrip("\ufeff")
                if _UNDECODED.search(joined):
                    raise BadFile(NOT_UTF8, line)
            if joined.strip().strip("\x1a"):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        advice = 'Close each quoted cell, and write a " inside one as "".'
        raise BadFile(f"the row is not valid CSV ({error}). {advice}", line) from None
