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
    CheckConstraint(f"state IN {RUN_STATES}", name="runs_state_known"),
    Index("runs_by_state", "state"),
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

NOT_PASSED = text("status <> 'PASS'")

trials = Table(
    "trials",
    metadata,
    _column("run_id", BigInteger, primary_key=True),
    _column("lane", Integer, primary_key=True),
    _column("number", BigInteger, primary_key=True),
    _column("status", Text),
    _column("marks", Text),
    _column("body", Text),
    Index(
        "trials_not_passed", "run_id", "lane", "status", "number", postgresql_where=NOT_PASSED, sqlite_where=NOT_PASSED
    ),
)

cache = Table(
    "cache",
    metadata,
    _column("key", Text, primary_key=True),
    _column("answer", Text),
    _column("created_at", Double),
)

workers = Table("workers", metadata, _column("name", Text, primary_key=True), _column("seen_at", Double))
