"""Stored versions of a pipeline: immutable, self-contained and hashed. One of each pipeline may be active."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from jurat.errors import Conflict, NotFound, Refused
from jurat.spec import yamlfile
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat.spec.unpacking import SPEC
from jurat_models import audit, baselines, datasets, projects, recipes
from jurat_models.actors import Actor
from jurat_models.dialects import Now
from jurat_models.paging import Page, as_dict, equal, newest, sha256_of
from jurat_models.permits import Arrival
from jurat_models.recipes import Recipe
from jurat_models.store import Store
from jurat_models.tables import specs, versions

Version = dict[str, Any]
_SHOWN = select(*(each for each in versions.c if each.name not in ("spec_hash", "folder")))


def no_such_version(version_id: int) -> NotFound:
    return NotFound(f"There is no pipeline version {version_id}. `jurat pipeline list` shows them.")


def add(recipe: Recipe, actor: Actor, project: str, arrival: Arrival) -> tuple[Version, bool]:
    """Store a draft, unless the pipeline's newest version is this very one. Also says whether it is new."""
    from jurat.signing import canonical

    store, source, name = recipe.store, recipe.plan.source, recipe.plan.pipeline.project
    baselines.wanted(recipe.plan)
    bound = {
        path: {"id": each.id, "rows": each.rows, "rows_sha256": sha256_of(datasets.lines(store, each.id))}
        for path, each in recipe.setup.datasets.items()
    }
    content = [source.document.value, source.files, {path: each["rows_sha256"] for path, each in bound.items()}]
    same = {"sha256": sha256(canonical(content)).hexdigest(), "arrival": arrival, "folder": recipe.setup.folder}
    with store.write() as work:
        db = work.db
        datasets.give(db, project, {path: each.id for path, each in recipe.setup.datasets.items()})
        projects.lock(db, project)
        last = db.execute(
            select(versions).filter_by(project=project, name=name).order_by(versions.c.number.desc()).limit(1)
        ).first()
        if last and all(last._mapping[key] == value for key, value in same.items()):
            return _shown(db, last.id), False
        values = same | {"project": project, "name": name, "number": last.number + 1 if last else 1}
        values |= {"status": "draft", "spec_hash": recipes.keep_spec(db, source), "datasets": bound}
        creation = insert(versions).values(**values, created_by=actor.name, created_at=Now())
        return _noted(db, actor, "imported", db.execute(creation.returning(versions.c.id)).scalar_one()), True


def _shown(db: Connection, version_id: int) -> Version:
    if (found := db.execute(_SHOWN.where(versions.c.id == version_id)).first()) is None:
        raise no_such_version(version_id)
    return as_dict(found)


def _noted(db: Connection, actor: Actor, what: str, version_id: int) -> Version:
    version = _shown(db, version_id)
    detail = {key: version[key] for key in ("id", "name", "number", "sha256")}
    audit.note(db, actor, f"version.{what}", detail, version["project"])
    return version


def _locked(db: Connection, version_id: int) -> Version:
    projects.lock(db, _shown(db, version_id)["project"])
    return _shown(db, version_id)


def whole(store: Store, version_id: int) -> Version:
    """With its `pipeline` and `files`, and the `folder` where its programs are."""
    with store.read() as db:
        version = _shown(db, version_id)
        content = select(specs.c.pipeline, specs.c.files, versions.c.folder).join(versions)
        return version | as_dict(db.execute(content.where(versions.c.id == version_id)).one())


def latest(store: Store, project: str, name: str) -> Version | None:
    query = select(versions.c.id).filter_by(project=project, name=name).order_by(versions.c.number.desc())
    with store.read() as db:
        found = db.scalar(query.limit(1))
    return whole(store, found) if found else None


def source_of(version: Version) -> Source:
    return Source.sent(version["pipeline"], f"version {version['id']}", version["files"])


def dataset_ids(version: Version) -> dict[str, int]:
    return {path: each["id"] for path, each in version["datasets"].items()}


def activate(store: Store, actor: Actor, version_id: int) -> Version:
    """It is validated again, since Jurat or its plugins may have changed. The active one is archived."""
    version = whole(store, version_id)
    recipes.prepare(store, Plan(source_of(version)), dataset_ids(version), remember=True)
    with store.write() as work:
        if (current := _locked(work.db, version_id))["status"] == "active":
            return current
        active = update(versions).filter_by(project=version["project"], name=version["name"], status="active")
        for other in work.db.scalars(active.values(status="archived").returning(versions.c.id)).all():
            _noted(work.db, actor, "archived", other)
        change = {"status": "active", "activated_by": actor.name, "activated_at": Now()}
        work.db.execute(update(versions).filter_by(id=version_id).values(change))
        return _noted(work.db, actor, "activated", version_id)


def archive(store: Store, actor: Actor, version_id: int) -> Version:
    with store.write() as work:
        if (current := _locked(work.db, version_id))["status"] == "archived":
            return current
        work.db.execute(update(versions).filter_by(id=version_id).values(status="archived"))
        return _noted(work.db, actor, "archived", version_id)


def remove(store: Store, actor: Actor, version_id: int) -> Version:
    with store.write() as work:
        if (status := _locked(work.db, version_id)["status"]) != "draft":
            raise Conflict(f"Version {version_id} is {status}, and runs may rest on it. Only a draft can be deleted.")
        gone = _noted(work.db, actor, "deleted", version_id)
        work.db.execute(delete(versions).filter_by(id=version_id))
        return gone


def arrival_of(store: Store, version_id: int) -> Arrival | None:
    with store.read() as db:
        return db.scalar(select(versions.c.arrival).filter_by(id=version_id))  # type: ignore[no-any-return]


def runnable(store: Store, actor: Actor, version_id: int | None, name: str | None, project: str | None) -> Version:
    """The version with that id, or the active one of the pipeline with that name."""
    query = select(versions.c.id, versions.c.project, versions.c.status).where(
        actor.scope(versions.c.project), *equal(versions, id=version_id, name=name, project=project)
    )
    with store.read() as db:
        found = db.execute(query.where(versions.c.status == "active")).all() or db.execute(query.limit(1)).all()
    if not found and project:
        raise NotFound(f'The project "{project}" has no such pipeline or version. `jurat pipeline list` shows them.')
    if not found:
        raise (
            no_such_version(version_id)
            if name is None and version_id is not None
            else NotFound(f'There is no stored pipeline "{name}". `jurat pipeline list` shows them.')
        )
    if len(found) > 1:
        raise Refused(f'"{name}" is a pipeline in {", ".join(each.project for each in found)}. Name the `project` too.')
    if found[0].status != "active":
        said = f"Version {version_id} is not active" if name is None else f'"{name}" has no active version'
        raise Conflict(f"{said}. A reviewer can change that: jurat pipeline activate {version_id or 'VERSION'}")
    return whole(store, found[0].id)


def listed(store: Store, actor: Actor, page: Page, **filters: str | None) -> list[Version]:
    query = _SHOWN.where(actor.scope(versions.c.project), *equal(versions, **filters))
    with store.read() as db:
        return list(map(as_dict, newest(db, query, versions.c.id, page)))


def diff(before: Version, after: Version) -> Iterator[dict[str, str]]:
    """A unified diff for the pipeline and for each file or dataset that differs."""
    old, new = _texts(before), _texts(after)
    for path in old | new:
        if old.get(path) != new.get(path):
            change = "added" if path not in old else "removed" if path not in new else "changed"
            was, now = (f"version {each['id']}/{path[1]}" for each in (before, after))
            lines = unified_diff(old.get(path, "").split("\n"), new.get(path, "").split("\n"), was, now, lineterm="")
            yield {"path": path[1], "kind": path[0], "change": change, "diff": "\n".join(lines)}


def _texts(version: Mapping[str, Any]) -> dict[tuple[str, str], str]:
    rows = {
        ("dataset", path): f"{each['rows']:,} rows, SHA-256 {each['rows_sha256']}"
        for path, each in version["datasets"].items()
    }
    files = {("file", path): text for path, text in version["files"].items()}
    return {("pipeline", SPEC): yamlfile.dump(version["pipeline"])} | files | rows
