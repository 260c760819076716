"""The caps and halts that operators have put on endpoints."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import delete, insert, select

from jurat.calls.curbs import Curb
from jurat.errors import NotFound
from jurat_models import audit
from jurat_models.actors import Actor
from jurat_models.store import Store
from jurat_models.tables import curbs


def in_force(store: Store) -> list[Curb]:
    with store.read() as db:
        return [Curb(each.id, **each.terms) for each in db.execute(select(curbs).order_by(curbs.c.id))]


def add(store: Store, actor: Actor, terms: Mapping[str, Any]) -> Curb:
    with store.write() as work:
        curb_id = work.db.execute(insert(curbs).values(terms=terms).returning(curbs.c.id)).scalar_one()
        audit.note(work.db, actor, "curb.added", {"id": curb_id, **terms})
    return Curb(curb_id, **terms)


def lift(store: Store, actor: Actor, curb_id: int) -> Curb:
    with store.write() as work:
        if (terms := work.db.scalar(delete(curbs).filter_by(id=curb_id).returning(curbs.c.terms))) is None:
            raise NotFound(f"There is no curb {curb_id}. `jurat curb` lists them.")
        audit.note(work.db, actor, "curb.lifted", {"id": curb_id, **terms})
    return Curb(curb_id, **terms)
