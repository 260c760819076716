"""Datasets, runs and the ledger."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _columns(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def upgrade() -> None:
    big, text = sa.BigInteger, sa.Text
    op.create_table(
        "datasets",
        *_columns(id=_ID, name=text, sha256=text, id_field=text, rows=big, bytes=big, created_at=sa.Double),
        sa.PrimaryKeyConstraint("id", name="datasets_pk"),
        sa.UniqueConstraint("sha256", "id_field", name="datasets_sha256_uq"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "cases",
        *_columns(dataset_id=big, number=big, line=big, fields=text),
        sa.PrimaryKeyConstraint("dataset_id", "number", name="cases_pk"),
    )
    op.create_table(
        "specs", *_columns(sha256=text, pipeline=text, files=text), sa.PrimaryKeyConstraint("sha256", name="specs_pk")
    )
    op.create_table(
        "runs",
        *_columns(id=_ID, project=text, spec_hash=text, dimensions=text),
        *_columns(origin=text, state=text),
        sa.Column("reason", text),
        *_columns(standalone=sa.Boolean, resumes=sa.Integer, endpoints=text),
        sa.Column("max_cost", sa.Double),
        *_columns(spending=text, created_at=sa.Double, touched_at=sa.Double),
        sa.Column("finished_at", sa.Double),
        sa.PrimaryKeyConstraint("id", name="runs_pk"),
        sa.ForeignKeyConstraint(["spec_hash"], ["specs.sha256"], name="runs_spec_hash_fk"),
        sa.CheckConstraint(
            "state IN ('queued', 'running', 'paused', 'complete', 'cancelled', 'error')", name="runs_state_known"
        ),
        sqlite_autoincrement=True,
    )
    op.create_index("runs_by_state", "runs", ["state"])
    op.create_table(
        "setups",
        *_columns(run_id=big, setup=text),
        sa.PrimaryKeyConstraint("run_id", name="setups_pk"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="setups_run_id_fk"),
    )
    op.create_table(
        "cache", *_columns(key=text, answer=text, created_at=sa.Double), sa.PrimaryKeyConstraint("key", name="cache_pk")
    )
    op.create_table(
        "lanes",
        *_columns(run_id=big, position=sa.Integer, target=text, endpoint=text, total=big, done=big, issued=big),
        *_columns(chunk_size=sa.Integer, width=sa.Integer, tally=text, meter=text),
        sa.PrimaryKeyConstraint("run_id", "position", name="lanes_pk"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="lanes_run_id_fk"),
    )
    op.create_table(
        "chunks",
        *_columns(id=_ID, run_id=big, lane=sa.Integer, start=big, stop=big, remaining=sa.Integer, state=text),
        *_columns(attempt=sa.Integer, expiries=sa.Integer, touched_at=sa.Double),
        sa.PrimaryKeyConstraint("id", name="chunks_pk"),
        sa.ForeignKeyConstraint(["run_id"], ["runs.id"], name="chunks_run_id_fk"),
        sa.CheckConstraint("state IN ('waiting', 'queued', 'leased', 'blocked', 'flawed')", name="chunks_state_known"),
        sqlite_autoincrement=True,
    )
    op.create_index("chunks_by_state", "chunks", ["state", "run_id", "lane", "start"])
    op.create_table(
        "trials",
        *_columns(run_id=big, lane=sa.Integer, number=big, status=text, marks=text, body=text),
        sa.PrimaryKeyConstraint("run_id", "lane", "number", name="trials_pk"),
    )
    not_passed = sa.text("status <> 'PASS'")
    op.create_index(
        "trials_not_passed",
        "trials",
        ["run_id", "lane", "status", "number"],
        postgresql_where=not_passed,
        sqlite_where=not_passed,
    )
    op.create_table(
        "workers", *_columns(name=text, seen_at=sa.Double), sa.PrimaryKeyConstraint("name", name="workers_pk")
    )
