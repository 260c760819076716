"""Creating and upgrading the schema. Alembic is imported only when there is something to do."""

from pathlib import Path

from sqlalchemy import Connection, inspect, text

from jurat.errors import Unavailable
from jurat_models import dialects
from jurat_models.store import Store

HEAD = "0005"
VERSION_TABLE = "jurat_schema"


def prepare(store: Store, *, upgrade: bool = False) -> None:
    """Create the schema in an empty database. SQLite upgrades itself; Postgres waits for `upgrade`."""
    with store.read() as db:
        version = _version(db)
    if version == HEAD:
        return
    if version and version > HEAD:
        raise Unavailable(f"The database's schema ({version}) is newer than this Jurat's ({HEAD}). Upgrade Jurat.")
    if version and not upgrade and store.url.get_backend_name() != "sqlite":
        raise Unavailable(f"The database's schema ({version}) is out of date. Run `jurat migrate`.")

    from alembic import command
    from alembic.config import Config

    with store.write() as work:
        dialects.lock_schema(work.db)
        config = Config(attributes={"connection": work.db})
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        command.upgrade(config, HEAD)


def _version(db: Connection) -> str | None:
    if not inspect(db).has_table(VERSION_TABLE):
        return None
    return db.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))  # type: ignore[no-any-return]
