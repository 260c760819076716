"""Projects and their settings. One comes into being when it is first named."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, select, update

from jurat_models import audit
from jurat_models.actors import Actor
from jurat_models.dialects import Now, insert_if_new
from jurat_models.paging import as_dict
from jurat_models.store import Store
from jurat_models.tables import lanes, projects, runs

Project = dict[str, Any]


def spent(*which_runs: ColumnElement[bool]) -> ColumnElement[float]:
    """A project's total, for a query on projects."""
    total = select(func.coalesce(func.sum(lanes.c.spent), 0.0)).select_from(lanes).join(runs)
    return projects.c.charged + total.where(runs.c.project == projects.c.name, *which_runs).scalar_subquery()


_SHOWN = select(*(each for each in projects.c if each.name != "charged"), spent().label("spent_usd"))


def left(db: Connection, name: str, *which_runs: ColumnElement[bool]) -> float | None:
    """What its cap leaves, if it has one."""
    query = select(projects.c.max_cost - spent(*which_runs)).where(projects.c.name == name, projects.c.max_cost > 0)
    return db.scalar(query)  # type: ignore[no-any-return]


def charge(db: Connection, name: str, usd: float) -> None:
    ensure(db, name)
    db.execute(update(projects).filter_by(name=name).values(charged=projects.c.charged + usd))


def ensure(db: Connection, name: str) -> None:
    defaults = {"separate_duties": False, "binding_assignment": False, "created_at": Now()}
    db.execute(insert_if_new(db, projects).values(name=name, **defaults))


def lock(db: Connection, name: str) -> Row[*tuple[Any, ...]]:
    """Whoever holds a run's row too takes that first."""
    return db.execute(select(projects).filter_by(name=name).with_for_update(key_share=True)).one()


def cap(db: Connection, name: str) -> float | None:
    return db.scalar(select(projects.c.max_cost).filter_by(name=name))  # type: ignore[no-any-return]


def listed(store: Store, actor: Actor, limit: int, after: str | None) -> list[Project]:
    query = _SHOWN.where(actor.scope(projects.c.name), projects.c.name > (after or "")).order_by(projects.c.name)
    with store.read() as db:
        return list(map(as_dict, db.execute(query.limit(limit + 1))))


def names(store: Store, actor: Actor) -> list[str]:
    with store.read() as db:
        return list(
            db.scalars(select(projects.c.name).where(actor.scope(projects.c.name)).order_by("name").limit(1000))
        )


def find(store: Store, actor: Actor, name: str) -> Project | None:
    with store.read() as db:
        found = db.execute(_SHOWN.where(actor.scope(projects.c.name), projects.c.name == name)).first()
    return as_dict(found) if found else None


def pipelines(store: Store, name: str) -> list[str]:
    """Those that it has run, the latest first."""
    query = select(runs.c.pipeline_name).filter_by(project=name).group_by(runs.c.pipeline_name)
    with store.read() as db:
        return list(db.scalars(query.order_by(func.max(runs.c.id).desc()).limit(200)))


def change(store: Store, actor: Actor, name: str, settings: Mapping[str, Any]) -> Project:
    with store.write() as work:
        ensure(work.db, name)
        if settings:
            work.db.execute(update(projects).filter_by(name=name).values(dict(settings)))
            audit.note(work.db, actor, "project.changed", settings, name)
        return as_dict(work.db.execute(_SHOWN.where(projects.c.name == name)).one())
