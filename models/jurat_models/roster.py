"""Which workers are alive."""

from sqlalchemy import Connection, delete, func, insert, or_, select

from jurat_models.dialects import Now
from jurat_models.store import Store
from jurat_models.tables import workers

ALIVE_FOR = 8
_COUNT = select(func.count()).where(workers.c.seen_at > Now() - ALIVE_FOR)


def check_in(store: Store, name: str) -> None:
    with store.write() as work:
        work.db.execute(delete(workers).where(or_(workers.c.name == name, workers.c.seen_at < Now() - 3600)))
        work.db.execute(insert(workers).values(name=name, seen_at=Now()))


def check_out(store: Store, name: str) -> None:
    with store.write() as work:
        work.db.execute(delete(workers).where(workers.c.name == name))


def alive(db: Connection) -> int:
    return db.scalar(_COUNT) or 0
