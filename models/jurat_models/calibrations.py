"""What labels have shown of a run's judges, and carrying that over to later runs with the same judge and rubric."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from hashlib import sha256
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, insert, select, update

from jurat.analysis.calibration import CONCLUSIVE, KAPPA_BAR, corrected, judged
from jurat.errors import Conflict
from jurat.inference.agreement import Confusion
from jurat.judges.jury import Ballot, worth_by_mistakes
from jurat.scorecard import CASES
from jurat.scorers.policy import canonical
from jurat.spec.plan import Plan
from jurat_models.recipes import Recipe
from jurat_models.summaries import Summary
from jurat_models.tables import calibrations, runs, samples

Figures = dict[str, Any]


class Labelled(NamedTuple):
    target: str
    dimension: str
    machine: bool
    label: bool
    ballot: Ballot | None


def fingerprint(plan: Plan, project: str, name: str) -> str:
    """Of all that bears on a dimension's verdicts: its checks, their rubrics and their judges."""
    steps = plan.steps_named(name)
    uses = [step.use.model_dump(exclude={"tests", "required", "requirement_ref", "only"}) for step in steps if step.use]
    rubrics = [plan.source.files.get(each["rubric"]) for each in uses if isinstance(each["rubric"], str)]
    panels = [step.panel for step in steps] or [suite.by_row.bench.panel for suite in plan.suites if suite.by_row]
    judges = [[plan.pipeline.judges[judge].behaviour() for judge in each.judges] for each in panels if each]
    parts = [project, name, *(sorted({repr(each) for each in group}) for group in (uses, rubrics, judges))]
    return sha256(canonical(parts)).hexdigest()


def earlier(recipe: Recipe, project: str) -> dict[str, Figures]:
    """The latest finding on each of its judged dimensions."""
    dimensions = recipe.plan.dimensions(recipe.order.picked)
    names = {
        fingerprint(recipe.plan, project, d.name): d.name
        for d in dimensions
        if d.mode == "llm-judge" and d.name != CASES
    }
    if not names:
        return {}
    query = select(calibrations).where(calibrations.c.fingerprint.in_(names)).order_by(calibrations.c.run_id)
    with recipe.store.read() as db:
        return {names[each.fingerprint]: each.figures for each in db.execute(query)}


def record(db: Connection, plan: Plan, summary: Summary, labels: Iterable[Labelled], bar: float, source: str) -> None:
    """Replace the run's findings on the dimensions that these are of. Only a sample's labels can correct a rate."""
    by_dimension: defaultdict[str, list[Labelled]] = defaultdict(list)
    for each in labels:
        by_dimension[each.dimension].append(each)
    run_id, known = summary["id"], stored(db, summary["id"])
    for name, found in by_dimension.items():
        figures = judged(_confusion(found), bar, mock=summary["self_test"]) | {"run": run_id, "source": source}
        figures["independent_votes"] = worth_by_mistakes((each.ballot, each.label) for each in found if each.ballot)
        before = known["own"].get(name, {})
        if (
            before.get("source", source) != source
            and before["status"] in CONCLUSIVE
            and figures["status"] not in CONCLUSIVE
        ):
            figures = before
        key = {"fingerprint": fingerprint(plan, summary["project"], name), "run_id": run_id}
        db.execute(delete(calibrations).filter_by(**key))
        if figures["status"] in CONCLUSIVE:  # one run's bar is not the next one's
            db.execute(insert(calibrations).values(**key, figures=_held_to(figures, KAPPA_BAR) | {"corrected": {}}))
        rates = _corrected(summary, name, found) if source == "sample" else before.get("corrected", {})
        known["own"][name] = figures | {"corrected": rates}
    db.execute(update(runs).filter_by(id=run_id).values(calibration=known))


def set_bar(db: Connection, run_id: int, names: Collection[str], bar: float) -> None:
    known = stored(db, run_id)
    for findings in known.values():
        findings |= {name: _held_to(figures, bar) for name, figures in findings.items() if name in names}
    db.execute(update(runs).filter_by(id=run_id).values(calibration=known))


def _held_to(figures: Figures, bar: float) -> Figures:
    return figures | judged(Confusion(**figures["confusion"]), bar, mock=figures["status"] == "mock")


def stored(db: Connection, run_id: int) -> dict[str, dict[str, Figures]]:
    return db.scalar(select(runs.c.calibration).filter_by(id=run_id)) or {"earlier": {}, "own": {}}


def _confusion(labels: Iterable[Labelled]) -> Confusion:
    return Confusion.of((each.machine, each.label) for each in labels)


def _corrected(summary: Summary, name: str, labels: list[Labelled]) -> Mapping[str, Figures | None]:
    found = {}
    for target in {each.target: None for each in labels}:
        now, machine = (
            next(each for each in version["targets"][target]["dimensions"] if each["name"] == name)
            for version in (summary, summary["review"]["machine"] or summary)
        )
        found[target] = corrected(_confusion(each for each in labels if each.target == target), now | machine)
    return found


def drop_sample(db: Connection, run_id: int) -> None:
    """A retry scores more trials, and the sample would no longer be a random one of them all."""
    if db.scalar(select(exists().where(samples.c.run_id == run_id, samples.c.label.is_not(None)))):
        raise Conflict(
            f"A retry would change what the labelled sample of run {run_id} was drawn from. Start a new run."
        )
    db.execute(delete(samples).filter_by(run_id=run_id))
