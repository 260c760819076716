"""The regression gate of a run: choosing its baseline, and letting that decide."""

from collections.abc import Callable, Collection, Iterator, Mapping
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, and_, func, select

from jurat import jsonio, regression
from jurat.errors import PipelineError, suggest
from jurat.regression import Past
from jurat.scorecard import decide, worst_decision
from jurat.spec.plan import Plan
from jurat_models.tables import lanes, reports, runs

if TYPE_CHECKING:
    from jurat_models.recipes import Recipe

LAST_DONE = "last_done"
_MOST_CANDIDATES = 50
Card = dict[str, Any]
Summarise = Callable[[Connection, int], Card]
_NEWEST = select(runs.c.id).join(reports).order_by(runs.c.id.desc())
# An approved run, else one that passed and was not rejected.
_KINDS = (
    reports.c.verdict == "pass",
    and_(reports.c.verdict.is_(None), runs.c.decision == "PASS", runs.c.state == "complete"),
)


def series(project: str, pipeline: str, labels: Mapping[str, str]) -> str:
    return sha256(jsonio.dumps([project, pipeline, dict(sorted(labels.items()))])).hexdigest()


def wanted(plan: Plan, asked: str | None = None) -> str | None:
    """What the run is gated on: `last_done`, one of its targets, or nothing."""
    against, names = asked or (plan.pipeline.gating or {}).get("regression_against"), [t.name for t in plan.targets]
    if against in (None, False, "", "none"):
        return None
    if against != LAST_DONE and against not in names:
        advice = suggest(str(against), [LAST_DONE, "none", *names])
        raise PipelineError(f'regression_against: the run has no target "{against}" to be its baseline. {advice}')
    return str(against)


def choose(
    db: Connection, recipe: "Recipe", within: str, siblings: Collection[str], summarise: Summarise
) -> dict[str, Any]:
    """Each target's figures in the last approved run of the series, else in the last that passed, or else why not.

    `siblings` are the pipeline's own targets, which never stand in for each other.
    """
    newest = _NEWEST.where(runs.c.series == within)
    found: dict[str, Any] = {}
    obstacles: dict[str, Any] = {}
    for kind in _KINDS:
        stand_ins: dict[str, Any] = {}
        for run_id in db.scalars(newest.where(kind).limit(_MOST_CANDIDATES)).all():
            if len(found) == len(recipe.plan.targets):
                return found
            earlier = summarise(db, run_id)
            for target in recipe.plan.targets:
                if past := _counterpart(target.name, target.base, earlier, siblings, recipe.order.total):
                    place = obstacles if "obstacle" in past else found if past["target"] == target.name else stand_ins
                    place.setdefault(target.name, past)
        found = stand_ins | found
    return obstacles | found


def standing(db: Connection, run_id: int, *, inclusive: bool = False) -> int | None:
    """The run of this one's series that was its baseline or, if `inclusive`, is the next one's."""
    if (within := db.scalar(select(runs.c.series).filter_by(id=run_id))) is None:
        return None
    newest = _NEWEST.where(runs.c.series == within, runs.c.id < run_id + inclusive).limit(1)
    return next(filter(None, (db.scalar(newest.where(kind)) for kind in _KINDS)), None)


def passes_in_use(db: Connection) -> Iterator[int]:
    """Runs that were never approved, and are the last of their series to pass with some target."""
    for within in db.scalars(select(runs.c.series).where(runs.c.series.is_not(None)).distinct()).all():
        latest = _NEWEST.where(runs.c.series == within, _KINDS[1]).limit(_MOST_CANDIDATES)
        yield from db.scalars(
            select(func.max(lanes.c.run_id)).where(lanes.c.run_id.in_(latest)).group_by(lanes.c.target)
        )


def inform(db: Connection, summary: Card, summarise: Summarise) -> None:
    """Compare a run that has no gate with its baseline all the same. That decides nothing."""
    cards = summary["targets"]
    if any(card["comparison"] for card in cards.values()) or (run_id := standing(db, summary["id"])) is None:
        return
    earlier = summarise(db, run_id)
    for target, card in cards.items():
        past = _counterpart(target, target, earlier, cards, sum(card["trials"].values()))
        if past and "obstacle" not in past:
            card["comparison"] = _compare(card, past, None) | {"required": False}


def _counterpart(
    target: str, base: str, earlier: Card, siblings: Collection[str], trials: int
) -> dict[str, Any] | None:
    """Its namesake or else, as when a pipeline is pointed at each new model, the only target that there was."""
    covered, prompt = earlier["review"]["covers"] or list(earlier["targets"]), target.removeprefix(base)
    names = [target]
    if target not in covered:
        others = [name for name in covered if name.endswith(prompt)]
        names = [name for name in others if base not in siblings or name.removesuffix(prompt) not in siblings]
    if not names:
        return None
    card, run = earlier["targets"][names[0]], {"run": earlier["id"], "revision": earlier["review"]["revision"]}
    past = _snapshot(names[0], card) | run
    # Approving a run that scored little or nothing must not switch the gate off.
    for unfit, why in (
        (len(names) > 1, "has several targets and none of this name"),
        (card["missing_dimensions"], "has a dimension with no scores"),
        (2 * past["trials"] < trials, "has under half as many trials"),
    ):
        if unfit:
            return past | {"obstacle": f"run {earlier['id']} {why}. Approve this run to make it the baseline"}
    return past


def _snapshot(name: str, card: Card) -> dict[str, Any]:
    pasts = list(map(regression.as_past, card["dimensions"]))
    return {"target": name, "decision": card["decision"], "trials": sum(card["trials"].values()), "dimensions": pasts}


def apply(baseline: Mapping[str, Any], cards: Mapping[str, Card]) -> None:
    """Give each scorecard its `comparison`, and the decision that follows."""
    obstacle, pasts = baseline.get("obstacle"), baseline.get("pasts", {})
    if name := baseline.get("target"):
        pasts = dict.fromkeys(cards, _snapshot(name, cards[name]) | {"run": None, "revision": None})
        cards = {other: card for other, card in cards.items() if other != name}
        obstacle = f"{name} is itself undecided" if pasts[name]["decision"] == "INCOMPLETE" else None
    for target, card in cards.items():
        card["comparison"] = comparison = _compare(card, pasts.get(target), obstacle)
        verdict = decide([True, *regression.gates(comparison)], complete=True)
        card["decision"] = worst_decision([card["decision"], verdict])


def _compare(card: Card, past: Mapping[str, Any] | None, obstacle: str | None) -> regression.Comparison:
    if past is None:
        reasons = ["no earlier full run of it with these labels was approved or passed"]
        return regression.without_baseline("missing_history", reasons, required=False) | {"baseline_run": None}
    known = {
        "required": True,
        "baseline_label": past["target"],
        "baseline_run": past["run"],
        "baseline_revision": past["revision"],
    }
    if obstacle := past.get("obstacle", obstacle):
        return regression.without_baseline("incomparable", [obstacle], required=True) | known
    lost = past["decision"] == "PASS" and card["decision"] in ("FAIL", "INCOMPLETE")
    found = regression.compare(card["dimensions"], [Past(**each) for each in past["dimensions"]], lost_its_pass=lost)
    return found | known | {"sizes_differ": past["trials"] != sum(card["trials"].values())}
