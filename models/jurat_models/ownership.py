"""Whose a thing is. To a caller who may not see its project, it does not exist."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, select

from jurat.errors import NotFound
from jurat_models.actors import Actor
from jurat_models.builds import no_such_build
from jurat_models.datasets import no_such_dataset
from jurat_models.review import no_such_report
from jurat_models.store import Store
from jurat_models.summaries import no_such_run
from jurat_models.tables import builds, holdings, runs, versions, webhooks
from jurat_models.versions import no_such_version
from jurat_models.webhooks import no_such_webhook

# By the name that a route gives the id.
OWNED: dict[str, tuple[Column[Any], Column[Any], Callable[[Any], NotFound]]] = {
    "run_id": (runs.c.id, runs.c.project, no_such_run),
    "report_id": (runs.c.id, runs.c.project, no_such_report),
    "version_id": (versions.c.id, versions.c.project, no_such_version),
    "dataset_id": (holdings.c.dataset_id, holdings.c.project, no_such_dataset),
    "build_id": (builds.c.id, builds.c.project, no_such_build),
    "webhook_id": (webhooks.c.id, webhooks.c.project, no_such_webhook),
}


def check(store: Store, actor: Actor, kind: str, key: Any) -> None:
    if actor.projects is not None:
        column, project, missing = OWNED[kind]
        with store.read() as db:
            if db.scalar(select(project).where(column == key, actor.scope(project)).limit(1)) is None:
                raise missing(key)
