from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import inspect, text

from jurat import Unavailable
from jurat_models import schema, tables
from jurat_models.store import Store
from tests.support.services import free_port


def test_the_migrations_build_the_tables_that_the_code_expects(db_url):
    with closing(Store(db_url)) as store:
        schema.prepare(store)
        with store.read() as db:
            context = MigrationContext.configure(db, opts={"version_table": schema.VERSION_TABLE})
            assert compare_metadata(context, tables.metadata) == []
            # Bulk inserts rely on the order of columns.
            for table in (tables.cases, tables.trials):
                assert [column["name"] for column in inspect(db).get_columns(table.name)] == table.columns.keys()


def test_head_is_the_newest_migration():
    assert ScriptDirectory(Path(schema.__file__).with_name("migrations")).get_current_head() == schema.HEAD


def test_commands_that_start_together_create_the_schema_once(site, db_url):
    site.env["JURAT_DB_URL"] = db_url
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(lambda _: site.json("runs"), range(5))) == [[]] * 5


def test_a_schema_from_a_newer_release_is_refused(db_url):
    with closing(Store(db_url)) as store:
        schema.prepare(store)
        with store.write() as work:
            work.db.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
        with pytest.raises(Unavailable, match="Upgrade Jurat"):
            schema.prepare(store, upgrade=True)


def test_an_unreachable_database_is_named_without_its_password(site):
    url = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/jurat"
    said = site.jurat("runs", env={"JURAT_DB_URL": url}, exits=2).stderr
    assert "Cannot use the database" in said
    assert "hunter2" not in said
