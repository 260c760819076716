"""Erasing a run's or a dataset's text. Its hashes, its figures and its audit trail remain."""

from collections.abc import Iterator, Mapping
from hashlib import sha256
from itertools import islice
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Connection, Text, bindparam, delete, select, update

from jurat import jsonio
from jurat.errors import Conflict
from jurat.results import Answer, Verdict, Vote
from jurat_models import audit, datasets, events, filing, summaries, tables, trials, window
from jurat_models.actors import Actor
from jurat_models.dialects import Now, iso, now
from jurat_models.paging import scan, sha256_of
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, builds, cache, cases, chunks, deliveries, holdings, lanes, runs, setups

GONE = "(erased)"
_BATCH = 500
_REWRITE = update(tables.trials).where(
    *(tables.trials.c[name] == bindparam(f"the_{name}") for name in ("run_id", "lane", "number"))
)


def erase_run(store: Store, actor: Actor, run_id: int, reason: str) -> list[int]:
    """With the rescores and pairwise runs that hold copies of its answers. Gives their ids. It can be repeated."""
    sources, source = _sources(store), run_id
    while source := sources.get(source, 0):
        if summaries.are_whole(store, source):
            raise Conflict(f"Run {run_id} holds a copy of the answers of run {source}. Erase that, which erases both.")
    summaries.summary(store, run_id)
    _erase_all(store, actor, found := _with_copies(store, {run_id}, sources), reason)
    store.scrub()
    return found


def erase_dataset(store: Store, actor: Actor, dataset_id: int, reason: str) -> list[int]:
    """With every run and build of it, since they repeat its rows. A file is stored once for each `id_field`."""
    stored = tables.datasets
    with store.read() as db:
        if (digest := db.scalar(select(stored.c.sha256).filter_by(id=dataset_id))) is None:
            raise datasets.no_such_dataset(dataset_id)
        twins = set(db.scalars(select(stored.c.id).filter_by(sha256=digest)))

    def its_runs() -> list[int]:
        own = {run for each, ids in runs_of(store).items() if each in twins for run in ids}
        return _with_copies(store, own, _sources(store))

    _refuse_active(store, its_runs())
    with store.write() as work:
        for each in sorted(twins):  # with another `id_field`, the same bytes can be stored afresh
            work.db.execute(update(stored).filter_by(id=each).values(erased_at=Now(), id_field=f"{GONE} {each}"))
        holders = select(holdings.c.project).where(holdings.c.dataset_id.in_(twins)).distinct()
        for project in work.db.scalars(holders).all() or [None]:
            detail = {"id": dataset_id, "sha256": digest, "reason": reason}
            audit.note(work.db, actor, "dataset.erased", detail, project or None)
    _erase_all(store, actor, found := its_runs(), reason)  # found again, since no more can start now
    jobs = scan(store, select(builds.c.id, builds.c.job), builds.c.id)
    built = [build_id for build_id, job in jobs if twins.intersection(job["datasets"].values())]
    with store.write() as work:
        work.db.execute(delete(builds).where(builds.c.id.in_(built)))
        work.db.execute(delete(cases).where(cases.c.dataset_id.in_(twins)))
    store.scrub()
    return found


def runs_of(store: Store) -> dict[int, set[int]]:
    """By dataset."""
    found: dict[int, set[int]] = {}
    for run_id, setup in scan(store, select(setups.c.run_id, setups.c.setup.cast(Text)), setups.c.run_id):
        for dataset_id, *_ in jsonio.trusted(setup)["datasets"].values():
            found.setdefault(dataset_id, set()).add(run_id)
    return found


def source_of(origin: Mapping[str, Any]) -> int | None:
    """The run whose answers it has copied."""
    return origin["rescore_of"] or (origin.get("pairwise") or {}).get("run")


def _sources(store: Store) -> dict[int, int]:
    """Of pruned runs too, since a copy of one may outlive it."""
    found = {run_id: source_of(origin) for run_id, origin in scan(store, select(runs.c.id, runs.c.origin), runs.c.id)}
    with store.read() as db:
        pruned = db.execute(select(tables.audit.c.run_id, tables.audit.c.detail).filter_by(action="run.pruned"))
        found |= {run_id: detail["copy_of"] for run_id, detail in pruned}
    return {run_id: source for run_id, source in found.items() if source}


def _with_copies(store: Store, run_ids: set[int], sources: Mapping[int, int]) -> list[int]:
    found = set(run_ids)
    for run_id, source in sorted(sources.items()):
        if source in found:
            found.add(run_id)
    with store.read() as db:
        return sorted(found.intersection(db.scalars(select(runs.c.id))))


def _refuse_active(store: Store, run_ids: list[int]) -> None:
    with store.read() as db:
        for run_id in set(db.scalars(select(runs.c.id).where(runs.c.state.in_(ACTIVE)))).intersection(run_ids):
            raise _still_going(run_id)


def _still_going(run_id: int) -> Conflict:
    return Conflict(f"Run {run_id} holds that text, and is still going. Cancel it, and erase again.")


def _erase_all(store: Store, actor: Actor, run_ids: list[int], reason: str) -> None:
    _refuse_active(store, run_ids)
    for run_id in run_ids:
        if not (state := _begin(store, actor, run_id)).get("sha256"):
            state["sha256"] = sha256_of(trials.lines(store, run_id))
            with store.write() as work:
                work.db.execute(update(runs).filter_by(id=run_id).values(erased=state))
        bare = _bare_trials(store, run_id)
        while batch := list(islice(bare, _BATCH)):
            with store.write() as work:
                work.db.execute(_REWRITE, batch)
        with store.write() as work:
            window.lock(work.db, run_id)
            _clear_the_rest(work.db, run_id)
            events.happened(work.db, run_id, actor, "run.erased", {"sha256": state["sha256"], "reason": reason})
        filing.refresh(store, run_id)


def _begin(store: Store, actor: Actor, run_id: int) -> dict[str, str | None]:
    """From here on it cannot be resumed or ruled on, and without its chunks no late flush is taken."""
    with store.write() as work:
        if window.lock(work.db, run_id).state in ACTIVE:
            raise _still_going(run_id)
        state = work.db.scalar(select(runs.c.erased).filter_by(id=run_id)) or {
            "at": iso(now(work.db)),
            "by": actor.name,
        }
        work.db.execute(update(runs).filter_by(id=run_id).values(erased=state))
        work.db.execute(delete(chunks).filter_by(run_id=run_id))
    return dict(state)


def _bare_trials(store: Store, run_id: int) -> Iterator[dict[str, int | str]]:
    for lane, number, body in trials.stored(store, run_id):
        if not (trial := trials.decode(body)).erased_sha256:
            trial.erased_sha256, trial.input = sha256(body.encode()).hexdigest(), None
            trial.answer, trial.checks = trial.answer and _bare_answer(trial.answer), list(map(_bare, trial.checks))
            yield {"the_run_id": run_id, "the_lane": lane, "the_number": number, "body": jsonio.as_text(trial)}


def _bare_answer(answer: Answer) -> Answer:
    """What is kept is named, so that a field which is added later is erased too."""
    kept = ("outcome", "latency_ms", "first_token_ms", "usage", "model", "cost_usd", "cached")
    return Answer(error=answer.error and GONE, **{name: getattr(answer, name) for name in kept})


def _bare(check: Verdict) -> Verdict:
    votes = check.votes and [Vote(each.judge, each.status, GONE, each.score, each.scores) for each in check.votes]
    override = check.override and replace(check.override, machine=_bare(check.override.machine))
    kept = {name: getattr(check, name) for name in ("name", "score", "pending", "spared")}
    return Verdict(check.status, GONE, votes=votes, override=override, **kept)


def _clear_the_rest(db: Connection, run_id: int) -> None:
    for position, meter in db.execute(select(lanes.c.position, lanes.c.meter).filter_by(run_id=run_id)).all():
        db.execute(update(lanes).filter_by(run_id=run_id, position=position).values(meter=meter | {"causes": {}}))
    db.execute(update(runs).filter_by(id=run_id).values(endpoints={}, reason=None))
    its_link = deliveries.c.body.regexp_match(rf"/(runs|reports)/{run_id}[^0-9]")
    db.execute(delete(deliveries).where(deliveries.c.event.in_(events.FAULTS), its_link))
    if db.execute(select(setups.c.setup).filter_by(run_id=run_id)).scalar_one().get("cache"):
        db.execute(delete(cache))  # its entries do not say whose they are
