"""The schema. A change here needs a migration, and a test compares the two."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    CheckConstraint,
    Column,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
    UniqueConstraint,
    text,
)

from jurat import jsonio

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pk",
        "fk": "%(table_name)s_%(column_0_name)s_fk",
        "uq": "%(table_name)s_%(column_0_name)s_uq",
    }
)

RUN_STATES = ("queued", "running", "paused", "complete", "cancelled", "error")
ACTIVE = ("queued", "running")
UNCAPPED = 1e9  # the cap of a run that only its project's cap holds
LEASE = 10  # seconds for which a chunk, or a promise of money, outlives its last heartbeat


class Label(TypeDecorator[str]):
    """Users' text in a column of its own. Postgres cannot hold NUL there."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and jsonio.clean(value.replace("\0", "\ufffd"))


class Json(TypeDecorator[Any]):
    """JSON kept as text, which, unlike jsonb, keeps key order, big numbers and NUL."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str:
        return jsonio.dumps(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return value and jsonio.trusted(value)


def _column(name: str, kind: Any, *more: Any, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, kind, *more, nullable=nullable, **options)


# SQLite numbers a key by itself only if its type is spelt INTEGER.
Id = BigInteger().with_variant(Integer, "sqlite")

datasets = Table(
    "datasets",
    metadata,
    _column("id", Id, primary_key=True),
    _column("name", Label),
    _column("sha256", Text),
    _column("id_field", Label),  # the field that is known to be unique
    _column("rows", BigInteger),
    _column("bytes", BigInteger),
    _column("created_at", Double),
    _column("used_at", Double, nullable=True),  # when it was last uploaded or named
    _column("erased_at", Double, nullable=True),
    UniqueConstraint("sha256", "id_field"),
    sqlite_autoincrement=True,
)

# `cases` and `trials` are written in bulk, where a foreign key would cost a look-up for each row.
cases = Table(
    "cases",
    metadata,
    _column("dataset_id", BigInteger, primary_key=True),
    _column("number", BigInteger, primary_key=True),
    _column("line", BigInteger),
    _column("fields", Text),
)

specs = Table(
    "specs", metadata, _column("sha256", Text, primary_key=True), _column("pipeline", Json), _column("files", Json)
)

runs = Table(
    "runs",
    metadata,
    _column("id", Id, primary_key=True),
    _column("project", Label),
    _column("spec_hash", Text, ForeignKey("specs.sha256")),
    _column("dimensions", Json),
    _column("origin", Json),  # who and what started it, and whether it is a sample, a rescore or a self-test
    _column("state", Text),
    _column("reason", Label, nullable=True),
    _column("standalone", Boolean),  # executed by the command that started it, and left alone by workers
    _column("resumes", Integer),
    _column("endpoints", Json),  # label -> Condition
    _column("max_cost", Double, nullable=True),
    _column("spending", Json),  # under a cap: what each worker has spent, and may spend
    _column("created_at", Double),
    _column("touched_at", Double),
    _column("finished_at", Double, nullable=True),
    _column("pipeline_name", Label, nullable=True),
    _column("version_id", BigInteger, nullable=True),
    _column("series", Text, nullable=True),  # shared by the full runs that can be each other's baseline
    _column("baseline", Json, nullable=True),
    _column("decision", Text, nullable=True),  # as its summary has it, for filters
    _column("calibration", Json, nullable=True),  # by dimension: its `own`, and its judge's `earlier` one
    _column("erased", Json, nullable=True),  # when, by whom, and the hash that its trials had
    CheckConstraint(f"state IN {RUN_STATES}", name="runs_state_known"),
    Index("runs_by_state", "state"),
    Index("runs_by_project", "project", "id"),
    Index("runs_by_series", "series", "id"),
    sqlite_autoincrement=True,
)

# What only workers need of a run. It is apart from the run's row, which is rewritten at every flush.
setups = Table(
    "setups",
    metadata,
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("setup", Json),
)

# One target's share of a run.
lanes = Table(
    "lanes",
    metadata,
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("position", Integer, primary_key=True),
    _column("target", Json),
    _column("endpoint", Json),  # the label under which its target can be halted
    _column("total", BigInteger),
    _column("done", BigInteger),
    _column("issued", BigInteger),  # trials below this number have been put in a chunk
    _column("chunk_size", Integer),
    _column("width", Integer),  # how many calls its endpoints might take at once
    _column("tally", Json),
    _column("meter", Json),
    _column("spent", Double, server_default="0"),  # the meter's known dollars, for a project's total
    # Only with early stopping, where `total` falls once the target is decided.
    _column("watch", Json, nullable=True),
    _column("reach", BigInteger, nullable=True),  # trials from this number on must wait
)

# Work that is not wholly done. A chunk whose trials were all scored is deleted.
#   waiting: outside the window    queued: a message was sent    leased: a worker has it
#   blocked: needs a halted endpoint    flawed: done, with errors that a resume would retry
chunks = Table(
    "chunks",
    metadata,
    _column("id", Id, primary_key=True),
    _column("run_id", BigInteger, ForeignKey("runs.id")),
    _column("lane", Integer),
    _column("start", BigInteger),
    _column("stop", BigInteger),
    _column("remaining", Integer),
    _column("state", Text),
    _column("attempt", Integer),
    _column("expiries", Integer),
    _column("touched_at", Double),
    CheckConstraint("state IN ('waiting', 'queued', 'leased', 'blocked', 'flawed')", name="chunks_state_known"),
    Index("chunks_by_state", "state", "run_id", "lane", "start"),
    sqlite_autoincrement=True,  # a reused id would let a stale worker past the fence
)

trials = Table(
    "trials",
    metadata,
    _column("run_id", BigInteger, primary_key=True),
    _column("lane", Integer, primary_key=True),
    _column("number", BigInteger, primary_key=True),
    _column("status", Text),
    _column("marks", Text),
    _column("body", Text),
    _column("scores", Text, nullable=True),  # by dimension, so that a comparison need not read the body
    Index("trials_by_status", "run_id", "lane", "status", "number"),
)

# Each trial's marks again, many to a row, so that a whole run can be filtered or compared in one quick read.
strips = Table(
    "strips",
    metadata,
    _column("run_id", BigInteger, primary_key=True),
    _column("lane", Integer, primary_key=True),
    _column("block", Integer, primary_key=True),
    _column("records", Text),
)

# Which trial numbers have a tag.
tags = Table(
    "tags",
    metadata,
    _column("run_id", BigInteger, primary_key=True),
    _column("tag", Text, primary_key=True),
    _column("block", Integer, primary_key=True),
    _column("members", Text),
)

settings = Table("settings", metadata, _column("name", Text, primary_key=True), _column("value", Json))

clusters = Table(
    "clusters",
    metadata,
    _column("key", Text, primary_key=True),
    _column("run_id", BigInteger),
    _column("sums", Text),
)

# What takes reading all of a run's marks, as of the audit entry that last changed them.
analyses = Table(
    "analyses",
    metadata,
    _column("run_id", BigInteger, primary_key=True),
    _column("as_of", BigInteger, primary_key=True),
    _column("result", Json),
)

# A run's blind sample, in the order in which people are to label it.
samples = Table(
    "samples",
    metadata,
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("position", Integer, primary_key=True),
    _column("lane", Integer),
    _column("number", BigInteger),
    _column("dimension", Json),
    _column("machine", Boolean),
    _column("ballot", Json, nullable=True),
    _column("label", Boolean, nullable=True),
    _column("labelled_by", Label, nullable=True),
)

# What labels have shown of a judge on a rubric, for the project's later runs.
calibrations = Table(
    "calibrations",
    metadata,
    _column("fingerprint", Text, primary_key=True),
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("figures", Json),
)

cache = Table(
    "cache",
    metadata,
    _column("key", Text, primary_key=True),
    _column("answer", Text),
    _column("created_at", Double),
)

workers = Table(
    "workers",
    metadata,
    _column("name", Text, primary_key=True),
    _column("seen_at", Double),
    _column("load", Json, nullable=True),
)

# One row: what all processes have ever counted, by series.
counters = Table(
    "counters", metadata, _column("id", Integer, primary_key=True, autoincrement=False), _column("totals", Json)
)

curbs = Table("curbs", metadata, _column("id", Id, primary_key=True), _column("terms", Json), sqlite_autoincrement=True)

run_labels = Table(
    "run_labels",
    metadata,
    _column("name", Label, primary_key=True),
    _column("value", Label, primary_key=True),
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
)

# Idempotency keys. One is written in the transaction that creates its run, so neither exists without the other.
request_keys = Table(
    "request_keys",
    metadata,
    _column("key", Text, primary_key=True),  # hashed with the caller's name
    _column("digest", Text),
    _column("run_id", BigInteger, nullable=True),
)

projects = Table(
    "projects",
    metadata,
    _column("name", Label, primary_key=True),
    _column("max_cost", Double, nullable=True),
    _column("charged", Double, server_default="0"),  # what was spent outside its runs
    _column("separate_duties", Boolean),
    _column("binding_assignment", Boolean),
    _column("created_at", Double),
)

# Which projects own a dataset. The empty name holds an upload that named no project.
holdings = Table(
    "holdings",
    metadata,
    _column("project", Label, primary_key=True),
    _column("dataset_id", BigInteger, ForeignKey("datasets.id"), primary_key=True),
    _column("name", Label),
)

_IS_ACTIVE = text("status = 'active'")

versions = Table(
    "versions",
    metadata,
    _column("id", Id, primary_key=True),
    _column("project", Label, ForeignKey("projects.name")),
    _column("name", Label),
    _column("number", Integer),
    _column("status", Text),
    _column("sha256", Text),
    _column("spec_hash", Text, ForeignKey("specs.sha256")),
    _column("datasets", Json),
    _column("arrival", Text),  # from the operator, or over a socket in open or enforced mode
    _column("folder", Label, nullable=True),
    _column("created_by", Label, nullable=True),
    _column("created_at", Double),
    _column("activated_by", Label, nullable=True),
    _column("activated_at", Double, nullable=True),
    UniqueConstraint("project", "name", "number"),
    CheckConstraint("status IN ('draft', 'active', 'archived')", name="versions_status_known"),
    Index("versions_one_active", "project", "name", unique=True, postgresql_where=_IS_ACTIVE, sqlite_where=_IS_ACTIVE),
    sqlite_autoincrement=True,
)

# Rows that were found to suit a pipeline, so that starting it again need not read them.
rehearsals = Table("rehearsals", metadata, _column("key", Text, primary_key=True), _column("censuses", Json))

reports = Table(
    "reports",
    metadata,
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("state", Text),
    _column("assignee", Label, nullable=True),
    _column("conclusion", Json, nullable=True),  # verdict, by, at, reason, covers
    _column("verdict", Text, nullable=True),
    _column("override_count", Integer),
    _column("machine", Json, nullable=True),  # the figures before any override
    _column("revision", BigInteger),  # the last audit entry that changed the evidence
    _column("stamp", BigInteger),  # the last audit entry of any kind
    _column("changed_at", Double),
    CheckConstraint("state IN ('pending', 'ready_for_review', 'done')", name="reports_state_known"),
    Index("reports_by_state", "state", "run_id"),
    Index("reports_by_change", "changed_at"),
)

# The overrides in force. Each is also in its trial, beside the machine's verdict.
overrides = Table(
    "overrides",
    metadata,
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("lane", Integer, primary_key=True),
    _column("number", BigInteger, primary_key=True),
    _column("entries", Json),
)

# The revision of a report that each person last saw.
readings = Table(
    "readings",
    metadata,
    _column("run_id", BigInteger, primary_key=True),
    _column("reader", Label, primary_key=True),
    _column("revision", BigInteger),
)

# Triggers refuse any change to a row of `audit` or `seals`.
audit = Table(
    "audit",
    metadata,
    _column("id", Id, primary_key=True),
    _column("at", Double),
    _column("project", Label, nullable=True),
    _column("run_id", BigInteger, nullable=True),
    _column("actor", Label, nullable=True),
    _column("proof", Text),
    _column("action", Text),
    _column("detail", Json),
    Index("audit_by_run", "run_id", "id"),
    Index("audit_by_project", "project", "id"),
    sqlite_autoincrement=True,
)

seals = Table(
    "seals",
    metadata,
    _column("run_id", BigInteger, ForeignKey("runs.id"), primary_key=True),
    _column("audit_id", BigInteger, primary_key=True),
    _column("public_key", Text),
    _column("signature", Json),
    _column("record", Text),
)

accounts = Table(
    "accounts",
    metadata,
    _column("key", Label, primary_key=True),  # the name, in one letter case
    _column("name", Label),
    _column("role", Text),
    _column("password_hash", Text, nullable=True),
    _column("disabled", Boolean),
    _column("created_at", Double),
)

credentials = Table(
    "credentials",
    metadata,
    _column("id", Id, primary_key=True),
    _column("account", Label, ForeignKey("accounts.key")),
    _column("kind", Text),  # token or login
    _column("sha256", Text),
    _column("projects", Json, nullable=True),
    _column("note", Label, nullable=True),
    _column("created_at", Double),
    _column("expires_at", Double, nullable=True),
    _column("revoked_at", Double, nullable=True),
    UniqueConstraint("sha256"),
    sqlite_autoincrement=True,
)

attempts = Table(
    "attempts",
    metadata,
    _column("key", Text, primary_key=True),  # hashed, since people type passwords for names
    _column("failures", Integer),
    _column("last_at", Double),
)

# What the operator allows pipelines and webhooks that arrive over a socket to reach.
permits = Table(
    "permits",
    metadata,
    _column("id", Id, primary_key=True),
    _column("kind", Text),
    _column("pattern", Label),
    _column("project", Label, nullable=True),
    _column("key_envs", Json),
    sqlite_autoincrement=True,
)

webhooks = Table(
    "webhooks",
    metadata,
    _column("id", Id, primary_key=True),
    _column("project", Label, nullable=True),
    _column("run_id", BigInteger, nullable=True),  # for a run's callback
    _column("format", Text),
    _column("events", Json),
    _column("host", Label),
    _column("locked", Text),  # its URL and secret, encrypted
    _column("key_id", Text),
    _column("listed", Boolean),  # whether its host must stay on the operator's list
    _column("base_url", Label),
    _column("disabled", Boolean),
    _column("created_at", Double),
    Index("webhooks_by_run", "run_id"),
    sqlite_autoincrement=True,
)

# The outbox.
deliveries = Table(
    "deliveries",
    metadata,
    _column("id", Id, primary_key=True),
    _column("webhook_id", BigInteger, ForeignKey("webhooks.id", ondelete="CASCADE")),
    _column("message_id", Text),
    _column("event", Text),
    _column("body", Text),
    _column("state", Text),
    _column("attempts", Integer),
    _column("error", Label, nullable=True),
    _column("created_at", Double),
    _column("due_at", Double),
    CheckConstraint("state IN ('pending', 'delivered', 'failed')", name="deliveries_state_known"),
    Index("deliveries_due", "state", "due_at"),
    Index("deliveries_by_webhook", "webhook_id", "id"),
    sqlite_autoincrement=True,
)

builds = Table(
    "builds",
    metadata,
    _column("id", Id, primary_key=True),
    _column("project", Label),
    _column("state", Text),
    _column("standalone", Boolean),
    _column("attempt", Integer),
    _column("started_by", Label, nullable=True),
    _column("progress", Json),
    _column("error", Label, nullable=True),
    _column("version_id", BigInteger, nullable=True),
    _column("created_at", Double),
    _column("touched_at", Double),
    _column("job", Json),
    _column("result", Json, nullable=True),
    CheckConstraint("state IN ('queued', 'running', 'complete', 'cancelled', 'error')", name="builds_state_known"),
    Index("builds_by_state", "state"),
    sqlite_autoincrement=True,
)
