"""What the reports are written from: a summary with all that goes beyond its tallies."""

from functools import partial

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
    name_of = partial(wording.case_name, suite=summary["suites"] != 1)
    for target, card in summary["targets"].items():
        if (
            (comparison := card["comparison"])
            and comparison["status"] == "comparable"
            and _is_as_it_was(store, comparison)
        ):
            before = trials.read(store, comparison["baseline_run"] or summary["id"], comparison["baseline_label"])
            now = trials.read(store, summary["id"], target)
            regression.add_flips(comparison, scored(before, name_of), scored(now, name_of))
    return with_reliability(with_standings(store, summary), trials_of(store, summary["id"]), pass_k)


def with_standings(store: Store, summary: Summary, *, in_haste: bool = False) -> Summary:
    """Add the leaderboard of several targets, or a pairwise run's ranking."""
    if len(summary["targets"]) > 1 or summary["pairwise"]:
        from jurat_models.analyses import for_a_report

        summary["leaderboard"] = for_a_report(store, summary, in_haste=in_haste)
    return summary


def _is_as_it_was(store: Store, comparison: regression.Comparison) -> bool:
    """Whether the baseline's trials are still those that its figures were taken from."""
    run_id = comparison["baseline_run"]
    return run_id is None or review.revision_of(store, run_id) == comparison["baseline_revision"]
