"""Runs the migrations on the connection that `mitostudy.core.migrate` holds the lock on."""

from alembic import context

from mitostudy.core.database import Table

context.configure(connection=context.config.attributes["connection"], target_metadata=Table.metadata)
context.run_migrations()
