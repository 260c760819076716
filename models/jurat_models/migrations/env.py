"""Runs the migrations inside the caller's transaction, which holds the schema lock."""

from alembic import context

from jurat_models.schema import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
