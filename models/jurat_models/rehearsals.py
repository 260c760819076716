"""Trying a plan on its stored rows, and remembering that it went well."""

from collections.abc import Mapping
from hashlib import sha256

from msgspec import convert
from sqlalchemy import select

from jurat import __version__, jsonio
from jurat.scorers import SCORERS
from jurat.spec.by_row import Census
from jurat.spec.plan import Plan
from jurat.spec.rehearsal import check_rows
from jurat_models import datasets
from jurat_models.datasets import Dataset
from jurat_models.dialects import insert_if_new
from jurat_models.store import Store
from jurat_models.tables import rehearsals


def rehearse(store: Store, plan: Plan, bound: Mapping[str, Dataset]) -> list[Census]:
    censuses = [Census() for _ in plan.suites]
    for index, suite in enumerate(plan.suites):
        if suite.spec.dataset:
            dataset = bound[suite.spec.dataset]
            rows = datasets.all_rows(store, dataset.id)
            censuses[index] = check_rows(plan.targets, suite, rows, unique=dataset.id_field == suite.spec.columns.id)
    return censuses


def remembered(store: Store, plan: Plan, bound: Mapping[str, Dataset]) -> list[Census]:
    """The rows are read only if some target asks more of them than has been tried. Another model does not."""
    written = {key: value for key, value in plan.source.document.value.items() if key not in ("target", "targets")}
    recorded = [bool(suite.by_row and suite.by_row.recorded) for suite in plan.suites]
    shared = sha256(jsonio.dumps([__version__, sorted(SCORERS), written, plan.source.files, bound, recorded])).digest()
    keys = {
        sha256(shared + jsonio.dumps([each.spec.demands(), each.name.removeprefix(each.base)])).hexdigest()
        for each in plan.targets
    }
    with store.read() as db:
        found = db.scalars(select(rehearsals.c.censuses).where(rehearsals.c.key.in_(keys))).all()
    if len(found) == len(keys):
        return convert(found[0], list[Census])
    censuses = rehearse(store, plan, bound)
    with store.write() as work:
        work.db.execute(
            insert_if_new(work.db, rehearsals), [{"key": key, "censuses": censuses} for key in sorted(keys)]
        )
    return censuses
