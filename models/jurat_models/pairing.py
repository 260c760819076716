"""Which trial of a baseline answers to which of a run's, for listing those that flipped."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from jurat.analysis.matching import content
from jurat.inference.paired import Array
from jurat_models import recipes
from jurat_models.store import Store

_POSITIONAL = re.compile(r"row-\d+")


@lru_cache(maxsize=8)
def counterparts(store: Store, run_id: int, baseline_id: int) -> Array | None:
    """For each trial of the run, its number in the baseline, or -1. It is None if both have the same rows."""
    ours, theirs = both = [recipes.load(store, each) for each in (run_id, baseline_id)]
    if _arrangement(ours) == _arrangement(theirs):
        return None
    beside = ours.plan.beside_the_case | theirs.plan.beside_the_case
    keys = [_told_apart(np.fromiter(_keys(each, beside), np.int64, each.order.total)) for each in both]
    _, here, there = np.intersect1d(keys[0], keys[1], return_indices=True)
    found = np.full(ours.order.total, -1, np.int32)
    found[here] = there
    return found


def _arrangement(recipe: recipes.Recipe) -> object:
    suites, setup = [each.spec for each in recipe.plan.suites], recipe.setup
    rows = [(s.id, [case.id for case in s.cases], setup.datasets.get(s.dataset or ""), s.repeats) for s in suites]
    return rows, setup.picked, setup.shuffle


def _keys(recipe: recipes.Recipe, beside: Collection[str]) -> Iterator[int]:
    """A row with no id goes by its content, since its place changes with every row added above it."""
    for case in recipe.order.in_turn(range(recipe.order.cases), recipe.fetch):
        name = content(case.row, beside) if _POSITIONAL.fullmatch(case.id) else case.id
        yield from (hash((case.suite.id, name, repeat)) for repeat in range(case.suite.repeats))


def _told_apart(keys: Array) -> Array:
    """Rows with the same content go by their order."""
    order = keys.argsort(kind="stable")
    keys[order] += np.arange(len(keys)) - keys[order].searchsorted(keys[order])
    return keys
