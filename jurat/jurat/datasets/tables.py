"""Rows from a grid of text: finding its header, and reading CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from statistics import median_low
from typing import IO, Any

from jurat.datasets.cells import Ambiguous, field_name, typed_row
from jurat.datasets.lines import MAX_LINE, NOT_UTF8, TOO_LONG, BadFile, Scanned, Unreadable, each_line
from jurat.datasets.row import KNOWN

SAMPLED_ROWS = 50
_MOST_TITLE_ROWS = 12
_DATE = re.compile(r"\d[-/.]\d+[-/.]\d")
_SAMPLED_TEXT = 2**17
_SEPARATORS = ",\t;|"
_DECLARED = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"^0,\d|\d,(\d\d?|\d{4,})$")
_UNDECODED = re.compile("[\udc80-\udcff]")
Cells = Sequence[str]
Grid = Iterator[tuple[int, Cells | Unreadable]]


def known_names(cells: Cells) -> int:
    return sum(field_name(cell) in KNOWN for cell in cells if len(cell) < 40)


def _width(cells: Cells) -> int:
    return 1 + sum(bool(cell.strip()) for cell in cells[1:])  # the first may be empty, above an index


def header_place(sample: Sequence[tuple[int, Cells]]) -> int:
    """Where the header is, among a table's first rows that are not empty, each after its line."""
    widths = [_width(cells) for _, cells in sample]
    usual = max(median_low(widths), min(2, widths[-1]))
    for place, ((line, cells), width) in enumerate(zip(sample[:-1], widths, strict=False)):
        below = sample[place + 1 : place + _MOST_TITLE_ROWS]
        if known_names(cells) >= min(2, len(cells), width):
            return place
        is_narrow = (width == 1 and usual > 1) or width * 2 <= usual
        is_apart = any(after - before > 1 for (before, _), (after, _) in pairwise([(line, cells), *below][:3]))
        is_outdone = any(known_names(other) >= 2 and _width(other) > width for _, other in below)
        is_dated = below[0][0] > line + 1 and bool(_DATE.search(" ".join(cells)))
        if not (is_narrow or is_outdone or is_dated or (is_apart and width < usual)):
            return place
    return 0


def read_grid(grid: Grid, *, decimal_point: bool = True, lone_column: bool = False) -> Scanned:
    sample = list(islice(grid, SAMPLED_ROWS))
    readable = [(line, cells) for line, cells in sample if not isinstance(cells, Unreadable)]
    if not readable:
        yield from ((line, cells) for line, cells in sample if isinstance(cells, Unreadable))
        return
    start, header = readable[0 if lone_column else header_place(readable)]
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
    if sum(map(len, cells)) > MAX_LINE:
        return Unreadable("bad_value", TOO_LONG)
    if len(cells) > len(names) and (extra := next((n for n in range(len(names), len(cells)) if cells[n].strip()), 0)):
        said = f"column {extra + 1} has no name in the header. Name it, or put quotes around a cell with a separator."
        return Unreadable("bad_value", said)
    if split := _split_json(cells):
        return Unreadable("bad_value", f"column {split} starts JSON that a later one ends. Put quotes around the cell.")
    named = dict(zip(names, cells, strict=False))
    named.pop("", None)  # such as the index that pandas writes
    try:
        return typed_row(named, decimal_point=decimal_point)
    except Ambiguous as error:
        return Unreadable("bad_value", str(error))


def _split_json(cells: Cells) -> int | None:
    """The column in which an unquoted object or list begins, if a separator has cut it up."""
    for place, cell in enumerate(cells):
        if cell.startswith(('{"', '["')) and cell.count(cell[0]) > cell.count(
            closing := "}" if cell[0] == "{" else "]"
        ):
            return next((place + 1 for each in cells[place + 1 :] if each.count(closing) > each.count(cell[0])), None)
    return None


def read_separated(text: IO[str]) -> Scanned:
    csv.field_size_limit(max(MAX_LINE, csv.field_size_limit()))
    sample = text.read(_SAMPLED_TEXT)
    text.seek(0)
    declared = _DECLARED.fullmatch(sample.partition("\n")[0])
    separator = declared[1] if declared else max(_SEPARATORS, key=lambda each: _fit(sample, each))
    padded = separator != "\t" and bool(re.match(rf"[\w\"]+({re.escape(separator)} +[\w\"]+)+\s*\n", sample))
    lone = not any(_fit(sample, separator)[:2]) and sample.lstrip().partition("\n")[0].strip().isidentifier()
    grid = _grid(text, separator, padded)
    return read_grid(islice(grid, 1, None) if declared else grid, decimal_point=separator != ";", lone_column=lone)


def _fit(sample: str, separator: str) -> tuple[bool, float, int, int]:
    """How much like a table the text is, if this separates its cells. A title counts against it."""
    rows: list[tuple[int, Cells]] = []
    reader = csv.reader(io.StringIO(sample, newline=""), delimiter=separator)
    with suppress(csv.Error):
        for line, cells in enumerate(islice(reader, SAMPLED_ROWS)):
            rows += [(line, cells)] if any(map(str.strip, cells)) else []
    if not rows:
        return False, 0, 0, 0
    place = header_place(rows)
    header = rows[place][1]
    regular = sum(len(cells) == len(header) for _, cells in rows[place:]) / len(rows)
    # A lone word at the top, with no gap below it, is likelier the header of one column than a title.
    if len(header) == 1 or (place and rows[1][0] == 1 and len(rows[0][1]) == 1 and rows[0][1][0].isidentifier()):
        regular = 0
    return known_names(header) >= 2, regular, known_names(header), len(header) if regular else 0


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
