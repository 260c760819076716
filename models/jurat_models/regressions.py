"""A run's failed and overridden cases, as rows that can be run again."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from hashlib import sha256
from typing import Any

from sqlalchemy import or_

from jurat import jsonio
from jurat.datasets.ids import case_id
from jurat.errors import InputError, NotFound, suggest
from jurat.reports.wording import sayable
from jurat.results import Trial
from jurat.scorers.policy import OBSERVED, canonical
from jurat.spec.cases import SuitePlan
from jurat_models import datasets, recipes, summaries, tables, trials
from jurat_models.recipes import Recipe
from jurat_models.store import Store

Row = dict[str, Any]
_MOST_FINDINGS = 20
_LIKELY = or_(tables.trials.c.status == "FAIL", tables.trials.c.body.contains('"override":{'))


def rows(store: Store, run_id: int, target: str | None, suite: str | None) -> Iterator[Row]:
    """Each such case once, as it was given, with what went wrong in `_regression`. An ERROR is no failure."""
    summary = summaries.summary(store, run_id)
    summaries.refuse_if_erased(summary)
    if summary["pairwise"]:
        raise InputError(f"Run {run_id} ranks answers, and fails none. Use run {summary['pairwise']['run']}.")
    recipe = recipes.load(store, run_id)
    suites = {each.spec.id: each for each in recipe.plan.suites}
    for noun, name, known in (("target", target, summary["targets"]), ("suite", suite, suites)):
        if name is not None and name not in known:
            raise NotFound(f'Run {run_id} has no {noun} "{name}". {suggest(name, known)}')
    return _rows(recipe, run_id, target, [suites[suite]] if suite else list(suites.values()))


def _rows(recipe: Recipe, run_id: int, target: str | None, suites: list[SuitePlan]) -> Iterator[Row]:
    # A source is a dataset, which several suites may share, or one suite's inline cases.
    inline = {(each.spec.id, case.id) for each in suites for case in each.inline}
    shared = {each.spec.id: jsonio.as_text([each.spec.dataset, each.spec.columns.id]) for each in suites}
    with closing(sqlite3.connect("", check_same_thread=False)) as found:
        found.execute("CREATE TABLE found (source TEXT, id BLOB, finding BLOB)")
        for _, _, body in trials.stored(recipe.store, run_id, target, (0, -1), _LIKELY):
            if (trial := trials.decode(body)).suite in shared:
                key = trial.suite if (trial.suite, trial.case) in inline else shared[trial.suite], trial.case.encode()
                found.executemany("INSERT INTO found VALUES (?, ?, ?)", ((*key, each) for each in _findings(trial)))
        found.execute("CREATE INDEX by_case ON found (id, source)")
        wanted = {source for (source,) in found.execute("SELECT DISTINCT source FROM found")}
        for suite in suites:
            for source, name, row in _cases(recipe, suite, shared[suite.spec.id], wanted):
                same_id = found.execute("SELECT source, finding FROM found WHERE id = ?", (name.encode(),)).fetchall()
                if ours := [jsonio.trusted(finding) for each, finding in same_id if each == source]:
                    field = "id" if source == suite.spec.id else suite.spec.columns.id
                    named = {field: f"{suite.spec.id}/{name}" if len(ours) < len(same_id) else name}
                    about = {"run": run_id, "suite": suite.spec.id, "id_field": field, "sha256": _digest(row)}
                    yield row | named | {"_regression": about | {"findings": ours[:_MOST_FINDINGS]}}
            wanted.discard(shared[suite.spec.id])


def _digest(row: Row) -> str:
    """Of the case as it first failed, so that it is known again after someone has corrected its labels."""
    if isinstance(earlier := row.get("_regression"), dict) and isinstance(earlier.get("sha256"), str):
        return str(earlier["sha256"])
    return sha256(canonical({key: value for key, value in row.items() if key not in OBSERVED})).hexdigest()


def _findings(trial: Trial) -> Iterator[bytes]:
    for check in sayable(trial.checks):
        if check.override or (check.status == "FAIL" and trial.status == "FAIL"):
            finding = {"target": trial.target, "check": check.name, "status": check.status, "detail": check.detail}
            yield jsonio.dumps(finding | ({"overridden_by": check.override.by} if check.override else {}))


def _cases(recipe: Recipe, suite: SuitePlan, shared: str, wanted: set[str]) -> Iterator[tuple[str, str, Row]]:
    for case in suite.spec.cases:
        row = case.model_dump(exclude={"checks", "required", "gate"}, exclude_defaults=True)
        yield suite.spec.id, case.id, (case.input if isinstance(case.input, dict) else {}) | row
    if suite.spec.dataset and shared in wanted:
        for number, _, row in datasets.all_rows(recipe.store, recipe.setup.datasets[suite.spec.dataset].id):
            yield shared, case_id(row, suite.spec.columns.id, number), row
