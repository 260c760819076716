"""The audit trail. An entry is written in the transaction of the change that it records, and never altered."""

import logging
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, insert, select

from jurat_models.actors import Actor
from jurat_models.dialects import Now
from jurat_models.paging import Page, as_dict, equal, newest
from jurat_models.store import Store
from jurat_models.tables import audit

log = logging.getLogger(__name__)
Entry = dict[str, Any]


def note(
    db: Connection,
    actor: Actor,
    action: str,
    detail: Mapping[str, Any],
    project: str | None = None,
    run_id: int | None = None,
) -> int:
    why = {"reason": detail["reason"]} if action.startswith("run.") and detail and detail.get("reason") else {}
    log.info("%s", action, extra={"run_id": run_id, "project": project, "actor": actor.name} | why)
    entry = {"actor": actor.name, "proof": actor.proof, "action": action, "detail": detail}
    creation = insert(audit).values(entry | {"at": Now(), "project": project, "run_id": run_id})
    return int(db.execute(creation.returning(audit.c.id)).scalar_one())


def of_run(db: Connection, run_id: int) -> list[Entry]:
    return list(map(as_dict, db.execute(select(audit).filter_by(run_id=run_id).order_by(audit.c.id))))


def listed(store: Store, actor: Actor, page: Page, filters: Mapping[str, Any]) -> list[Entry]:
    """Entries about accounts and the server belong to no project, and are for admins."""
    query = select(audit).where(actor.scope(audit.c.project), *equal(audit, **filters))
    query = query if actor.has("admin") else query.where(audit.c.project.is_not(None))
    with store.read() as db:
        return list(map(as_dict, newest(db, query, audit.c.id, page)))
