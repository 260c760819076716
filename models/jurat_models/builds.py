"""Builds as queued jobs. One worker holds a build under a lease, and if it dies another begins again."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec import Struct, convert
from sqlalchemy import Row, and_, insert, or_, select, update

from jurat.errors import Conflict, NotFound
from jurat.spec.plan import Plan
from jurat.spec.source import Source
from jurat_models import audit, datasets, projects, recipes, roster, versions
from jurat_models.actors import Actor, Proof
from jurat_models.dialects import Now
from jurat_models.paging import Page, as_dict, equal, newest
from jurat_models.permits import Arrival
from jurat_models.store import Store, Wake
from jurat_models.tables import ACTIVE, LEASE, builds

_MOST_ATTEMPTS = 3
_RESEND = 5
NOT_BEGUN: dict[str, Any] = {"progress": {"done": 0, "total": None}, "waiting": None, "cost_usd": 0.0, "spend": None}
_SHOWN = select(*(each for each in builds.c if each.name not in ("job", "result")), Now().label("now"))
Json = dict[str, Any]


class Job(Struct):
    commission: Json
    datasets: dict[str, int]
    prices: dict[str, Json | None]
    max_cost: float | None
    as_version: bool
    arrival: Arrival
    folder: str | None
    proof: Proof


class Claim(NamedTuple):
    id: int
    attempt: int
    project: str
    started_by: str | None
    job: Job


def no_such_build(build_id: int) -> NotFound:
    return NotFound(f"There is no build {build_id}.")


def start(store: Store, actor: Actor, project: str, job: Job) -> int:
    values = {"project": project, "state": "queued", "standalone": store.standalone, "attempt": 0, "job": job}
    values |= {"started_by": actor.name, "progress": NOT_BEGUN, "created_at": Now(), "touched_at": Now()}
    with store.write() as work:
        datasets.give(work.db, project, job.datasets)
        build_id: int = work.db.execute(insert(builds).values(values).returning(builds.c.id)).scalar_one()
        audit.note(work.db, actor, "build.started", {"id": build_id}, project)
        work.wakes.append(Wake(build_id, urgent=True, is_build=True))
    return build_id


def claim(store: Store, build_id: int) -> Claim | None:
    taking = update(builds).filter_by(id=build_id, state="queued")
    taking = taking.values(state="running", attempt=builds.c.attempt + 1, touched_at=Now())
    with store.write() as work:
        row = work.db.execute(taking.returning(builds)).first()
    return Claim(row.id, row.attempt, row.project, row.started_by, convert(row.job, Job)) if row else None


def report(store: Store, held: Claim, progress: Json, newly_spent: float, outcome: Mapping[str, Any]) -> bool:
    """Renew the lease, or with an `outcome` end it. Gives whether the build was still this worker's to go on with."""
    ours = update(builds).filter_by(id=held.id, attempt=held.attempt, state="running")
    with store.write() as work:
        if newly_spent:
            projects.charge(work.db, held.project, newly_spent)
        return bool(work.db.execute(ours.values(progress=progress, touched_at=Now(), **outcome)).rowcount)


def has_spent_its_projects_cap(store: Store, held: Claim) -> bool:
    """Runs and other builds spend it too."""
    with store.read() as db:
        return (left := projects.left(db, held.project)) is not None and left <= 0


def save_version(store: Store, held: Claim, result: Json, files: Mapping[str, str]) -> int:
    """Store what was built as a draft, which a person must still activate."""
    given = held.job.commission
    everything = {**files, **result["files"], given["requirements_path"]: given["requirements"]}
    plan = Plan(Source.sent(result["pipeline"], "the built pipeline", everything))
    recipe = recipes.prepare(store, plan, held.job.datasets, remember=True)
    recipe.setup.folder = held.job.folder if any(spec.program() for spec in plan.endpoints.values()) else None
    plan.requirements()
    return int(versions.add(recipe, Actor(held.started_by, held.job.proof), held.project, held.job.arrival)[0]["id"])


def sweep(store: Store) -> None:
    """Send again the builds whose message or worker was lost."""
    unheard = and_(builds.c.state == "queued", builds.c.touched_at < Now() - _RESEND)
    lost = and_(
        ~builds.c.standalone, or_(unheard, and_(builds.c.state == "running", builds.c.touched_at < Now() - LEASE))
    )
    with store.read() as db:
        if db.scalar(select(builds.c.id).where(lost).limit(1)) is None:
            return
    with store.write() as work:
        doomed = update(builds).where(lost, builds.c.attempt >= _MOST_ATTEMPTS)
        work.db.execute(doomed.values(state="error", error=f"{_MOST_ATTEMPTS} workers took the build and lost it."))
        again = update(builds).where(lost).values(state="queued", touched_at=Now()).returning(builds.c.id)
        work.wakes += [Wake(each, urgent=True, is_build=True) for each in work.db.scalars(again)]


def cancel(store: Store, build_id: int) -> None:
    with store.write() as work:
        work.db.execute(
            update(builds).where(builds.c.id == build_id, builds.c.state.in_(ACTIVE)).values(state="cancelled")
        )
    if (state := get(store, build_id)["state"]) != "cancelled":
        raise Conflict(f"Build {build_id} has ended: it is {state}.")


def get(store: Store, build_id: int) -> Json:
    with store.read() as db:
        if (row := db.execute(_SHOWN.add_columns(builds.c.result).where(builds.c.id == build_id)).first()) is None:
            raise no_such_build(build_id)
        found = _described(row)
        if row.state == "queued" and not row.standalone and not roster.alive(db):
            found["waiting"] = "no worker is alive. Start one with `jurat worker`"
    return found


def commission_of(store: Store, build_id: int) -> Json:
    """What it was asked for, and in which project."""
    with store.read() as db:
        if (row := db.execute(select(builds.c.job, builds.c.project).filter_by(id=build_id)).first()) is None:
            raise no_such_build(build_id)
    asked = row.job["commission"]
    return {**asked, "project": row.project, "dataset_id": row.job["datasets"].get(asked["dataset"])}


def listed(store: Store, actor: Actor, page: Page, project: str | None) -> list[Json]:
    query = _SHOWN.where(actor.scope(builds.c.project), *equal(builds, project=project))
    with store.read() as db:
        return list(map(_described, newest(db, query, builds.c.id, page)))


def _described(row: Row[*tuple[Any, ...]]) -> Json:
    found = {key: value for key, value in as_dict(row).items() if key not in ("standalone", "now", "touched_at")}
    if row.standalone and row.state in ACTIVE and row.now - row.touched_at > 6 * LEASE:
        found |= {"state": "error", "error": "The process that ran it is gone."}
    return found | dict(row.progress)
