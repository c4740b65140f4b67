"""Alembic's entry point: run the steps on the connection that `migrate` opened."""

from alembic import context

from voisin_service.storage.migrations import VERSION_TABLE
from voisin_service.storage.records import Record

# The metadata lends the steps its names for constraints.
context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Record.metadata,
    version_table=VERSION_TABLE,
)
context.run_migrations()
