"""What the reports are written from: a summary with all that goes beyond its tallies."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from jurat import regression
from jurat.reports import wording
from jurat.reports.digest import scored, with_reliability
from jurat.reports.records import Trials
from jurat_models import review, summaries, trials
from jurat_models.store import Store
from jurat_models.summaries import Summary


def trials_of(store: Store, run_id: int) -> Trials:
    return partial(trials.read, store, run_id)


def with_history(store: Store, run_id: int) -> Summary:
    """The summary, with its review's overrides, audit trail and signature, all as of one moment."""
    with store.read() as db:
        summary = summaries.as_seen(store, db, run_id)
        if summary["review"]:
            summary["review"] |= review.history(db, run_id)
    return summary


def with_analysis(store: Store, summary: Summary, pass_k: int) -> Summary:
    """Add what takes reading the trials: reliability over repeats, and the trials that flipped since the baseline."""
    for target, comparison in _comparable(store, summary).items():
        _add_flips(store, summary, target, comparison)
    return with_reliability(with_standings(store, summary), trials_of(store, summary["id"]), pass_k)


def _comparable(store: Store, summary: Summary) -> dict[str, regression.Comparison]:
    found = {target: card["comparison"] for target, card in summary["targets"].items()}
    return {
        target: each
        for target, each in found.items()
        if each and each["status"] == "comparable" and _is_as_it_was(store, summary, each)
    }


def trials_to_analyse(store: Store, summary: Summary) -> int:
    """Those of the run, or of its largest baseline."""
    earlier = {each["baseline_run"] for each in _comparable(store, summary).values()} - {None}
    return int(max(each["progress"]["total"] for each in (summary, *(summaries.summary(store, n) for n in earlier))))


def _add_flips(store: Store, summary: Summary, target: str, comparison: regression.Comparison) -> None:
    from jurat_models.pairing import counterparts

    baseline = comparison["baseline_run"] or summary["id"]
    name_of = partial(wording.case_name, suite=summary["suites"] != 1)

    def results(run_id: int, name: str, places: Any) -> Iterator[regression.Result]:
        for trial in trials.read(store, run_id, name):
            _, number = trials.position(str(trial.id))
            pair = number if places is None else int(places[number])
            yield from ((dimension, pair, case, passed) for dimension, case, passed in scored([trial], name_of))

    now = results(summary["id"], target, counterparts(store, summary["id"], baseline))
    regression.add_flips(comparison, results(baseline, comparison["baseline_label"], None), now)


def with_standings(store: Store, summary: Summary, *, in_haste: bool = False) -> Summary:
    """Add the leaderboard of several targets, or a pairwise run's ranking."""
    if len(summary["targets"]) > 1 or summary["pairwise"]:
        from jurat_models.analyses import for_a_report

        summary["leaderboard"] = for_a_report(store, summary, in_haste=in_haste)
    return summary


def _is_as_it_was(store: Store, summary: Summary, comparison: regression.Comparison) -> bool:
    """Whether the baseline's trials are still those that its figures were taken from."""
    if (run_id := comparison["baseline_run"]) is None:
        return True
    is_unchanged = review.revision_of(store, run_id) == comparison["baseline_revision"]
    return bool(is_unchanged) and summaries.are_whole(store, run_id, summary["id"])
