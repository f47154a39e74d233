"""Brings the database to the current schema, one process at a time."""

from alembic import command
from alembic.config import Config
from dbos import DBOS
from sqlalchemy import func, select
from sqlalchemy.exc import OperationalError

from mitostudy.core.assets import MIGRATIONS
from mitostudy.core.database import engine
from mitostudy.core.settings import settings
from mitostudy.errors import InputError

_LOCK = 0x4D49544F


def migrate() -> None:
    settings().data.mkdir(mode=0o700, parents=True, exist_ok=True)
    config = Config()
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    try:
        with engine().begin() as connection:
            # On SQLite, the transaction is itself the lock.
            if connection.dialect.name == "postgresql":
                connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    except OperationalError as error:
        raise InputError(f"The database cannot be used: {str(error.orig).splitlines()[0]}") from None
    DBOS.migrate(settings().database)
