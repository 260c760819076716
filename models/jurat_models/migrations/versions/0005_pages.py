"""The indexes that pages filter a run by, its errors by cause, and the server's settings."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from jurat.cost.meter import Meter, reading
from jurat_models import strips
from jurat_models.trials import decode

revision = "0005"
down_revision = "0004"

_BIG, _TEXT, _INT = sa.BigInteger, sa.Text, sa.Integer
_TABLES: dict[str, dict[str, Any]] = {
    "strips": {"run_id": _BIG, "lane": _INT, "block": _INT, "records": _TEXT},
    "tags": {"run_id": _BIG, "tag": _TEXT, "block": _INT, "members": _TEXT},
    "settings": {"name": _TEXT, "value": _TEXT},
}
_LANE = "run_id = :run AND position = :lane"
_PAGE = sa.text(
    "SELECT number, status, marks, body FROM trials WHERE run_id = :run AND lane = :lane AND number > :after "
    "ORDER BY number LIMIT 500"
)


def upgrade() -> None:
    for name, columns in _TABLES.items():
        key = sa.PrimaryKeyConstraint(*list(columns)[:-1], name=f"{name}_pk")
        op.create_table(name, *(sa.Column(each, kind, nullable=False) for each, kind in columns.items()), key)
    db = op.get_bind()
    for run_id, lane in db.execute(sa.text("SELECT run_id, position FROM lanes")).all():
        after, found = -1, Meter()
        while page := db.execute(_PAGE, {"run": run_id, "lane": lane, "after": after}).all():
            entries = [(number, status, marks, reading(decode(body))) for number, status, marks, body in page]
            strips.add(db, run_id, lane, entries)
            found.add([entry[3] for entry in entries], 1)
            after = page[-1][0]
        if found.causes:
            where = {"run": run_id, "lane": lane}
            meter = json.loads(db.scalar(sa.text(f"SELECT meter FROM lanes WHERE {_LANE}"), where))
            changed = json.dumps(meter | {"causes": found.causes})
            db.execute(sa.text(f"UPDATE lanes SET meter = :meter WHERE {_LANE}"), where | {"meter": changed})
