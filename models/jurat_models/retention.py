"""Deleting what is old. A signed report, and whatever a gate or a later run still rests on, is spared."""

import shutil
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select

from jurat.errors import NotFound
from jurat_models import audit, baselines, dialects, filing, projects, tables, window
from jurat_models.actors import Actor
from jurat_models.dialects import now
from jurat_models.erasure import runs_of, source_of
from jurat_models.paging import equal
from jurat_models.store import Store
from jurat_models.tables import (
    ACTIVE,
    builds,
    cache,
    calibrations,
    cases,
    datasets,
    deliveries,
    holdings,
    lanes,
    reports,
    runs,
    seals,
    specs,
    versions,
)

_DAY = 86400
# Every table of a run's own rows, those that refer to others first. Its audit trail is never deleted.
_OF_A_RUN = [
    each
    for each in reversed(tables.metadata.sorted_tables)
    if "run_id" in each.c and each.name not in ("audit", "seals")
]


class Pruned(NamedTuple):
    runs: list[int]
    datasets: list[int]
    spared: dict[str, list[int]]  # old runs, by the reason


def prune(store: Store, actor: Actor, days: float, project: str | None, *, dry_run: bool) -> Pruned:
    with store.read() as db:
        if project is not None and db.scalar(select(tables.projects.c.name).filter_by(name=project)) is None:
            raise NotFound(f'There is no project "{project}". `jurat projects` lists them.')
        before = now(db) - days * _DAY
        old = db.scalars(
            select(runs.c.id).where(*_is_old(before), *equal(runs, project=project)).order_by(runs.c.id)
        ).all()
        spared = _spared(db, set(old))
    doomed = [each for each in old if not any(each in ids for ids in spared.values())]
    if not dry_run:
        doomed = [each for each in doomed if _delete_run(store, actor, each, before)]
    unused = _unused_datasets(store, before, set(doomed), project)
    if not dry_run:
        unused = [each for each in unused if _delete_dataset(store, actor, each, before)]
        _delete_leftovers(store, before, project)
    return Pruned(doomed, unused, {why: sorted(ids) for why, ids in spared.items() if ids})


def _is_old(before: float) -> list[ColumnElement[bool]]:
    reviewed_lately = exists().where(reports.c.run_id == runs.c.id, reports.c.changed_at >= before)
    return [runs.c.state.not_in(ACTIVE), runs.c.touched_at < before, ~reviewed_lately]


def _spared(db: Connection, old: set[int]) -> dict[str, set[int]]:
    findings = select(func.max(calibrations.c.run_id)).group_by(calibrations.c.fingerprint)
    found = {
        "signed": old.intersection(db.scalars(select(seals.c.run_id))),
        "a baseline": old.intersection(baselines.passes_in_use(db)),
        "a judge's calibration": old.intersection(db.scalars(findings)),
    }
    unfinished = select(runs.c.id, runs.c.origin).where(runs.c.state != "complete")
    sources = {
        (origin.get("pairwise") or {}).get("run") for run_id, origin in db.execute(unfinished) if run_id not in old
    }
    found["being ranked"] = old & sources
    seen = set[int]()
    for ids in found.values():
        ids -= seen
        seen |= ids
    return found


def _delete_run(store: Store, actor: Actor, run_id: int, before: float) -> bool:
    with store.write() as work:
        db, run = work.db, window.lock(work.db, run_id)
        if db.scalar(select(runs.c.id).where(runs.c.id == run_id, *_is_old(before))) is None:
            return False  # it was resumed or reviewed meanwhile
        # What it spent still counts toward its project's cap.
        projects.charge(db, run.project, db.scalar(select(func.sum(lanes.c.spent)).filter_by(run_id=run_id)) or 0)
        for table in _OF_A_RUN:
            db.execute(delete(table).filter_by(run_id=run_id))
        digest, origin = db.execute(delete(runs).filter_by(id=run_id).returning(runs.c.spec_hash, runs.c.origin)).one()
        audit.note(db, actor, "run.pruned", {"spec_hash": digest, "copy_of": source_of(origin)}, run.project, run_id)
    shutil.rmtree(filing.folder_of(store, run_id), ignore_errors=True)
    return True


def _last_used(before: float) -> ColumnElement[bool]:
    return func.coalesce(datasets.c.used_at, datasets.c.created_at) < before


def _unused_datasets(store: Store, before: float, doomed: set[int], project: str | None) -> list[int]:
    needed = {dataset_id for dataset_id, run_ids in runs_of(store).items() if run_ids - doomed}
    with store.read() as db:
        needed |= {each["id"] for bound in db.scalars(select(versions.c.datasets)) for each in bound.values()}
        query = select(datasets.c.id).where(_last_used(before)).order_by(datasets.c.id)
        if project is not None:  # only those that are its alone
            ours, others = (
                exists().where(holdings.c.dataset_id == datasets.c.id, whose)
                for whose in (holdings.c.project == project, holdings.c.project != project)
            )
            query = query.where(ours, ~others)
        return [each for each in db.scalars(query) if each not in needed]


def _delete_dataset(store: Store, actor: Actor, dataset_id: int, before: float) -> bool:
    with store.write() as work:
        query = select(datasets.c.sha256).where(datasets.c.id == dataset_id, _last_used(before))
        if (digest := work.db.scalar(query.with_for_update())) is None:
            return False
        for table in (cases, holdings):
            work.db.execute(delete(table).filter_by(dataset_id=dataset_id))
        work.db.execute(delete(datasets).filter_by(id=dataset_id))
        audit.note(work.db, actor, "dataset.pruned", {"id": dataset_id, "sha256": digest})
    return True


def _delete_leftovers(store: Store, before: float, project: str | None) -> None:
    ended: list[Any] = [builds.c.state.not_in(ACTIVE), builds.c.touched_at < before, *equal(builds, project=project)]
    with store.write() as work:
        work.db.execute(delete(builds).where(*ended))
        work.db.execute(delete(cache).where(cache.c.created_at < before))  # its entries do not say whose they are
        if project is None:
            work.db.execute(delete(deliveries).where(deliveries.c.state != "pending", deliveries.c.created_at < before))
    with store.write() as work:
        dialects.lock_table(work.db, specs.name)  # or one could go between a new run's storing it and naming it
        named = (exists().where(each.c.spec_hash == specs.c.sha256) for each in (runs, versions))
        work.db.execute(delete(specs).where(*(~each for each in named)))
