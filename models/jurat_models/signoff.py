"""Concluding a report: a person's verdict, signed by the server together with the evidence that it rests on."""

from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import Connection, Row, Text, insert, select, update

from jurat import __version__, bundles, jsonio, signing
from jurat.errors import Conflict, Refused, suggest
from jurat_models import datasets, events, recipes, review, summaries, tables, trials, vault
from jurat_models.actors import Actor
from jurat_models.dialects import iso, now
from jurat_models.paging import as_dict, sha256_of
from jurat_models.review import Conclusion
from jurat_models.store import Store
from jurat_models.summaries import Summary
from jurat_models.tables import reports, runs, seals, specs

_ACTIONS = {"pass": "report.approved", "fail": "report.rejected", "withdrawn": "report.withdrawn"}


def conclude(store: Store, actor: Actor, run_id: int, conclusion: Conclusion) -> None:
    with store.read() as db:
        read, _ = _check(db, actor, run_id, conclusion, lock=False)
    # Hashing a million trials takes seconds, so it is done before the run is locked.
    key, evidence = (
        vault.signing_key(store.home),
        (_as_signed if conclusion.verdict == "withdrawn" else _evidence)(store, run_id),
    )
    summaries.summary(store, run_id)  # which loads what its means need
    with store.write() as work:
        db = work.db
        locked, covers = _check(db, actor, run_id, conclusion, lock=True)
        review.check_current(db, actor, locked, read["review"]["revision"])
        said: dict[str, Any] = {"verdict": conclusion.verdict, "by": actor.name, "at": iso(now(db))}
        said |= {"reason": conclusion.reason, "covers": covers}
        db.execute(update(reports).filter_by(run_id=run_id).values(conclusion=said, verdict=conclusion.verdict))
        detail = {"reason": conclusion.reason, "covers": covers, "decision": locked["decision"]}
        entry = events.move(db, run_id, actor, _ACTIONS[conclusion.verdict], "done", detail)
        record = jsonio.trusted(jsonio.dumps(_record(db, actor, run_id) | evidence))
        signature = signing.sign(record, key)
        seal = {
            "public_key": signature["public_key"],
            "signature": signature,
            "record": signing.canonical(record).decode(),
        }
        db.execute(insert(seals).values(run_id=run_id, audit_id=entry, **seal))


def _check(
    db: Connection, actor: Actor, run_id: int, conclusion: Conclusion, *, lock: bool
) -> tuple[Summary, list[str]]:
    """The summary, and the targets that the conclusion covers."""
    if conclusion.verdict == "withdrawn":
        summary = review.in_state(db, run_id, ["done"], lock=lock)
        if summary["review"]["verdict"] != "pass":
            raise Conflict(f"Report {run_id} has no approval to withdraw.")
        return summary, summary["review"]["covers"]
    summary = review.in_state(db, run_id, ["ready_for_review"], lock=lock)
    review.check_may_rule(db, actor, summary)
    review.check_current(db, actor, summary, conclusion.revision)
    cards = summary["targets"]
    for name in conclusion.targets:
        if name not in cards:
            raise Refused(f'Run {run_id} has no target "{name}". {suggest(name, cards)}')
    covers = [name for name in cards if name in (conclusion.targets or cards)]
    for name in covers if not conclusion.reason else ():
        if cards[name]["decision"] != "PASS":
            raise Refused(
                f"The decision for {name} is {cards[name]['decision']}. To approve it, give a reason (--note)."
            )
    return summary, covers


def _evidence(store: Store, run_id: int) -> dict[str, Any]:
    recipe = recipes.load(store, run_id)
    return {
        "datasets": {
            path: {"rows": each.rows, "sha256": datasets.sha256_of(store, each.id)}
            for path, each in recipe.setup.datasets.items()
        },
        "endpoints": {
            label: spec.model_dump(mode="json", by_alias=True, exclude_none=True)
            | {"url": spec.destination(), "key_envs": spec.key_names(), "price": recipe.setup.prices.get(label)}
            for label, spec in recipe.plan.endpoints.items()
        },
        "files": {name: sha256_of(blocks) for name, blocks in _files(store, run_id).items()},
    }


def _as_signed(store: Store, run_id: int) -> dict[str, Any]:
    """A withdrawal is about the evidence that was approved, whatever has become of it since."""
    record = jsonio.trusted(_seal(store, run_id).record)
    return {key: record[key] for key in ("datasets", "endpoints", "files")}


def _record(db: Connection, actor: Actor, run_id: int) -> dict[str, Any]:
    summary, history = summaries.within(db, run_id, means=True), review.history(db, run_id)
    version = select(*(tables.versions.c[name] for name in ("id", "name", "number", "sha256")))
    found = db.execute(version.filter_by(id=summary["pipeline_version"])).first()
    return (
        {"kind": bundles.KIND, "record_version": 1, "jurat_version": __version__, "report_id": run_id}
        | {key: summary["review"][key] for key in ("verdict", "by", "at", "reason", "covers")}
        | {key: summary[key] for key in ("project", "decision", "sample", "self_test", "trigger", "triggered_by")}
        | {"identified_by": actor.proof, "version": as_dict(found) if found else None, "summary": summary}
        | {"overrides": history["overrides"], "audit": history["audit"], "replaces": history["signature"]}
    )


def _files(store: Store, run_id: int) -> dict[str, Iterable[bytes]]:
    """The stored text itself, so that no later change to an export can alter what was signed."""
    as_stored = (specs.c[name].cast(Text) for name in ("pipeline", "files"))
    with store.read() as db:
        found = db.execute(select(*as_stored).join_from(specs, runs).where(runs.c.id == run_id)).one()
    return {
        bundles.PIPELINE: [f'{{"pipeline":{found[0]},"files":{found[1]}}}'.encode()],
        bundles.TRIALS: trials.lines(store, run_id),
    }


def _seal(store: Store, run_id: int) -> Row[str, Any]:
    query = select(seals.c.record, seals.c.signature).filter_by(run_id=run_id).order_by(seals.c.audit_id.desc())
    with store.read() as db:
        if (seal := db.execute(query.limit(1)).first()) is None:
            raise Conflict(f"Run {run_id} has no signed report. A reviewer must approve or reject it first.")
    return seal


def bundle(store: Store, run_id: int) -> Iterator[bytes]:
    summaries.refuse_if_erased(summaries.summary(store, run_id))
    seal = _seal(store, run_id)
    signed = {bundles.RECORD: [seal.record.encode()], bundles.SIGNATURE: [jsonio.dumps(seal.signature)]}
    return bundles.write(signed | _files(store, run_id))


def public_keys(store: Store) -> list[dict[str, Any]]:
    """The key that signs now, then those that signed earlier reports."""
    current = [signing.public_key_of(vault.signing_key(store.home))] if vault.has_signing_key(store.home) else []
    with store.read() as db:
        used = db.scalars(select(seals.c.public_key).distinct().order_by(seals.c.public_key)).all()
    return [{"public_key": key, "current": key in current} for key in dict.fromkeys([*current, *used])]
