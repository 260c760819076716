"""Erasing a run's or a dataset's text. Its hashes, its figures and its audit trail remain."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import islice

from msgspec.structs import replace
from sqlalchemy import Connection, Text, bindparam, delete, select, update

from jurat import jsonio
from jurat.errors import Conflict
from jurat.results import Answer, Verdict, Vote
from jurat_models import audit, datasets, events, filing, tables, trials, window
from jurat_models.actors import Actor
from jurat_models.dialects import Now, iso, now
from jurat_models.paging import scan, sha256_of
from jurat_models.store import Store
from jurat_models.tables import ACTIVE, cache, cases, chunks, holdings, lanes, runs, setups

GONE = "(erased)"
_BATCH = 500
_REWRITE = update(tables.trials).where(
    *(tables.trials.c[name] == bindparam(f"the_{name}") for name in ("run_id", "lane", "number"))
)


def erase_run(store: Store, actor: Actor, run_id: int, reason: str) -> list[int]:
    """With the rescores and pairwise runs that hold copies of its answers. Gives their ids. It can be repeated."""
    found = _with_copies(store, {run_id})
    _erase_all(store, actor, found, reason)
    store.scrub()
    return found


def erase_dataset(store: Store, actor: Actor, dataset_id: int, reason: str) -> list[int]:
    """With every run of it, since trials repeat their rows."""
    _refuse_active(store, _with_copies(store, runs_of(store).get(dataset_id, set())))
    with store.write() as work:
        # With another `id_field`, the same bytes can be stored afresh.
        marking = (
            update(tables.datasets).filter_by(id=dataset_id).values(erased_at=Now(), id_field=f"{GONE} {dataset_id}")
        )
        if (digest := work.db.scalar(marking.returning(tables.datasets.c.sha256))) is None:
            raise datasets.no_such_dataset(dataset_id)
        for project in work.db.scalars(select(holdings.c.project).filter_by(dataset_id=dataset_id)).all() or [None]:
            audit.note(
                work.db,
                actor,
                "dataset.erased",
                {"id": dataset_id, "sha256": digest, "reason": reason},
                project or None,
            )
    # Found again, since no more can start now.
    _erase_all(store, actor, found := _with_copies(store, runs_of(store).get(dataset_id, set())), reason)
    with store.write() as work:
        work.db.execute(delete(cases).filter_by(dataset_id=dataset_id))
    store.scrub()
    return found


def runs_of(store: Store) -> dict[int, set[int]]:
    """By dataset."""
    found: dict[int, set[int]] = {}
    for run_id, setup in scan(store, select(setups.c.run_id, setups.c.setup.cast(Text)), setups.c.run_id):
        for dataset_id, *_ in jsonio.trusted(setup)["datasets"].values():
            found.setdefault(dataset_id, set()).add(run_id)
    return found


def _with_copies(store: Store, run_ids: set[int]) -> list[int]:
    found = set(run_ids)
    for run_id, origin in scan(store, select(runs.c.id, runs.c.origin), runs.c.id, min(run_ids)) if run_ids else ():
        if (origin["rescore_of"] or (origin.get("pairwise") or {}).get("run")) in found:
            found.add(run_id)
    return sorted(found)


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
    if db.execute(select(setups.c.setup).filter_by(run_id=run_id)).scalar_one().get("cache"):
        db.execute(delete(cache))  # its entries do not say whose they are
