"""Projects, versions, review, accounts and webhooks."""

import json
import time
from hashlib import sha256
from typing import Any

import sqlalchemy as sa
from alembic import op
from msgspec import convert

from jurat.scorecard import Dimension, Tally, scorecard, worst_decision

revision = "0002"
down_revision = "0001"

_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
_BIG, _TEXT, _INT, _REAL, _FLAG = sa.BigInteger, sa.Text, sa.Integer, sa.Double, sa.Boolean


def _table(name: str, key: str, needed: dict[str, Any], optional: dict[str, Any], *more: Any) -> None:
    columns = [sa.Column(column, kind, nullable=column in optional) for column, kind in (needed | optional).items()]
    primary = sa.PrimaryKeyConstraint(*key.split(), name=f"{name}_pk")
    op.create_table(name, *columns, primary, *more, sqlite_autoincrement=key == "id")


def _refers(table: str, column: str, to: str, **options: Any) -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint([column], [to], name=f"{table}_{column}_fk", **options)


def _one_of(table: str, column: str, *values: str) -> sa.CheckConstraint:
    return sa.CheckConstraint(f"{column} IN {values}", name=f"{table}_{column}_known")


def upgrade() -> None:
    _extend_runs()
    _add_projects()
    _add_review()
    _add_accounts()
    _add_webhooks()
    _carry_over(op.get_bind())


def _extend_runs() -> None:
    added = {"pipeline_name": _TEXT, "version_id": _BIG, "series": _TEXT, "baseline": _TEXT, "decision": _TEXT}
    for name, kind in added.items():
        op.add_column("runs", sa.Column(name, kind))
    op.add_column("lanes", sa.Column("spent", _REAL, nullable=False, server_default="0"))
    op.create_index("runs_by_project", "runs", ["project", "id"])
    op.create_index("runs_by_series", "runs", ["series", "id"])
    op.drop_index("trials_not_passed", "trials")
    op.create_index("trials_by_status", "trials", ["run_id", "lane", "status", "number"])
    columns = {"name": _TEXT, "value": _TEXT, "run_id": _BIG}
    _table("run_labels", "name value run_id", columns, {}, _refers("run_labels", "run_id", "runs.id"))
    _table("request_keys", "key", {"key": _TEXT, "digest": _TEXT}, {"run_id": _BIG})


def _add_projects() -> None:
    columns: dict[str, Any] = {"name": _TEXT, "separate_duties": _FLAG, "binding_assignment": _FLAG}
    charged = sa.Column("charged", _REAL, nullable=False, server_default="0")
    _table("projects", "name", columns | {"created_at": _REAL}, {"max_cost": _REAL}, charged)
    columns = {"project": _TEXT, "dataset_id": _BIG, "name": _TEXT}
    _table("holdings", "project dataset_id", columns, {}, _refers("holdings", "dataset_id", "datasets.id"))
    columns = {"id": _ID, "number": _INT, "created_at": _REAL}
    _table(
        "versions",
        "id",
        columns | dict.fromkeys(("project", "name", "status", "sha256", "spec_hash", "datasets", "arrival"), _TEXT),
        {"folder": _TEXT, "created_by": _TEXT, "activated_by": _TEXT, "activated_at": _REAL},
        _refers("versions", "project", "projects.name"),
        _refers("versions", "spec_hash", "specs.sha256"),
        sa.UniqueConstraint("project", "name", "number", name="versions_project_uq"),
        _one_of("versions", "status", "draft", "active", "archived"),
    )
    active = sa.text("status = 'active'")
    op.create_index(
        "versions_one_active",
        "versions",
        ["project", "name"],
        unique=True,
        postgresql_where=active,
        sqlite_where=active,
    )
    _table("rehearsals", "key", {"key": _TEXT, "censuses": _TEXT}, {})


def _add_review() -> None:
    _table(
        "reports",
        "run_id",
        {"run_id": _BIG, "state": _TEXT, "override_count": _INT, "revision": _BIG, "stamp": _BIG, "changed_at": _REAL},
        dict.fromkeys(("assignee", "conclusion", "verdict", "machine"), _TEXT),
        _refers("reports", "run_id", "runs.id"),
        _one_of("reports", "state", "pending", "ready_for_review", "done"),
    )
    op.create_index("reports_by_state", "reports", ["state", "run_id"])
    op.create_index("reports_by_change", "reports", ["changed_at"])
    columns: dict[str, Any] = {"run_id": _BIG, "lane": _INT, "number": _BIG, "entries": _TEXT}
    _table("overrides", "run_id lane number", columns, {}, _refers("overrides", "run_id", "runs.id"))
    _table("readings", "run_id reader", {"run_id": _BIG, "reader": _TEXT, "revision": _BIG}, {})
    columns = {"id": _ID, "at": _REAL, "proof": _TEXT, "action": _TEXT, "detail": _TEXT}
    _table("audit", "id", columns, {"project": _TEXT, "run_id": _BIG, "actor": _TEXT})
    op.create_index("audit_by_run", "audit", ["run_id", "id"])
    op.create_index("audit_by_project", "audit", ["project", "id"])
    columns = {"run_id": _BIG, "audit_id": _BIG, "public_key": _TEXT, "signature": _TEXT, "record": _TEXT}
    _table("seals", "run_id audit_id", columns, {}, _refers("seals", "run_id", "runs.id"))
    _make_append_only("audit", "seals")


def _make_append_only(*tables: str) -> None:
    said = "'this table is append-only'"
    if op.get_bind().dialect.name == "sqlite":
        for table in tables:
            for verb in ("UPDATE", "DELETE"):
                op.execute(
                    f"CREATE TRIGGER {table}_no_{verb} BEFORE {verb} ON {table} BEGIN SELECT RAISE(ABORT, {said}); END"
                )
        return
    op.execute(
        f"CREATE FUNCTION jurat_refuse() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN RAISE EXCEPTION {said}; END$$"
    )
    for table in tables:
        op.execute(
            f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
            "FOR EACH STATEMENT EXECUTE FUNCTION jurat_refuse()"
        )


def _add_accounts() -> None:
    columns: dict[str, Any] = {"key": _TEXT, "name": _TEXT, "role": _TEXT, "disabled": _FLAG, "created_at": _REAL}
    _table("accounts", "key", columns, {"password_hash": _TEXT})
    _table(
        "credentials",
        "id",
        {"id": _ID, "account": _TEXT, "kind": _TEXT, "sha256": _TEXT, "created_at": _REAL},
        {"projects": _TEXT, "note": _TEXT, "expires_at": _REAL, "revoked_at": _REAL},
        _refers("credentials", "account", "accounts.key"),
        sa.UniqueConstraint("sha256", name="credentials_sha256_uq"),
    )
    _table("attempts", "key", {"key": _TEXT, "failures": _INT, "last_at": _REAL}, {})
    _table("permits", "id", {"id": _ID, "kind": _TEXT, "pattern": _TEXT, "key_envs": _TEXT}, {"project": _TEXT})


def _add_webhooks() -> None:
    columns: dict[str, Any] = {"id": _ID, "listed": _FLAG, "disabled": _FLAG, "created_at": _REAL}
    columns |= dict.fromkeys(("format", "events", "host", "locked", "key_id", "base_url"), _TEXT)
    _table("webhooks", "id", columns, {"project": _TEXT, "run_id": _BIG})
    op.create_index("webhooks_by_run", "webhooks", ["run_id"])
    columns = {"id": _ID, "webhook_id": _BIG, "attempts": _INT, "created_at": _REAL, "due_at": _REAL}
    _table(
        "deliveries",
        "id",
        columns | dict.fromkeys(("message_id", "event", "body", "state"), _TEXT),
        {"error": _TEXT},
        _refers("deliveries", "webhook_id", "webhooks.id", ondelete="CASCADE"),
        _one_of("deliveries", "state", "pending", "delivered", "failed"),
    )
    op.create_index("deliveries_due", "deliveries", ["state", "due_at"])
    op.create_index("deliveries_by_webhook", "deliveries", ["webhook_id", "id"])


def _carry_over(db: sa.Connection) -> None:
    """Give each stored run its project, its datasets' ownership and, if it is complete, a report to review."""

    def do(sql: str, **values: Any) -> sa.CursorResult[Any]:
        return db.execute(sa.text(sql), values)

    do(
        "INSERT INTO projects (name, separate_duties, binding_assignment, created_at) "
        "SELECT project, false, false, min(created_at) FROM runs GROUP BY project"
    )
    do("INSERT INTO holdings (project, dataset_id, name) SELECT '', id, name FROM datasets")
    do(
        "INSERT INTO reports (run_id, state, override_count, revision, stamp, changed_at) "
        "SELECT id, 'ready_for_review', 0, 0, 0, :now FROM runs WHERE state = 'complete'",
        now=time.time(),
    )
    for run_id in do("SELECT id FROM runs").scalars().all():
        run = do("SELECT * FROM runs JOIN setups ON run_id = id WHERE id = :id", id=run_id).one()
        lanes = do("SELECT position, tally, meter FROM lanes WHERE run_id = :id", id=run_id).all()
        origin = json.loads(run.origin)
        origin.setdefault("purpose", "self_test" if origin["self_test"] else "release")
        origin = {"suites": None, "rows": None, "labels": {}, "on_behalf_of": None, "needs_review": True} | origin
        origin["replaced"] = None
        series = json.dumps([run.project, run.project, {}], separators=(",", ":"), ensure_ascii=False)
        do(
            "UPDATE runs SET origin = :origin, pipeline_name = project, series = :series, decision = :decision "
            "WHERE id = :id",
            id=run_id,
            origin=json.dumps(origin),
            series=None if origin["sample"] or origin["purpose"] != "release" else sha256(series.encode()).hexdigest(),
            decision=None if run.state in ("queued", "running") else _decision(run, lanes, origin["purpose"]),
        )
        for lane in lanes:
            meter = json.loads(lane.meter)
            spent = sum(meter.get(who, {}).get("nano_usd", 0) for who in ("target", "judges")) / 1e9
            do(
                "UPDATE lanes SET spent = :spent WHERE run_id = :id AND position = :at",
                spent=spent,
                id=run_id,
                at=lane[0],
            )
        for dataset_id, *_ in json.loads(run.setup)["datasets"].values():
            do(
                "INSERT INTO holdings (project, dataset_id, name) SELECT :project, id, name FROM datasets "
                "WHERE id = :id ON CONFLICT DO NOTHING",
                project=run.project,
                id=dataset_id,
            )


def _decision(run: Any, lanes: Any, purpose: Any) -> str:
    dimensions, complete = convert(json.loads(run.dimensions), list[Dimension]), run.state == "complete"
    tallies = (convert(json.loads(lane.tally), Tally) for lane in lanes)
    return worst_decision(
        scorecard(dimensions, each, {}, complete=complete, purpose=purpose)["decision"] for each in tallies
    )
