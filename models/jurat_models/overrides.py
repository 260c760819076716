"""A reviewer's ruling on one trial. It takes the verdict's place in every figure, and the verdict is kept beside it."""

from collections.abc import Collection
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection, delete, insert, update

from jurat import jsonio
from jurat.cost.meter import reading
from jurat.errors import Conflict, NotFound, Refused, suggest
from jurat.results import Override, Status, Trial, Verdict, worst
from jurat.scorers.custom import CONTROLS
from jurat.spec.cases import Case
from jurat_models import events, recipes, recording, review, tables, trials, watching
from jurat_models.actors import Actor
from jurat_models.dialects import iso, now
from jurat_models.recording import StoredTrial
from jurat_models.store import Store
from jurat_models.summaries import Summary
from jurat_models.tables import overrides, reports

_FIGURES = ("name", "passes", "sample_size", "evaluation_errors", "score", "ci_95", "passed")


class Ruling(NamedTuple):
    status: Status | None  # None gives the machine's verdict back
    reason: str | None
    dimensions: Collection[str] = ()
    revision: int | None = None


def find(store: Store, run_id: int, case: str, target: str | None, suite: str | None, repeat: int | None) -> str:
    """The id of the one trial that fits."""
    fitting = trials.of_case(store, run_id, case, target)
    found = list(islice((each for each in fitting if suite in (None, each.suite) and repeat in (None, each.trial)), 6))
    if not found:
        raise NotFound(f'Run {run_id} has no such trial of "{case}". `jurat export {run_id}` lists them.')
    if len(found) > 1:
        some = "; ".join(f"{each.id} ({each.target}, {each.suite}, #{each.trial})" for each in found)
        raise Refused(f'Several trials are of "{case}". Name the target, or give one by its id: {some}.')
    return str(found[0].id)


def apply(store: Store, actor: Actor, run_id: int, trial_id: str, ruling: Ruling) -> Trial:
    lane, number = trials.position(trial_id)
    where, recipe = {"run_id": run_id, "lane": lane, "number": number}, recipes.load(store, run_id)
    if recipe.setup.contest:
        raise Refused(f"Run {run_id} is pairwise, and has no verdicts to override.")
    case = recipe.case_at(number) if number < recipe.order.total else None
    with store.write() as work:
        db = work.db
        summary = review.in_state(db, run_id, ["ready_for_review"] if ruling.status else review.OPEN)
        review.check_may_rule(db, actor, summary)
        if ruling.revision is not None:
            review.check_current(db, actor, summary, ruling.revision, f"{lane}-{number}")
        if case is None or (trial := trials.one(db, run_id, lane, number)) is None:
            raise NotFound(f"Run {run_id} has no trial {trial_id}. Each result has its `id`.")
        trial.id = None  # it is not stored
        names, at = _dimensions(trial, case, summary, ruling), iso(now(db))
        trial.checks = [_ruled(each, ruling, actor, at) if each.name in names else each for each in trial.checks]
        marks = recipe.plan.grade(case, trial)
        recording.replace(
            db, run_id, lane, [{number: StoredTrial(trial.status, marks, jsonio.as_text(trial), reading(trial))}]
        )
        if recipe.watched and summary["targets"][trial.target]["stopped_early"]:
            watching.doubt(db, run_id, tables.lanes.c.position == lane)
            watching.follow(db, run_id, recipe.watched, [lane], may_go_on=False)
        trial.id = trial_id
        _index(db, where, _entries(trial), summary)
        detail = {"trial": trial_id, "target": trial.target, "case": trial.case, "dimensions": names}
        action = "report.overridden" if ruling.status else "report.override_cleared"
        events.happened(db, run_id, actor, action, detail | {"status": ruling.status, "reason": ruling.reason})
    return trial


def _machine(check: Verdict) -> Verdict:
    return check.override.machine if check.override else check


def _dimensions(trial: Trial, case: Case, summary: Summary, ruling: Ruling) -> list[str]:
    """Those named. Else the required ones that the machine did not pass, or all of them if it passed all."""
    skipped = {each["name"] for each in summary["targets"][trial.target]["dimensions"] if each["skipped"]} | {CONTROLS}
    checks = [
        (step.required, check)
        for step, check in zip(case.steps, trial.checks, strict=True)
        if check.name not in skipped
    ]
    known = list(dict.fromkeys(check.name for _, check in checks))
    for name in ruling.dimensions:
        if name not in known:
            raise Refused(f'This trial has no dimension "{name}" to override. {suggest(name, known)}')
    if ruling.status is None:
        names = [check.name for _, check in checks if check.override and check.name in (ruling.dimensions or known)]
        if not names:
            raise Conflict("This trial has no such override to clear.")
    elif not known or trial.answer is None or trial.answer.error:
        raise Conflict(f"This trial has no answer that can be scored. Retry it: jurat run --resume {summary['id']}")
    else:
        gating = [check for required, check in checks if required] or [check for _, check in checks]
        disputed = [check for check in gating if _machine(check).status != "PASS" or check.status != "PASS"]
        names = [*ruling.dimensions] or [check.name for check in disputed or gating]
    return list(dict.fromkeys(names))


def _ruled(check: Verdict, ruling: Ruling, actor: Actor, at: str) -> Verdict:
    machine = _machine(check)
    if ruling.status is None:
        return machine
    return replace(
        machine,
        status=ruling.status,
        detail=f"overridden by {actor.name}: {ruling.reason} (the check gave {machine.status}: {machine.detail})",
        score=machine.score if machine.status in ("PASS", "FAIL") else None,  # means stay the machine's
        pending=False,
        override=Override(str(actor.name), str(ruling.reason), at, machine),
    )


def _entries(trial: Trial) -> list[dict[str, Any]]:
    found = {}
    for check in trial.checks:
        if ruled := check.override:
            machine = worst([_machine(each).standing for each in trial.checks if each.name == check.name])
            found[check.name] = (
                {key: getattr(trial, key) for key in ("id", "target", "suite", "case", "trial")}
                | {"dimension": check.name, "machine": machine, "status": check.status}
                | {"by": ruled.by, "reason": ruled.reason, "at": ruled.at}
            )
    return list(found.values())


def _index(db: Connection, where: dict[str, int], entries: list[dict[str, Any]], before: Summary) -> None:
    """Keep the report's list and count of overrides, and with the first, the machine's own figures."""
    replaced = db.scalar(delete(overrides).filter_by(**where).returning(overrides.c.entries)) or []
    if entries:
        db.execute(insert(overrides).values(**where, entries=entries))
    count = before["review"]["override_count"] - len(replaced) + len(entries)
    machine = before["review"]["machine"] or {
        "decision": before["decision"],
        "targets": {
            name: {key: card[key] for key in ("decision", "dimensions")} for name, card in before["targets"].items()
        },
    }
    for card in machine["targets"].values():
        card["dimensions"] = [{key: each[key] for key in _FIGURES} for each in card["dimensions"]]
    db.execute(
        update(reports)
        .filter_by(run_id=where["run_id"])
        .values(override_count=count, machine=machine if count else None)
    )
