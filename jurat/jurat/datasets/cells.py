"""From a table's cell to a field's value. A cell stays text unless the field's type says otherwise."""

import ast
import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any

from jurat import jsonio
from jurat.datasets.row import KNOWN, CellKind
from jurat.errors import clip, quote
from jurat.fields import plain_name

_BOOLEANS = dict.fromkeys(("true", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0"), False
)
_GROUPING = re.compile(r"(?<=\d)[ \u00a0\u202f'\u2019](?=\d{3}(?!\d))|^\$ ?| ?\$$")
_WITH_POINT = re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?", re.ASCII)
_WITH_COMMA = re.compile(r"[-+]?(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?(?:[eE][-+]?\d{1,2})?", re.ASCII)
_BETWEEN_NAMES = re.compile(r"[,;|\r\n]")
_BETWEEN_TEXTS = re.compile(r"(?<!\d),|,(?!\d)|[;|\r\n]")
_LONGEST_LITERAL = 2**20


class Ambiguous(ValueError):
    """The cell could be read in two ways."""


def typed(kind: CellKind, cell: Any, *, decimal_point: bool = True) -> Any:
    """The cell as its kind. What cannot be read so is left as it is, for validation to name.

    Without `decimal_point` the file comes from a place where a point may group thousands.
    """
    if not isinstance(cell, str):
        if not jsonio.is_number(cell) or kind in ("number", "json"):
            return cell
        cell = number_as_text(cell)
    if kind == "text":
        return cell
    if not (text := cell.strip()):
        return None
    return _number(text, decimal_point) if kind == "number" else _READERS[kind](text)


def number_as_text(number: float) -> str:
    # pandas writes 7.0 for 7 once a column has a gap.
    return str(int(number) if isinstance(number, float) and number.is_integer() else number)


def _number(text: str, decimal_point: bool) -> Any:
    bare = _GROUPING.sub("", text)
    point = float(bare.replace(",", "")) if _WITH_POINT.fullmatch(bare) else None
    comma = float(bare.replace(".", "").replace(",", ".")) if _WITH_COMMA.fullmatch(bare) else None
    if point is not None and comma is not None and point != comma and not (decimal_point and "." in bare):
        readings = " or ".join(map(number_as_text, sorted([point, comma])))
        raise Ambiguous(f"{quote(text)} could be {readings}. Write it without a thousands mark, or add a decimal.")
    number = comma if point is None else point
    return text if number is None else int(number) if number.is_integer() and abs(number) < 2**53 else number


def _json(text: str) -> Any:
    with suppress(ValueError):
        return jsonio.loads(text, strict=True)
    if text[0] in "[{" and len(text) < _LONGEST_LITERAL:
        with suppress(ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
            value = ast.literal_eval(text)  # how pandas writes a list or a dict
            # Python would join the items of NumPy's ['a' 'b'] into one.
            if "".join(repr(value).split()) == "".join(text.split()):
                return jsonio.loads(jsonio.dumps(value))
    if text[0] in "[{":
        raise Ambiguous(f'{quote(text)} is not JSON. Correct it; a list looks like ["one", "two"].')
    return text


def _items(text: str) -> Any:
    return [number_as_text(each) if jsonio.is_number(each) else each for each in _json(text)]


def _list(text: str) -> Any:
    if text.startswith("["):
        return _items(text)
    if _BETWEEN_TEXTS.search(text):
        raise Ambiguous('it could be one item or several. Write it as a list: ["one", "two"].')
    return [text]


def _names(text: str) -> Any:
    return _items(text) if text[0] == "[" else [name for each in _BETWEEN_NAMES.split(text) if (name := each.strip())]


_READERS: dict[CellKind, Callable[[str], Any]] = {
    "boolean": lambda text: _BOOLEANS.get(text.lower(), text),
    "json": _json,
    "list": _list,
    "names": _names,
}


@lru_cache(maxsize=4096)
def field_name(heading: str) -> str:
    """The known field that a heading such as "Agent Output" stands for, else the heading."""
    name = plain_name(heading)
    return name if name in KNOWN else heading.strip()


def typed_row(cells: dict[str, Any], *, decimal_point: bool = True) -> dict[str, Any]:
    """A table's row, with its known fields named and typed."""
    row: dict[str, Any] = {}
    for heading, cell in cells.items():
        name = field_name(heading)
        try:
            if known := KNOWN.get(name):
                row[name] = typed(known.cell, cell, decimal_point=decimal_point)
            elif "." in name and (whole := KNOWN.get(name.partition(".")[0])) and whole.cell == "json":
                _nest(row, name.split("."), typed("json", cell))
            else:
                row[name] = cell
        except Ambiguous as error:
            raise Ambiguous(f'column "{clip(name, 200)}": {error}') from None
    return row


def _nest(row: dict[str, Any], path: list[str], value: Any) -> None:
    """Undo the flattening that gave a column such as usage.input_tokens."""
    if len(path) > jsonio.MAX_DEPTH:
        raise Ambiguous(f"its name is nested more than {jsonio.MAX_DEPTH} levels deep. Rename it.")
    if value is not None:
        for key in path[:-1]:
            if not isinstance(row.get(key), dict):
                row[key] = {}
            row = row[key]
        row[path[-1]] = value
