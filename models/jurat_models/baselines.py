"""The regression gate of a run: choosing its baseline, and letting that decide."""

from collections.abc import Callable, Mapping
from hashlib import sha256
from typing import Any

from sqlalchemy import Connection, and_, select

from jurat import jsonio, regression
from jurat.errors import PipelineError, suggest
from jurat.regression import Past
from jurat.scorecard import decide, worst_decision
from jurat.spec.plan import Plan
from jurat_models.tables import reports, runs

LAST_DONE = "last_done"
_MOST_CANDIDATES = 50
Card = dict[str, Any]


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


def choose(db: Connection, plan: Plan, within: str, summarise: Callable[[Connection, int], Card]) -> dict[str, Any]:
    """Each target's figures in the last approved run of the series, else in the last that passed."""
    approved = reports.c.verdict == "pass"
    passed = and_(reports.c.verdict.is_(None), runs.c.decision == "PASS", runs.c.state == "complete")
    newest = select(runs.c.id).join(reports).where(runs.c.series == within).order_by(runs.c.id.desc())
    found: dict[str, Any] = {}
    for kind in (approved, passed):
        for run_id in db.scalars(newest.where(kind).limit(_MOST_CANDIDATES)).all():
            earlier = summarise(db, run_id)
            for name, other in _counterparts(plan, earlier["review"]["covers"] or list(earlier["targets"])).items():
                found.setdefault(name, _snapshot(other, earlier["targets"][other]) | {"run": run_id})
            if len(found) == len(plan.targets):
                return found
    return found


def _counterparts(plan: Plan, earlier: list[str]) -> dict[str, str]:
    """A target's namesake or else, as when a pipeline is pointed at each new model, the only one that there was."""
    found = {}
    for target in plan.targets:
        prompt = target.name.removeprefix(target.base)
        alike = [name for name in earlier if name.endswith(prompt)]
        if target.name in earlier:
            found[target.name] = target.name
        elif len(alike) == 1 and alike[0].removesuffix(prompt) not in plan.pipeline.targets:
            found[target.name] = alike[0]
    return found


def _snapshot(name: str, card: Card) -> dict[str, Any]:
    pasts = list(map(regression.as_past, card["dimensions"]))
    return {"target": name, "decision": card["decision"], "trials": sum(card["trials"].values()), "dimensions": pasts}


def apply(baseline: Mapping[str, Any], cards: Mapping[str, Card]) -> None:
    """Give each scorecard its `comparison`, and the decision that follows."""
    obstacle, pasts = baseline.get("obstacle"), baseline.get("pasts", {})
    if name := baseline.get("target"):
        pasts = dict.fromkeys(cards, _snapshot(name, cards[name]) | {"run": None})
        cards = {other: card for other, card in cards.items() if other != name}
        obstacle = f"{name} is itself undecided" if pasts[name]["decision"] == "INCOMPLETE" else None
    for target, card in cards.items():
        card["comparison"] = comparison = _compare(card, pasts.get(target), obstacle)
        verdict = decide([True, *regression.gates(comparison)], complete=True)
        card["decision"] = worst_decision([card["decision"], verdict])


def _compare(card: Card, past: Mapping[str, Any] | None, obstacle: str | None) -> regression.Comparison:
    if past is None:
        reasons = ["no earlier full run with these labels was approved or passed"]
        return regression.without_baseline("missing_history", reasons, required=False) | {"baseline_run": None}
    known = {"required": True, "baseline_label": past["target"], "baseline_run": past["run"]}
    if obstacle:
        return regression.without_baseline("incomparable", [obstacle], required=True) | known
    lost = past["decision"] == "PASS" and card["decision"] in ("FAIL", "INCOMPLETE")
    found = regression.compare(card["dimensions"], [Past(**each) for each in past["dimensions"]], lost_its_pass=lost)
    return found | known | {"sizes_differ": past["trials"] != sum(card["trials"].values())}
