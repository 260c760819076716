"""Keeping each report's files, under JURAT_HOME/reports, as current as the database."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from threading import Event, Lock
from typing import Any

from sqlalchemy import select

from jurat.errors import JuratError, Unavailable
from jurat.reports import html, markdown
from jurat.reports.records import Trials, record
from jurat.results import Trial
from jurat.saving import save
from jurat.sdk.documents import pieces
from jurat_models import exports, review
from jurat_models.dialects import Now, now
from jurat_models.store import Store
from jurat_models.summaries import Summary
from jurat_models.tables import audit, reports

log = logging.getLogger(__name__)

MOST_TRIALS = 2000  # so that a huge run's files cost no more to rewrite than a small one's
_WORST_FIRST = ("FAIL", "ERROR", "ABSTAIN", "PENDING", "PASS")
_LOOK_EVERY = 2
_LATE_COMMIT = 30
_PRUNED = select(audit.c.run_id).filter_by(action="run.pruned")
_SETTLED = select(audit.c.id).where(audit.c.at < Now() - _LATE_COMMIT).order_by(audit.c.id.desc()).limit(1)
_writing = Lock()


def folder_of(store: Store, run_id: int) -> Path:
    return store.home / "reports" / f"run_{run_id}"


def refresh(store: Store, run_id: int) -> None:
    """Write the files unless they are current. A failure is logged: it never undoes a change to the report."""
    mark = folder_of(store, run_id) / ".stamp"
    try:
        # It looks again after writing, since another process may have changed the report, or its files, meanwhile.
        while (stamp := _stamp(store, run_id)) and stamp != _marked(mark):
            with _writing:
                if stamp != _marked(mark):
                    _write(store, run_id)
                    save(mark, [stamp])
    except Exception as error:
        log.warning(
            "The files of report %s are out of date. %s", run_id, error, exc_info=not isinstance(error, JuratError)
        )


def _stamp(store: Store, run_id: int) -> str | None:
    with store.read() as db:
        found = db.execute(select(reports.c.stamp, reports.c.changed_at).filter_by(run_id=run_id)).first()
    return f"{found.stamp} {found.changed_at}" if found else None


def _marked(mark: Path) -> str | None:
    with suppress(OSError, ValueError):
        return mark.read_text()
    return None


def readable(store: Store, run_id: int) -> tuple[Summary, Trials]:
    """What a report for reading is written from. For a large run that is only some trials, the worst first."""
    summary, everything = exports.with_history(store, run_id), exports.trials_of(store, run_id)
    if summary["progress"]["total"] <= MOST_TRIALS:
        is_quick = exports.trials_to_analyse(store, summary) <= MOST_TRIALS  # its baseline may be far larger
        analysed = exports.with_analysis(store, summary, 2) if is_quick else exports.with_standings(store, summary)
        return analysed, everything
    share = max(1, MOST_TRIALS // len(summary["targets"]))

    def some(target: str, status: str | None) -> Iterator[Trial]:
        counts = summary["targets"][target]["trials"]
        wanted = [status] if status else [each for each in _WORST_FIRST if counts[each]]
        return chain.from_iterable(islice(everything(target, each), max(1, share // len(wanted))) for each in wanted)

    return exports.with_standings(store, summary, in_haste=True) | {"abridged": True}, some


def _write(store: Store, run_id: int) -> None:
    folder, (summary, trials) = folder_of(store, run_id), readable(store, run_id)
    cases = (record(trial) for target in summary["targets"] for trial in trials(target, None))
    document = review.described(summary) | {
        "summary": _counts(summary),
        "abridged": "abridged" in summary,
        "cases": cases,
    }
    save(folder / "report.json", pieces(document))
    save(folder / "report.md", markdown.write(summary, trials))
    save(folder / "report.html", html.write(summary, trials))


def _counts(summary: Summary) -> dict[str, Any]:
    passed, failed = (sum(card["trials"][each] for card in summary["targets"].values()) for each in ("PASS", "FAIL"))
    total = summary["progress"]["total"]
    return {"cases": total, "passed": passed, "failed": failed, "unscored": total - passed - failed}


def keep_current(store: Store, stopping: Event) -> None:
    """For a server: follow what workers and other processes do. It begins with the files that it already has."""
    since, looked_to = None, 0
    while not stopping.is_set():
        try:
            with store.read() as db:
                began = now(db)
                changed = db.scalars(select(reports.c.run_id).where(reports.c.changed_at > (since or 0))).all()
                pruned = db.execute(_PRUNED.where(audit.c.id > looked_to)).all()
                looked_to = db.scalar(_SETTLED) or looked_to
            for (run_id,) in pruned:
                shutil.rmtree(folder_of(store, run_id), ignore_errors=True)
            for run_id in changed:
                if not stopping.is_set() and (since or folder_of(store, run_id).exists()):
                    refresh(store, run_id)
            since = began - _LATE_COMMIT
        except Unavailable:
            pass
        stopping.wait(_LOOK_EVERY)
