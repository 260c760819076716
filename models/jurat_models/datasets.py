"""Storing a dataset once, and reading its rows back."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

from sqlalchemy import Connection, Text, bindparam, cast, func, select, update

from jurat import jsonio
from jurat.datasets import Line, SeenIds, case_id, read_rows
from jurat.errors import DatasetError, NotFound, Problems
from jurat_models.dialects import Now, insert_many, insert_new
from jurat_models.paging import PAGE_BYTES, scan
from jurat_models.store import Store
from jurat_models.tables import cases, datasets

_BATCH_ROWS = 2000


class Dataset(NamedTuple):
    id: int
    rows: int
    bytes: int
    id_field: str


_DESCRIBE = select(*(datasets.c[name] for name in Dataset._fields))
# One value rather than many rows: SQLite's driver gives up the interpreter lock for each row that it reads.
_FETCH = select(func.aggregate_strings(cast(cases.c.number, Text) + " " + cases.c.fields, "\n")).where(
    cases.c.dataset_id == bindparam("dataset"), cases.c.number.between(bindparam("first"), bindparam("last"))
)


def add(store: Store, stream: IO[bytes], name: str, id_field: str = "id") -> Dataset:
    """Validate and store a JSONL file, or find the same bytes stored already."""
    # Spooled first, so that a slow upload holds no transaction open.
    with TemporaryFile() as file:
        copyfileobj(stream, file)
        size = file.tell()
        file.seek(0)
        identity = {"sha256": hashlib.file_digest(file, "sha256").hexdigest(), "id_field": id_field}
        file.seek(0)
        with store.write() as work:
            values = identity | {"name": name, "rows": 0, "bytes": size, "created_at": Now()}
            if new_id := insert_new(work.db, datasets, values):
                rows = _insert_rows(work.db, new_id, file, name, id_field)
                work.db.execute(update(datasets).where(datasets.c.id == new_id).values(rows=rows))
            return Dataset(*work.db.execute(_DESCRIBE.filter_by(**identity)).one())


def _insert_rows(db: Connection, dataset_id: int, file: IO[bytes], name: str, id_field: str) -> int:
    problems = Problems(DatasetError)
    batch: list[tuple[int, int, int, str]] = []
    size = count = 0
    with closing(SeenIds()) as seen:
        for count, line, fields in read_rows(file, name, problems):
            try:
                seen.add(case_id(fields, id_field, count), line)
            except ValueError as error:
                problems.add(f"{name}, line {line}: {error}")
            batch.append((dataset_id, count, line, text := jsonio.dumps(fields).decode()))
            size += len(text)
            if size > PAGE_BYTES or len(batch) == _BATCH_ROWS:
                insert_many(db, cases, batch)
                batch, size = [], 0
    problems.raise_any()
    insert_many(db, cases, batch)
    return count


def describe(db: Connection, dataset_id: int) -> Dataset:
    row = db.execute(_DESCRIBE.where(datasets.c.id == dataset_id)).first()
    if row is None:
        raise NotFound(f"There is no dataset {dataset_id}. Upload it with POST /api/v1/datasets.")
    return Dataset(*row)


def all_rows(store: Store, dataset_id: int) -> Iterator[Line]:
    query = select(cases.c.number, cases.c.line, cases.c.fields).where(cases.c.dataset_id == dataset_id)
    for number, line, fields in scan(store, query, cases.c.number):
        yield Line(number, line, jsonio.trusted(fields))


def fetch(db: Connection, dataset_id: int, numbers: range) -> dict[int, dict[str, Any]]:
    joined = db.scalar(_FETCH, {"dataset": dataset_id, "first": numbers[0], "last": numbers[-1]})
    pairs = (line.partition(" ") for line in (joined or "").split("\n"))
    return {int(number): jsonio.trusted(fields) for number, _, fields in pairs}
