"""Comparing a run's targets, with each other or with another run's."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

from sqlalchemy import Connection, delete, func, select

from jurat.analysis import comparing, leaderboard, matching, ranking
from jurat.datasets.ids import label
from jurat.errors import Refused
from jurat.fields import lookup
from jurat.judges import jury
from jurat.spec.pairwise import ORDERS, Contest
from jurat.spec.plan import matching as named_by
from jurat_models import tables, trials
from jurat_models.columns import Results
from jurat_models.dialects import insert_if_new
from jurat_models.store import Store
from jurat_models.summaries import Summary
from jurat_models.tables import analyses

Figures = dict[str, Any]
_CHANGES_MARKS = ("run.resumed", "run.complete", "report.overridden", "report.override_cleared")


def compare(
    store: Store, run_id: int, a: str | None, b: str | None, against: int | None, ignored: Collection[str], flips: int
) -> Figures:
    """A is of this run, and B of the one that it is `against`, if any."""
    ours = _plain(store, run_id)
    theirs = ours if against in (None, run_id) else _plain(store, against or 0)
    if ours is theirs and (a is None or b is None or a == b):
        raise Refused(f"Name two targets of run {run_id}, or another run to compare it with.")
    a = a or _only(ours, b)
    first, second = ours.side(a), theirs.side(b := b or _only(theirs, a))
    matched = None
    if ours is not theirs:
        first.name, second.name = f"{a} (run {run_id})", f"{b} (run {against})"
        unused = ours.recipe.plan.beside_the_case | theirs.recipe.plan.beside_the_case
        matched = matching.match(partial(_rows, ours), partial(_rows, theirs), unused, ignored)
    found = comparing.compare(first, second, matched, flips)
    found["remarks"] += _remarks(ours, theirs)
    return found | {"a": a, "b": b, "run": run_id, "against": theirs.summary["id"]}


def _plain(store: Store, run_id: int) -> Results:
    if (found := Results(store, run_id)).summary["pairwise"]:
        raise Refused(f"Run {run_id} is pairwise. Its result is a ranking: jurat status {run_id}")
    return found


def _only(results: Results, namesake: str | None) -> str:
    names: list[str] = list(results.summary["targets"])
    if namesake not in names and len(names) > 1:
        raise Refused(f"Run {results.summary['id']} has several targets. Name one: {', '.join(names[:20])}.")
    return namesake if namesake and namesake in names else names[0]


def _rows(results: Results) -> Iterator[tuple[str, matching.Row]]:
    return ((results.name_of(case), case.row) for case in results.cases())


def _remarks(*runs: Results) -> list[str]:
    said = []
    for summary in {each.summary["id"]: each.summary for each in runs}.values():
        if summary["state"] != "complete":
            said.append(f"Run {summary['id']} is {summary['state']}. Its missing trials count as unscored.")
        if summary["self_test"]:
            said.append(f"A mock took part in run {summary['id']}, so this is evidence of nothing.")
    return said


def standings(store: Store, run_id: int, globs: Sequence[str] = ()) -> Figures:
    """The leaderboard, or a pairwise run's ranking. That of a complete run's targets is worked out once."""
    with store.read() as db:
        as_of = _as_of(db, run_id)
        if not globs and (found := _kept(db, run_id, as_of)):
            return found
    results = Results(store, run_id)
    contest = results.recipe.setup.contest
    if contest and globs:
        raise Refused("A ranking has all its targets. To rank only some, start another with them.")
    found = _ranking(results, contest) if contest else _leaderboard(results, globs)
    found |= {"run": run_id, "kind": "pairwise" if contest else "scores", "remarks": _remarks(results)}
    if not globs and results.summary["state"] == "complete":
        with store.write() as work:
            if _as_of(work.db, run_id) == as_of:
                work.db.execute(delete(analyses).where(analyses.c.run_id == run_id, analyses.c.as_of < as_of))
                work.db.execute(insert_if_new(work.db, analyses).values(run_id=run_id, as_of=as_of, result=found))
    return found


def _as_of(db: Connection, run_id: int) -> int:
    trail = tables.audit.c
    return db.scalar(select(func.max(trail.id)).where(trail.run_id == run_id, trail.action.in_(_CHANGES_MARKS))) or 0


def _kept(db: Connection, run_id: int, as_of: int) -> Figures | None:
    return db.scalar(select(analyses.c.result).filter_by(run_id=run_id, as_of=as_of))  # type: ignore[no-any-return]


def kept(store: Store, run_id: int) -> Figures | None:
    """The standings, if they are at hand."""
    with store.read() as db:
        return _kept(db, run_id, _as_of(db, run_id))


def for_a_report(store: Store, summary: Summary, *, in_haste: bool = False) -> Figures | None:
    """`in_haste`, they are not worked out again after each override."""
    if not summary["pairwise"] and len(summary["targets"]) > leaderboard.MOST_TARGETS:
        return None
    if summary["erased"] or (in_haste and summary["review"] and summary["review"]["override_count"]):
        return kept(store, summary["id"])
    return standings(store, summary["id"])


def _leaderboard(results: Results, globs: Sequence[str]) -> Figures:
    cards = results.summary["targets"]
    if len(names := named_by(list(cards), globs)) > leaderboard.MOST_TARGETS:
        raise Refused(f"A leaderboard takes {leaderboard.MOST_TARGETS} targets at most. Choose some (--target GLOB).")
    return {"dimensions": leaderboard.standings([results.side(name) for name in names], cards)}


def _ranking(results: Results, contest: Contest) -> Figures:
    labels = None
    if field := contest.label_field:
        labels = [label(lookup(case.row, field, None)) for case in results.cases() for _ in range(case.suite.repeats)]
    found = ranking.rank(contest.pairs, list(map(results.marks, results.summary["targets"])), results.layout, labels)
    if labels and any(card["panels"] for card in results.summary["targets"].values()):
        found["labels"]["independent_votes"] = jury.worth_by_mistakes(_ballots(results, contest, labels))
    return found


def _ballots(results: Results, contest: Contest, labels: Sequence[str]) -> Iterator[tuple[jury.Ballot, bool]]:
    for trial in trials.read(results.recipe.store, results.summary["id"]):
        lane, number = trials.position(str(trial.id))
        if (side := ranking.preferred(contest.pairs[lane], labels[number], lone=len(contest.pairs) == 1)) is not None:
            yield from ((jury.ballot(ORDERS[0], each.votes or (), each.spared), side == 0) for each in trial.checks)
