"""Metrics, curbs, retention and erasure."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    for table, name in (("workers", "load"), ("runs", "erased")):
        op.add_column(table, sa.Column(name, sa.Text))
    for name in ("used_at", "erased_at"):
        op.add_column("datasets", sa.Column(name, sa.Double))
    op.create_table(
        "counters",
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("totals", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="counters_pk"),
    )
    op.execute("INSERT INTO counters VALUES (1, '{}')")
    op.create_table(
        "curbs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), nullable=False),
        sa.Column("terms", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="curbs_pk"),
        sqlite_autoincrement=True,
    )
