"""Brings the database to the current schema, one process at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from dbos import DBOS
from sqlalchemy import Connection, create_engine, func, inspect, select
from sqlalchemy.exc import DBAPIError

from mitostudy.core import files
from mitostudy.core.assets import MIGRATIONS
from mitostudy.core.database import engine
from mitostudy.core.outages import for_operator
from mitostudy.core.settings import settings
from mitostudy.errors import InputError

# Lies in the data folder from the start of a restore until its commit.
RESTORING = ".restoring"
_LOCK = 0x4D49544F


def _config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def revision_of(connection: Connection) -> str | None:
    """None for a database that has never been migrated."""
    return MigrationContext.configure(connection).get_current_revision()


def require_known(revision: str, what: str) -> None:
    if revision not in {script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()}:
        raise InputError(
            f"{what} is from a newer Mitostudy than this one, which does not know its schema ({revision[:40]}). "
            "Install that version or a later one. Nothing was changed."
        )


def upgrade(connection: Connection, revision: str = "head") -> None:
    command.upgrade(_config(connection), revision)


def tables_at(revision: str) -> list[str]:
    """The tables that the migrations have made by then. On SQLite, the job engine's lie among them."""
    scratch = create_engine("sqlite://")
    with scratch.begin() as connection:
        upgrade(connection, revision)
        names = inspect(connection).get_table_names()
    scratch.dispose()
    return [name for name in names if name != "alembic_version"]


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except DBAPIError as error:
        raise InputError(for_operator(error)) from None


@contextmanager
def changing_schema() -> Iterator[Connection]:
    """One transaction, which holds the lock. On SQLite, `check_references` stands in for the foreign keys."""
    with engine().connect() as connection:
        if is_sqlite := connection.dialect.name == "sqlite":
            # SQLite alters a table by dropping it, which would delete the rows that refer to it.
            connection.detach()
            connection.connection.cursor().execute("PRAGMA foreign_keys=OFF")
        with connection.begin():
            # On SQLite, the transaction is itself the lock.
            if not is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
            yield connection


def check_references(connection: Connection) -> None:
    if connection.dialect.name == "sqlite" and (row := connection.exec_driver_sql("PRAGMA foreign_key_check").first()):
        raise InputError(f"A row of the table {row[0]} refers to one of {row[2]} that is missing. Nothing was changed.")


def _refuse_files_without_database() -> None:
    """An empty database beside a full data folder would look as if every study had been deleted."""
    data = settings().data
    if (data / RESTORING).exists():
        raise InputError(f"A restore into {data} is under way, or was cut short. Wait for it, or run it again.")
    if any(file for name in ("slides", "pyramids") for file in files.below(data / name)):
        raise InputError(
            f"{data} holds images, but the database is empty. Check MITOSTUDY_DATABASE_URL. "
            "If the database is lost, restore a backup into an empty data folder."
        )


def migrate() -> None:
    settings().data.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Made now, so that it is the server's file and not that of whoever takes the first backup.
    files.open_lock().close()
    with plain_errors():
        with changing_schema() as connection:
            if revision := revision_of(connection):
                require_known(revision, "The database")
            else:
                _refuse_files_without_database()
            upgrade(connection)
            if revision_of(connection) != revision:
                check_references(connection)
        (settings().data / RESTORING).unlink(missing_ok=True)
        DBOS.migrate(settings().database)
