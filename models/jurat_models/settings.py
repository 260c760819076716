"""The server's settings that an admin may change."""

from typing import Any

from sqlalchemy import delete, select

from jurat_models import audit
from jurat_models.actors import Actor
from jurat_models.dialects import insert_if_new
from jurat_models.store import Store
from jurat_models.tables import settings

BUILDER = "builder"


def get(store: Store, name: str) -> Any:
    with store.read() as db:
        return db.scalar(select(settings.c.value).filter_by(name=name))


def put(store: Store, actor: Actor, name: str, value: Any) -> None:
    """None removes it."""
    with store.write() as work:
        work.db.execute(delete(settings).filter_by(name=name))
        if value is not None:
            work.db.execute(insert_if_new(work.db, settings).values(name=name, value=value))
        audit.note(work.db, actor, "setting.changed", {name: value})
