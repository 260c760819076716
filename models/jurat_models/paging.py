"""Reading a long table a page at a time, with no transaction open between pages."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, Row, Select

from jurat_models.store import Store

PAGE_BYTES = 2**20
_MOST_ROWS = 2000


def scan(
    store: Store, query: Select[*tuple[Any, ...]], key: ColumnElement[int], after: int = -1
) -> Iterator[Row[*tuple[Any, ...]]]:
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
