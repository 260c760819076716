"""Each cluster's running totals, from which a lane's intervals allow for repeats and clusters at any moment."""

from collections import defaultdict
from collections.abc import Iterable
from hashlib import blake2s

from sqlalchemy import Connection, bindparam, delete

from jurat import jsonio
from jurat.cost.meter import Reading
from jurat.inference.clusters import Spread
from jurat.scorecard import mean_key, rate_key
from jurat.stats import moments
from jurat_models.dialects import insert_many
from jurat_models.tables import clusters

Sums = dict[str, list[int]]  # for each rate and mean: how many results, and their total
_KEYS_AT_ONCE = 500
_TAKE = delete(clusters).where(clusters.c.key.in_(bindparam("keys", expanding=True)))
_TAKE_OUT = _TAKE.returning(clusters.c.key, clusters.c.sums)


def add(
    db: Connection, run_id: int, lane: int, spreads: dict[str, Spread], changed: Iterable[tuple[int, str, Reading]]
) -> None:
    """`changed` gives each trial's sign, marks and reading."""
    changes = {f"{run_id}-{lane}-{_digest(unit)}": sums for unit, sums in _by_cluster(changed).items()}
    keys = sorted(changes)
    for start in range(0, len(keys), _KEYS_AT_ONCE):
        batch = keys[start : start + _KEYS_AT_ONCE]
        stored = {key: jsonio.trusted(sums) for key, sums in db.execute(_TAKE_OUT, {"keys": batch})}
        for key in batch:
            sums = stored.setdefault(key, {})
            for name, (count, total) in changes[key].items():
                spread, (had, was) = spreads.setdefault(name, Spread()), sums.get(name, (0, 0))
                spread.add(had, was, -1)
                spread.add(had + count, was + total, 1)
                sums[name] = had + count, was + total
        insert_many(db, clusters, [(key, run_id, jsonio.as_text(stored[key])) for key in batch])


def _digest(unit: str) -> str:
    return blake2s(jsonio.dumps(unit), digest_size=10).hexdigest()


def _by_cluster(changed: Iterable[tuple[int, str, Reading]]) -> dict[str, Sums]:
    found: defaultdict[str, Sums] = defaultdict(dict)
    for sign, marks, reading in changed:
        values = [(rate_key(place), int(mark == "P")) for place, mark in enumerate(marks[1:]) if mark in "PF"]
        for name, value in values + [(mean_key(name), moments(score)[1]) for name, score in reading.scores]:
            sums = found[reading.unit].setdefault(name, [0, 0])
            sums[0] += sign
            sums[1] += sign * value
    return found
