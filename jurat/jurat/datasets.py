"""Reading a JSONL dataset as a stream, with a line number for every fault."""

import io
import json
import sqlite3
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from jurat import jsonio
from jurat.errors import Problems, quote
from jurat.fields import lookup

MAX_LINE = 16 * 2**20
_SHAPE = "A dataset is JSONL: one whole JSON object on each line."


class Line(NamedTuple):
    number: int  # from 1, not counting blank lines
    line: int
    fields: dict[str, Any]


def read_rows(file: IO[bytes], name: str, problems: Problems) -> Iterator[Line]:
    """Yield each readable row of a seekable file, and note the others in `problems`."""
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    # Undecodable bytes survive as surrogates, so that the fault is reported on its own line.
    lines = io.TextIOWrapper(file, encoding, errors="surrogateescape")
    number = line = 0
    try:
        for line, text in enumerate(iter(lambda: lines.readline(MAX_LINE + 1), ""), 1):
            if len(text) > MAX_LINE:
                problems.add(f"{name}, line {line}: a row may hold at most {MAX_LINE:,} characters. Split it.")
                return
            # Joining files that Windows saved leaves a byte-order mark on later lines.
            if text := text.lstrip("\ufeff").rstrip("\x1a").rstrip():
                number += 1
                if number == 1 and text.startswith("["):
                    problems.add(f"{name}, line {line}: this is a JSON array. {_SHAPE} `jq -c '.[]'` converts it.")
                    return
                try:
                    yield Line(number, line, _parse(text))
                except ValueError as error:
                    problems.add(f"{name}, line {line}: {error}")
    except UnicodeError:
        problems.add(f"{name}, after line {line}: this is not {encoding} text. Save the file as UTF-8.")
    if not number:
        problems.add(f"{name}: there are no rows. Write one JSON object on each line.")


def _parse(text: str) -> dict[str, Any]:
    try:
        fields = jsonio.loads(text)
    except UnicodeError:
        raise ValueError("this is not UTF-8 text. Save the file as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON at column {error.colno} ({error.msg}). {_SHAPE}") from None
    except ValueError as error:
        raise ValueError(f"the row cannot be read: {error}.") from None
    if not isinstance(fields, dict):
        raise ValueError(f"the row is not a JSON object. {_SHAPE}")
    return fields


def case_id(fields: dict[str, Any], id_field: str, number: int) -> str:
    value = lookup(fields, id_field, None)
    if isinstance(value, dict | list | bool):
        raise ValueError(f'"{id_field}" must be text or a number.')
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # pandas writes 7.0 for 7 once a column has a gap
    return f"row-{number}" if value is None else str(value).strip() or f"row-{number}"


class SeenIds:
    """Finds duplicate ids in flat memory, by keeping them in a temporary table on disk."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE seen (id TEXT PRIMARY KEY, line INT) WITHOUT ROWID")

    def add(self, case: str, line: int) -> None:
        try:
            self._db.execute("INSERT INTO seen VALUES (?, ?)", (case, line))
        except sqlite3.IntegrityError:
            [first] = self._db.execute("SELECT line FROM seen WHERE id = ?", (case,)).fetchone()
            raise ValueError(
                f"duplicate id {quote(case)}, first used on line {first}. Give each row its own id."
            ) from None

    def close(self) -> None:
        self._db.close()
