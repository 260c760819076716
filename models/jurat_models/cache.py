"""The response cache's table."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select

from jurat_models.dialects import Now, insert_if_new
from jurat_models.store import Store
from jurat_models.tables import cache


def get(store: Store, keys: Sequence[str]) -> dict[str, str]:
    with store.read() as db:
        return dict(db.execute(select(cache.c.key, cache.c.answer).where(cache.c.key.in_(keys))).all())


def put(store: Store, answers: Mapping[str, str]) -> None:
    # In order of key, so that two workers with the same requests cannot deadlock.
    rows = [{"key": key, "answer": answer} for key, answer in sorted(answers.items())]
    with store.write() as work:
        work.db.execute(insert_if_new(work.db, cache).values(created_at=Now()), rows)
