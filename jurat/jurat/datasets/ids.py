"""A row's id, and finding those that are used twice."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from jurat.datasets.cells import number_as_text
from jurat.errors import quote
from jurat.fields import MissingField, lookup


def case_id(fields: dict[str, Any], id_field: str, number: int) -> str:
    value = lookup(fields, id_field, None)
    if value is None and id_field != "id":
        with suppress(MissingField):
            value = lookup(fields, id_field)
    if isinstance(value, dict | list | bool):
        raise ValueError(f'"{id_field}" must be text or a number.')
    return label(value) or f"row-{number}"


def label(value: object) -> str:
    return "" if value is None else number_as_text(value) if isinstance(value, float) else str(value).strip()


class SeenIds:
    """Finds duplicate ids. A temporary table `on_disk` keeps memory flat."""

    def __init__(self, *, on_disk: bool = True) -> None:
        self._db = sqlite3.connect("") if on_disk else None
        self._first_line: Callable[[str, int], int] = self._on_disk if on_disk else dict[str, int]().setdefault
        if self._db:
            self._db.execute("CREATE TABLE seen (id TEXT PRIMARY KEY, line INT) WITHOUT ROWID")
        self._count = 0

    def add(self, case: str, line: int) -> None:
        # Rows of a JSON array may share a line, so a count goes with it.
        self._count += 1
        mark = line << 32 | self._count & 0xFFFFFFFF
        if (first := self._first_line(case, mark)) != mark:
            raise ValueError(f"duplicate id {quote(case)}, first used on line {first >> 32}. Give each row its own id.")

    def _on_disk(self, case: str, mark: int) -> int:
        assert self._db
        try:
            self._db.execute("INSERT INTO seen VALUES (?, ?)", (case, mark))
        except sqlite3.IntegrityError:
            [mark] = self._db.execute("SELECT line FROM seen WHERE id = ?", (case,)).fetchone()
        return mark

    def close(self) -> None:
        if self._db:
            self._db.close()
