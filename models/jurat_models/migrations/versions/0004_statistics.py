"""Clusters, early stopping, comparisons and calibration."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

_BIG, _TEXT = sa.BigInteger, sa.Text
_PAGE = 500


def upgrade() -> None:
    added = {"runs.calibration": _TEXT, "lanes.watch": _TEXT, "lanes.reach": _BIG, "trials.scores": _TEXT}
    for path, kind in added.items():
        table, name = path.split(".")
        op.add_column(table, sa.Column(name, kind))
    _table("clusters", 1, {"key": _TEXT, "run_id": _BIG, "sums": _TEXT})
    _table("analyses", 2, {"run_id": _BIG, "as_of": _BIG, "result": _TEXT})
    _table("calibrations", 2, {"fingerprint": _TEXT, "run_id": _BIG, "figures": _TEXT}, of_a_run=True)
    place = {"run_id": _BIG, "position": sa.Integer, "lane": sa.Integer, "number": _BIG, "dimension": _TEXT}
    verdicts = {"machine": sa.Boolean, "ballot?": _TEXT, "label?": sa.Boolean, "labelled_by?": _TEXT}
    _table("samples", 2, place | verdicts, of_a_run=True)
    op.execute("DELETE FROM rehearsals")  # they do not say which datasets have clusters
    db = op.get_bind()
    for run_id, lane, meter in db.execute(sa.text("SELECT run_id, position, meter FROM lanes")).all():
        if json.loads(meter).get("scores"):
            _copy_scores(db, {"run": run_id, "lane": lane})


def _table(name: str, keys: int, columns: dict[str, Any], *, of_a_run: bool = False) -> None:
    parts = [sa.Column(each.rstrip("?"), kind, nullable=each.endswith("?")) for each, kind in columns.items()]
    refers = [sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name=f"{name}_run_id_fk")] * of_a_run
    op.create_table(name, *parts, sa.PrimaryKeyConstraint(*list(columns)[:keys], name=f"{name}_pk"), *refers)


def _copy_scores(db: sa.Connection, which: dict[str, int]) -> None:
    ours, after = "run_id = :run AND lane = :lane AND number", -1
    read = sa.text(f"SELECT number, body FROM trials WHERE {ours} > :after ORDER BY number LIMIT {_PAGE}")
    while page := db.execute(read, which | {"after": after}).all():
        if found := [which | {"number": n, "scores": scores} for n, body in page if (scores := _scores(body))]:
            db.execute(sa.text(f"UPDATE trials SET scores = :scores WHERE {ours} = :number"), found)
        after = page[-1][0]


def _scores(body: str) -> str | None:
    found: dict[str, list[float]] = {}
    for check in json.loads(body).get("checks", ()):
        if check.get("score") is not None and check["status"] in ("PASS", "FAIL"):
            found.setdefault(check.get("name", ""), []).append(check["score"])
    return json.dumps({name: sum(each) / len(each) for name, each in found.items()}) if found else None
