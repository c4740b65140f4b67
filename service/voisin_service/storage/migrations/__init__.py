"""The history of the database's schema, one file a step in `versions/`."""

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from voisin_service.errors import StorageUnavailable
from voisin_service.storage.database import Database


def migrate(database: Database) -> None:
    """Bring the schema up to date, in one transaction."""
    with database.writing() as session:
        config = Config(attributes={"connection": session.connection()})
        config.set_main_option("script_location", f"{__name__}:.")
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise StorageUnavailable(
                f"The database may come from a newer version of Voisin: {error}."
            ) from error
