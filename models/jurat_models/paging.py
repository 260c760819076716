"""Reading a long table a page at a time, with no transaction open between pages."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, Row, Select

from jurat_models.dialects import iso
from jurat_models.store import Store

PAGE_BYTES = 2**20
_MOST_ROWS = 2000
Query = Select[*tuple[Any, ...]]


class Page(NamedTuple):
    limit: int = 100
    cursor: int | None = None


def scan(store: Store, query: Query, key: ColumnElement[int], after: int = -1) -> Iterator[Row[*tuple[Any, ...]]]:
    """The query's rows in order of `key`, its first column. Its last is text, whose length sizes the pages."""
    size = 20
    while True:
        with store.read() as db:
            page = db.execute(query.where(key > after).order_by(key).limit(size)).all()
        yield from page
        if len(page) < size:
            return
        after = page[-1][0]
        size = max(1, min(_MOST_ROWS, size * 4, size * PAGE_BYTES // sum(len(row[-1]) for row in page)))


def newest(db: Connection, query: Query, key: ColumnElement[int], page: Page) -> Sequence[Row[*tuple[Any, ...]]]:
    """One page in falling order of `key`, and one row more if there is a next."""
    query = query if page.cursor is None else query.where(key < page.cursor)
    return db.execute(query.order_by(key.desc()).limit(page.limit + 1)).all()


def equal(table: FromClause, **values: Any) -> list[ColumnElement[bool]]:
    """Conditions for the filters that were given."""
    return [table.c[name] == value for name, value in values.items() if value is not None]


def as_dict(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    """A row as the API gives it, with its times in ISO 8601."""
    return {
        str(name): iso(value) if value is not None and (name == "at" or name.endswith("_at")) else value
        for name, value in row._mapping.items()
    }


def sha256_of(blocks: Iterable[bytes]) -> str:
    total = sha256()
    for block in blocks:
        total.update(block)
    return total.hexdigest()
