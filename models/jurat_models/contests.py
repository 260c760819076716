"""Pairwise runs: making the recipe of one, and fetching the answers that it judges."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select

from jurat.datasets.ids import label
from jurat.errors import Conflict, Refused, suggest
from jurat.fields import lookup
from jurat.judges.duel import as_one
from jurat.results import Trial
from jurat.spec.by_row import Census
from jurat.spec.cases import Case
from jurat.spec.pairwise import Contest, Pairwise, with_judges
from jurat.spec.pipeline import MAX_TARGETS
from jurat.spec.plan import matching
from jurat_models import tables, trials
from jurat_models.recipes import Recipe
from jurat_models.store import Store
from jurat_models.summaries import Summary


def pairs_of(summary: Summary, globs: Sequence[str], against: str | None) -> list[tuple[str, str]]:
    """Every pair of the targets, or each of them with one."""
    run_id, cards = summary["id"], summary["targets"]
    if summary["pairwise"]:
        raise Refused(
            f"Run {run_id} is pairwise itself. Name the run that has the answers: {summary['pairwise']['run']}."
        )
    if summary["state"] != "complete":
        raise Conflict(f"Run {run_id} is {summary['state']}. Finish it first.")
    if against is not None and against not in cards:
        raise Refused(f'Run {run_id} has no target "{against}". {suggest(against, cards)}')
    names = matching(list(cards), globs)
    pairs = [(each, against) for each in names if each != against] if against else list(combinations(names, 2))
    if not pairs:
        raise Refused("Pairwise judging needs two targets or more. Run the pipeline with several.")
    if len(pairs) > MAX_TARGETS:
        raise Refused(f"That makes {len(pairs):,} pairs, and a run takes {MAX_TARGETS:,}. Judge them against one.")
    if stopped := [name for pair in pairs for name in pair if cards[name]["stopped_early"]]:
        raise Refused(f'"{stopped[0]}" stopped early, so it lacks most answers. Run a sample instead, with a limit.')
    return pairs


def recipe_for(source: Recipe, contest: Contest, judges: Mapping[str, Any], panels: Mapping[str, Any]) -> Recipe:
    """It keeps the source's order, so that a trial has the number of the two whose answers it judges."""
    plan = Pairwise(with_judges(source.plan.source, judges, panels), contest)
    censuses = [Census(repeated=each.repeated, clustered=each.clustered) for each in source.setup.censuses]
    setup = replace(source.setup, globs=[], censuses=censuses, traced=[], shapes=None, replay=True, contest=contest)
    recipe = Recipe(plan, setup, source.store)
    if field := contest.label_field:
        cases = recipe.order.each_case(recipe.fetch)
        from jurat.analysis.ranking import preferred

        labels, lone = (label(lookup(case.row, field, None)) for _, _, case in cases), len(contest.pairs) == 1
        if all(preferred(pair, each, lone=lone) is None for each in labels for pair in contest.pairs if each):
            raise Refused(
                f'No row has the field "{field}" with the name of the target that people prefer. Name another.'
            )
    return recipe


def give_answers(store: Store, contest: Contest, lane: int, jobs: Sequence[tuple[int, Case, Trial]]) -> None:
    """Give the trials their two answers. One that lacks either is left without, and ends as an ERROR."""
    if not (wanting := [job for job in jobs if job[2].answer is None or job[2].answer.error]):
        return
    columns, pair = tables.trials.c, contest.pairs[lane]
    query = select(columns.number, columns.body).where(columns.number.between(wanting[0][0], wanting[-1][0]))
    with store.read() as db:
        places = trials.lanes_of(db, contest.run)
        sides = [dict(db.execute(query.filter_by(run_id=contest.run, lane=places[name])).all()) for name in pair]
    for number, case, trial in wanting:
        first, second = both = [trials.decode(side[number]) for side in sides]
        answers = {each.target: each.answer for each in both if each.answer and not each.answer.error}
        if len(answers) == len(both):
            # Where prompts differ, the judge sees what the two have in common.
            trial.input = first.input if first.input == second.input else case.ask(None).question or first.input
            trial.answer, trial.checks = as_one(answers), []
