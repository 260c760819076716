"""Rows from an XLSX workbook."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime, time
from itertools import islice, repeat
from typing import IO, Any
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils.escape import unescape

from jurat.datasets.cells import number_as_text
from jurat.datasets.lines import BadFile, Scanned, Unreadable
from jurat.datasets.tables import SAMPLED_ROWS, Grid, read_grid

MAX_UNPACKED = 2 * 2**30
MAX_ROWS = 2**20  # as in Excel
_ZEROS = re.compile("00+")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


def read_workbook(file: IO[bytes]) -> Scanned:
    archive = ZipFile(file)
    if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED:
        raise BadFile(f"a workbook may unpack to at most {MAX_UNPACKED >> 30} GiB. Save the rows as CSV.")
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which do not matter here
        values = load_workbook(file, read_only=True, data_only=True)
        formulas = load_workbook(file, read_only=True) if _has_formulas(archive) else None
    if sheet := _the_sheet([sheet for sheet in values.worksheets if sheet.sheet_state == "visible"]):
        yield from read_grid(_grid(sheet, formulas[sheet.title] if formulas else None, _is_uncalculated(archive)))


def _is_uncalculated(archive: ZipFile) -> bool:
    """Whether a library wrote it, leaving each formula's result as 0 or nothing for Excel to work out."""
    return any(
        b'fullCalcOnLoad="1"' in archive.read(name) for name in archive.namelist() if name.endswith("workbook.xml")
    )


def _has_formulas(archive: ZipFile) -> bool:
    for name in archive.namelist():
        if "worksheets/" in name:
            with archive.open(name) as part:
                tail = b""
                while block := part.read(2**20):
                    if _FORMULA.search(tail + block):
                        return True
                    tail = block[-16:]
    return False


def _the_sheet(sheets: list[Any]) -> Any:
    samples = {sheet: [cells for _, cells in islice(_grid(sheet), SAMPLED_ROWS)] for sheet in sheets}
    tables = [sheet for sheet in sheets if len(samples[sheet]) > 1]
    # One column of notes may stand beside the table.
    likely = [sheet for sheet in tables if any(len(cells) > 1 for cells in samples[sheet])] or tables
    if len(likely) > 1:
        titles = ", ".join(f'"{sheet.title}"' for sheet in likely)
        raise BadFile(f"several sheets hold rows ({titles}). Hide or remove all but one.")
    return likely[0] if likely else None


def _grid(sheet: Any, formulas: Any = None, uncalculated: bool = False) -> Grid:
    for line, (cells, written) in enumerate(zip(_rows(sheet), _rows(formulas), strict=False), 1):
        if not cells:
            continue
        if broken := next((cell for cell in cells if cell.data_type == "e"), None):
            yield line, Unreadable("bad_value", f"cell {broken.coordinate} is the error {broken.value}. Correct it.")
            continue
        texts = [_text(cell) for cell in cells]
        for place, cell in enumerate(written):
            # pandas saves text that starts with "=" as a formula that was never worked out.
            if cell.data_type == "f" and uncalculated and not cells[place].value and cells[place].data_type != "b":
                texts[place] = str(cell.value)
        if any(map(str.strip, texts)):
            yield line, texts + [""] * (sheet.width - len(texts))


def _rows(sheet: Any) -> Iterator[Any]:
    if sheet is None:
        yield from repeat(())
    sheet.reset_dimensions()  # some programs write a wrong size, and rows beyond it would be lost
    sheet.width = 0  # empty cells at a row's end are not stored
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > MAX_ROWS:  # the rows that a file skips are counted out one by one
            raise BadFile(f"a sheet may have at most {MAX_ROWS:,} rows. Save the rows as CSV.")
        if len(cells) > sheet.width:
            sheet.width = len(cells)
        yield cells


def _text(cell: Any) -> str:
    value = cell.value
    if value is None or isinstance(value, str):
        return unescape(value) if value and "_x" in value else value or ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | float):
        digits = number_as_text(value)
        return digits.zfill(len(cell.number_format)) if _ZEROS.fullmatch(cell.number_format) else digits
    return str(value.date() if isinstance(value, datetime) and value.time() == time() else value)
