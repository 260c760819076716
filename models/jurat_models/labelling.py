"""A blind random sample of a run's judged results, and people's labels on it. Disputes are kept apart."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from random import SystemRandom
from typing import Any

from msgspec import convert
from sqlalchemy import Connection, bindparam, func, insert, select, update

from jurat.analysis.calibration import KAPPA_BAR, is_judged, read_label
from jurat.applying import part_of
from jurat.engine import material
from jurat.errors import NotFound, Refused, suggest
from jurat.fields import lookup
from jurat.judges import jury
from jurat.judges.panel import Hearing
from jurat.judges.quotes import Quotable
from jurat.results import Trial, worst
from jurat.spec.cases import Case
from jurat.spec.plan import matching
from jurat_models import calibrations, events, recipes, review, summaries, trials
from jurat_models.actors import Actor
from jurat_models.calibrations import Labelled
from jurat_models.store import Store
from jurat_models.summaries import Summary
from jurat_models.tables import samples

Figures = dict[str, Any]
MOST_ITEMS = 20_000


def draw(store: Store, actor: Actor, run_id: int, size: int, dimensions: Collection[str], globs: Sequence[str]) -> None:
    """Bring the sample up to `size` results for each target and judged dimension."""
    from jurat.analysis.outcomes import FAILED, PASSED
    from jurat_models.columns import Results

    results, chance, drawn = Results(store, run_id), SystemRandom(), []
    summaries.refuse_if_erased(results.summary)
    names, targets = _judged(results.summary, dimensions), matching(list(results.summary["targets"]), globs)
    if size * len(names) * len(targets) > MOST_ITEMS:
        raise Refused(f"A sample has {MOST_ITEMS:,} results at most. Choose a smaller size, or fewer targets.")
    with store.read() as db:
        revision = review.in_state(db, run_id, review.OPEN, lock=False)["review"]["revision"]
        taken, lanes = _items(db, run_id), trials.lanes_of(db, run_id)
    for target in targets:
        marks, lane = results.marks(target), lanes[target]
        for name in names:
            column = marks[:, results.place_of(name)]
            free = (column == PASSED) | (column == FAILED)
            free[had := [each.number for each in taken if (each.lane, each.dimension) == (lane, name)]] = False
            numbers, wanted = free.nonzero()[0], size - len(had)
            # A result that only an override made a score is passed over, so some more are drawn.
            spare = min(len(numbers), max(0, wanted + results.summary["review"]["override_count"]))
            picks = (int(numbers[each]) for each in chance.sample(range(len(numbers)), spare))
            drawn.append(_as_items(store, run_id, lane, name, picks)[: max(0, wanted)])
    # Mixed, so that an item's place says nothing of its target.
    items = chance.sample(flat := [item for group in drawn for item in group], len(flat))
    with store.write() as work:
        review.check_current(work.db, actor, review.in_state(work.db, run_id, review.OPEN), revision)
        if items:
            work.db.execute(insert(samples), [item | {"position": n} for n, item in enumerate(items, len(taken) + 1)])
            events.happened(work.db, run_id, actor, "report.sample_drawn", {"size": size, "added": len(items)})


def _judged(summary: Summary, wanted: Collection[str]) -> list[str]:
    card = next(iter(summary["targets"].values()))
    if summary["pairwise"] or not (names := [each["name"] for each in card["dimensions"] if is_judged(each)]):
        raise Refused(f"No judge passed or failed anything in run {summary['id']}, so there is none to calibrate.")
    for name in wanted:
        if name not in names:
            raise Refused(f'Run {summary["id"]} has no judged dimension "{name}". {suggest(name, names)}')
    return [name for name in names if name in (wanted or names)]


def _as_items(store: Store, run_id: int, lane: int, name: str, numbers: Iterator[int]) -> list[Figures]:
    found = []
    with store.read() as db:
        for number in numbers:
            if (trial := trials.one(db, run_id, lane, number)) and (ruling := _machine(trial, name)):
                place = {"run_id": run_id, "lane": lane, "number": number, "dimension": name}
                found.append(place | {"machine": ruling[0], "ballot": ruling[1]})
    return found


def _machine(trial: Trial, name: str) -> tuple[bool, jury.Ballot | None] | None:
    """The verdict before any override, if it is a score, and the panel's votes."""
    checks = [each.override.machine if each.override else each for each in trial.checks if each.name == name]
    if not checks or (status := worst([each.standing for each in checks])) not in ("PASS", "FAIL"):
        return None
    votes = checks[0].votes if len(checks) == 1 else None
    return status == "PASS", jury.ballot(name, votes, checks[0].spared) if votes and len(votes) > 1 else None


def _items(db: Connection, run_id: int) -> Sequence[Any]:
    return db.execute(select(samples).filter_by(run_id=run_id).order_by(samples.c.position)).all()


def progress(store: Store, run_id: int) -> dict[str, int | None]:
    with store.read() as db:
        items = _items(db, run_id)
    left = [each.position for each in items if each.label is None]
    found = {"drawn": len(items), "labelled": len(items) - len(left), "first_unlabelled": min(left, default=None)}
    return found | {"held_back": len(items) - len(left) - sum(1 for _ in _usable(items))}


def blind(store: Store, run_id: int, after: int, limit: int, *, unlabelled: bool) -> Iterator[Figures]:
    """What the judge was shown, and nothing of what it said or of whose answer it was."""
    summaries.refuse_if_erased(summaries.summary(store, run_id))
    query = (
        select(samples)
        .where(samples.c.run_id == run_id, samples.c.position > min(after, 2**31 - 1))
        .order_by(samples.c.position)
    )
    with store.read() as db:
        items = db.execute((query.where(samples.c.label.is_(None)) if unlabelled else query).limit(limit)).all()
    recipe = recipes.load(store, run_id)
    for item in items:
        case = recipe.case_at(item.number)
        with store.read() as db:
            trial = trials.one(db, run_id, item.lane, item.number)
        assert trial
        label = None if item.label is None else "pass" if item.label else "fail"
        yield {
            "id": item.position,
            "dimension": item.dimension,
            "label": label,
            **_material(case, trial, item.dimension),
        }


def _material(case: Case, trial: Trial, name: str) -> Figures:
    assert trial.answer
    exhibits, asked = material(case, trial.input, trial.answer), []
    for step in (each for each in case.steps if each.name == name):
        bound = step.bind(case.row)
        said = bound.brief.for_people() if isinstance(bound, Hearing) else f'Does it pass the check "{name}"?'
        exhibits |= {key: value for key, value in getattr(bound, "exhibits", {}).items() if value is not None}
        if step.on != "answer" and (part := part_of(trial.answer, step.on)):
            said, exhibits[step.on] = f"Judge the {step.on}, not the answer.\n{said}", part.text
        asked.append(said + "\nThis check is negated: label it a pass only if it does not." * step.negate)
    shown = {key: value for key, value in exhibits.items() if value is not None}
    return {
        "question": "\n\n".join(asked),
        "input": trial.input,
        "material": shown,
        "answer": Quotable(trial.answer).shown,
    }


def give(store: Store, actor: Actor, run_id: int, labels: Mapping[int, bool]) -> None:
    """A second label on an item replaces the first."""
    plan = recipes.load(store, run_id).plan
    with store.write() as work:
        db = work.db
        summary = review.in_state(db, run_id, review.OPEN)
        review.check_may_rule(db, actor, summary)
        drawn = db.scalar(select(func.count()).select_from(samples).filter_by(run_id=run_id)) or 0
        if strays := [each for each in labels if not 0 < each <= drawn]:
            raise NotFound(
                f"The sample of run {run_id} has no item {strays[0]}, and nothing was saved. It has {drawn}."
            )
        change = update(samples).where(samples.c.run_id == run_id, samples.c.position == bindparam("item"))
        db.execute(change, [{"item": key, "label": value, "labelled_by": actor.name} for key, value in labels.items()])
        own = calibrations.stored(db, run_id)["own"]
        bar = next((each["bar"] for each in own.values()), KAPPA_BAR)
        targets = list(summary["targets"])
        found = [_as_labelled(each, targets) for each in _usable(_items(db, run_id))]
        calibrations.record(db, plan, summary, found, bar, "sample")
        events.happened(db, run_id, actor, "report.labelled", {"labels": len(labels)})


def _usable(items: Sequence[Any]) -> Iterator[Any]:
    """Each target's labels up to its first gap. The items that people skip are the hard ones, not random ones."""
    stopped = set()
    for item in items:
        if item.label is None:
            stopped.add((item.lane, item.dimension))
        elif (item.lane, item.dimension) not in stopped:
            yield item


def _as_labelled(item: Any, targets: Sequence[str]) -> Labelled:
    cast = item.ballot and convert(item.ballot, jury.Ballot)
    return Labelled(targets[item.lane], item.dimension, item.machine, item.label, cast)


def calibrate(store: Store, actor: Actor, run_id: int, terms: Mapping[str, Any]) -> None:
    """Hold the findings to a `bar`, after taking in the labels in the rows' `label_field` if there is one."""
    recipe, field = recipes.load(store, run_id), terms["label_field"]
    read = summaries.summary(store, run_id)
    names = _judged(read, terms["dimensions"])
    labels = list(_in_rows(recipe, read, field, terms["target"], names)) if field else []
    if field and not labels:
        raise Refused(f'No judged row has a label in "{field}". Write pass or fail there, or name another field.')
    with store.write() as work:
        summary = review.in_state(work.db, run_id, review.OPEN)
        review.check_may_rule(work.db, actor, summary)
        review.check_current(work.db, actor, summary, read["review"]["revision"])
        calibrations.record(work.db, recipe.plan, summary, labels, terms["bar"], "rows")
        calibrations.set_bar(work.db, run_id, names, terms["bar"])
        events.happened(work.db, run_id, actor, "report.calibrated", {"label_field": field, "bar": terms["bar"]})


def _in_rows(
    recipe: recipes.Recipe, summary: Summary, field: str, target: str | None, names: list[str]
) -> Iterator[Labelled]:
    if target is None and len(summary["targets"]) > 1:
        raise Refused("A row's label is of one answer. Name the target that gave it (--target).")
    stored = trials.read(recipe.store, summary["id"], target or next(iter(summary["targets"])))
    for trial, case in zip(stored, _each_trials_case(recipe), strict=False):
        # One label is one piece of evidence, however often its answer was judged.
        if trial.trial == 1 and (label := read_label(lookup(case.row, field, None))) is not None:
            rulings = {name: ruling for name in names if (ruling := _machine(trial, name))}
            if len(rulings) > 1:
                raise Refused(f"A row's label is of one dimension. Name it (--dimension): {', '.join(rulings)}.")
            yield from (Labelled(trial.target, name, passed, label, cast) for name, (passed, cast) in rulings.items())


def _each_trials_case(recipe: recipes.Recipe) -> Iterator[Case]:
    cases = recipe.order.in_turn(range(recipe.order.cases), recipe.fetch)
    return (case for case in cases for _ in range(case.suite.repeats))
