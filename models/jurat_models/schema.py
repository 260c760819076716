"""Creating and upgrading the schema. Alembic is imported only when there is something to do."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from jurat.errors import WrongSchema
from jurat_models import dialects
from jurat_models.store import Store

HEAD = "0006"
VERSION_TABLE = "jurat_schema"
_VERSION = text(f"SELECT version_num FROM {VERSION_TABLE}")


def prepare(store: Store, *, upgrade: bool = False) -> None:
    """Create the schema in an empty database. SQLite upgrades itself; Postgres waits for `upgrade`."""
    with store.read() as db:
        version = version_of(db)
    if version != HEAD:
        is_older = version is None or version in _earlier()
        if not is_older or (version and not upgrade and store.url.get_backend_name() != "sqlite"):
            raise mismatch(version)
        _upgrade(store)
    store.check_schema = check


def _earlier() -> list[str]:
    return [f"{number:04}" for number in range(1, int(HEAD))]


def mismatch(version: str | None) -> WrongSchema:
    if version is None:
        return WrongSchema("The database has no schema yet. Run `jurat migrate`.")
    if version in _earlier():
        return WrongSchema(f"The database's schema ({version}) is out of date. Run `jurat migrate`.")
    return WrongSchema(f"The database's schema ({version}) is newer than this Jurat's ({HEAD}). Upgrade Jurat.")


def check(db: Connection) -> None:
    """Each write begins with this. It waits for a migration that is under way, and a migration waits for it."""
    if (version := db.scalar(_VERSION)) != HEAD:
        raise mismatch(version)


def _upgrade(store: Store) -> None:
    from alembic import command
    from alembic.config import Config

    with store.write() as work:
        dialects.lock_schema(work.db)
        if version_of(work.db) not in (None, HEAD):
            dialects.lock_table(work.db, VERSION_TABLE)
        config = Config(attributes={"connection": work.db})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        command.upgrade(config, HEAD)


def version_of(db: Connection) -> str | None:
    if not inspect(db).has_table(VERSION_TABLE):
        return None
    return db.scalar(_VERSION)  # type: ignore[no-any-return]
