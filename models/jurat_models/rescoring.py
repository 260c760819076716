"""Carrying one run's answers over to a new run, which scores them with other checks."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from itertools import groupby, islice

from sqlalchemy import Connection

from jurat import jsonio
from jurat.adapters.recorded import Recorded
from jurat.cost.meter import reading
from jurat.errors import InputError
from jurat.results import Trial
from jurat.scorecard import NO_MARK
from jurat.spec.cases import Contestant
from jurat_models import recording, trials
from jurat_models.recipes import Recipe
from jurat_models.recording import StoredTrial

_BATCH = 200
_ONLY_CHECKS = "A rescore may change checks, judges and thresholds. For other answers, start a new run."


@contextmanager
def carried_over(source_id: int, source: Recipe, recipe: Recipe) -> Iterator[sqlite3.Connection]:
    """The new run's first trials, matched by target, suite, case and repeat, in a temporary table on disk."""
    before = {target.name: target.spec for target in source.plan.targets}
    with closing(sqlite3.connect("")) as scratch:
        scratch.execute("CREATE TABLE old (key BLOB PRIMARY KEY, body BLOB)")
        scratch.execute("CREATE TABLE sent (key BLOB PRIMARY KEY, digest BLOB)")
        scratch.execute("CREATE TABLE new (lane INT, number INT, body TEXT)")
        for lane, target in enumerate(recipe.plan.targets):
            if target.name not in before or before[target.name].behaviour() != target.spec.behaviour():
                raise InputError(f'The target "{target.name}" is not as it was in run {source_id}. {_ONLY_CHECKS}')
            if not isinstance(target.spec, Recorded):
                _compare_requests(scratch, source, recipe, target)
                scratch.execute("DELETE FROM old")
                stored = trials.read(recipe.store, source_id, target.name)
                scratch.executemany("INSERT INTO old VALUES (?, ?)", map(_answer_only, stored))
                scratch.executemany("INSERT INTO new VALUES (?, ?, ?)", _matched(scratch, recipe, lane))
        yield scratch


def _compare_requests(scratch: sqlite3.Connection, source: Recipe, recipe: Recipe, target: Contestant) -> None:
    """Refuse a case whose request has changed, in its question or in any other field that goes into it."""

    def requests(of: Recipe) -> Iterator[tuple[bytes, bytes]]:
        same = next(each for each in of.plan.targets if each.name == target.name)
        for _, _, case in of.order.each_case(of.fetch):
            ask = next(case.asks(same))
            request = jsonio.dumps([ask.question, same.spec.check(ask), case.script])
            yield jsonio.dumps([case.suite.id, case.id]), sha256(request).digest()

    scratch.execute("DELETE FROM sent")
    scratch.executemany("INSERT INTO sent VALUES (?, ?)", requests(source))
    for key, digest in requests(recipe):
        if scratch.execute("SELECT 1 FROM sent WHERE key = ? AND digest <> ?", (key, digest)).fetchone():
            raise InputError(f'Case "{jsonio.trusted(key)[1]}" now asks "{target.name}" something else. {_ONLY_CHECKS}')


def _answer_only(trial: Trial) -> tuple[bytes, bytes]:
    kept = Trial(trial.target, trial.suite, trial.case, trial.trial, trial.input, answer=trial.answer)
    return jsonio.dumps([trial.suite, trial.case, trial.trial]), jsonio.dumps(kept)


def _matched(scratch: sqlite3.Connection, recipe: Recipe, lane: int) -> Iterator[tuple[int, int, str]]:
    for start in range(0, recipe.order.total, _BATCH):
        for number, case, repeat in recipe.order.trials(range(start, start + _BATCH), recipe.fetch):
            key = jsonio.dumps([case.suite.id, case.id, repeat])
            if found := scratch.execute("SELECT body FROM old WHERE key = ?", (key,)).fetchone():
                old, trial = trials.decode(found[0]), case.trial(recipe.plan.targets[lane].name, repeat)
                trial.input, trial.answer = old.input, old.answer
                yield lane, number, jsonio.as_text(trial)


def copy(scratch: sqlite3.Connection, db: Connection, run_id: int, dimensions: int) -> None:
    marks = NO_MARK * (dimensions + 1)
    for lane, rows in groupby(scratch.execute("SELECT * FROM new"), lambda row: row[0]):
        while batch := list(islice(rows, _BATCH)):
            new = {n: StoredTrial("PENDING", marks, body, reading(trials.decode(body))) for _, n, body in batch}
            recording.add(db, run_id, lane, new)
