"""Which workers are alive."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, delete, func, insert, or_, select

from jurat_models.dialects import Now
from jurat_models.store import Store
from jurat_models.tables import workers

ALIVE_FOR = 8
_COUNT = select(func.count()).where(workers.c.seen_at > Now() - ALIVE_FOR)


def check_in(store: Store, name: str, load: Mapping[str, Any] | None = None) -> None:
    with store.write() as work:
        work.db.execute(delete(workers).where(or_(workers.c.name == name, workers.c.seen_at < Now() - 3600)))
        work.db.execute(insert(workers).values(name=name, seen_at=Now(), load=load or {}))


def check_out(store: Store, name: str) -> None:
    with store.write() as work:
        work.db.execute(delete(workers).where(workers.c.name == name))


def alive(db: Connection) -> int:
    return db.scalar(_COUNT) or 0


def loads(db: Connection) -> list[dict[str, Any]]:
    """What each live worker last said of itself."""
    return [each or {} for each in db.scalars(select(workers.c.load).where(workers.c.seen_at > Now() - ALIVE_FOR))]
