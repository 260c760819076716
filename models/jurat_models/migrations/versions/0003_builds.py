"""Builds."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    needed: dict[str, Any] = {
        "id": sa.BigInteger().with_variant(sa.Integer, "sqlite"),
        "project": sa.Text,
        "state": sa.Text,
    }
    needed |= {"standalone": sa.Boolean, "attempt": sa.Integer, "progress": sa.Text, "job": sa.Text}
    needed |= {"created_at": sa.Double, "touched_at": sa.Double}
    optional = {"started_by": sa.Text, "error": sa.Text, "version_id": sa.BigInteger, "result": sa.Text}
    op.create_table(
        "builds",
        *(sa.Column(name, kind, nullable=name in optional) for name, kind in (needed | optional).items()),
        sa.PrimaryKeyConstraint("id", name="builds_pk"),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'complete', 'cancelled', 'error')", name="builds_state_known"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("builds_by_state", "builds", ["state"])
