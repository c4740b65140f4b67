"""The history of the database's schema, one file a step in `versions/`."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, inspect, text
from sqlalchemy.schema import CreateSchema

from voisin_service.errors import StorageUnavailable
from voisin_service.storage.database import Database
from voisin_service.storage.records import Record

# Alembic's default name may be another application's.
VERSION_TABLE = "voisin_version"
_FIRST_TABLES = {"identity", "datasets", "jobs", "models", "names", "aliases", "pins", "batches"}


def migrate(database: Database) -> None:
    """Bring the schema up to date, in one transaction."""
    with database.writing() as session:
        connection = session.connection()
        # Even IF NOT EXISTS would need the right to create one.
        if database.schema and not inspect(connection).has_schema(database.schema):
            connection.execute(CreateSchema(database.schema))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", f"{__name__}:.")
        try:
            _take_over(connection, config)
            command.upgrade(config, "head")
        except CommandError as error:
            raise StorageUnavailable(
                f"The database may come from a newer version of Voisin: {error}."
            ) from error


def _take_over(connection: Connection, config: Config) -> None:
    """Move the version that 0.1.0 kept in Alembic's default table, and touch nobody else's."""
    tables = set(inspect(connection).get_table_names())
    if VERSION_TABLE in tables:
        return
    if tables >= {*_FIRST_TABLES, "alembic_version"}:
        command.stamp(config, connection.scalar(text("SELECT version_num FROM alembic_version")))
        connection.execute(text("DROP TABLE alembic_version"))
    elif taken := sorted(tables.intersection(Record.metadata.tables)):
        raise StorageUnavailable(
            f"The database has another application's tables named {', '.join(taken)}; set "
            "VOISIN_DATABASE_SCHEMA=voisin to keep apart from them."
        )
