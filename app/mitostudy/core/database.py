"""Connections and transactions, on PostgreSQL or SQLite, and the base of every table."""

import fcntl
import os
import selectors
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from sqlalchemy import JSON, Connection, DateTime, Dialect, Double, Engine, Enum, MetaData, Text, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DisconnectionError
from sqlalchemy.orm import DeclarativeBase, Session
from sqlalchemy.types import TypeDecorator

from mitostudy.core.settings import settings

SQLITE_FILE = "mitostudy.sqlite"
# A server that has vanished from the network is noticed within half a minute, not two hours.
_POSTGRESQL = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 4,
    "tcp_user_timeout": 30_000,
}


class UtcDateTime(TypeDecorator[datetime]):
    """Stored as UTC without a zone, which both databases keep and compare alike."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Table(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_N_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        float: Double,
        datetime: UtcDateTime,
        dict[str, Any]: JSON(none_as_null=True),
        StrEnum: Enum(StrEnum, native_enum=False, length=20, values_callable=lambda kind: [one.value for one in kind]),
    }

    def __init_subclass__(cls) -> None:
        """No id is given out twice. Jobs, mail and the audit log refer to rows by id, also after they are deleted."""
        super().__init_subclass__()
        cls.metadata.tables[cls.__tablename__].dialect_kwargs["sqlite_autoincrement"] = True


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _sqlite_engine(url: str) -> Engine:
    arguments = {"timeout": 60, "isolation_level": None}
    made = create_engine(url, connect_args=arguments, pool_size=10, max_overflow=-1, hide_parameters=True)

    @event.listens_for(made, "connect")
    def configure(connection: Any, _: Any) -> None:
        # Of two processes that switch a new file to WAL at once, one fails without waiting.
        with _alone_in(Path(url.removeprefix("sqlite:///")).parent):
            connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")

    @event.listens_for(made, "begin")
    def begin(connection: Connection) -> None:
        # SQLite has no row locks. A writer takes the one write lock before it reads, which has the same effect.
        connection.exec_driver_sql("BEGIN" if connection.get_execution_options().get("reads") else "BEGIN IMMEDIATE")

    return made


def _postgresql_engine(url: str) -> Engine:
    # The connection that was used last has the statements prepared.
    pool = {"pool_size": 10, "max_overflow": 10, "pool_use_lifo": True}
    made = create_engine(url, connect_args=_POSTGRESQL, hide_parameters=True, **pool)

    @event.listens_for(made, "checkout")
    def test(connection: Any, *_: Any) -> None:
        # An idle connection has nothing to read, unless the server has hung up. Asking it would take a round trip.
        with selectors.PollSelector() as selector:
            selector.register(connection, selectors.EVENT_READ)
            if selector.select(0):
                raise DisconnectionError

    return made


def engine() -> Engine:
    return _engine_of(settings().database)


@cache
def _engine_of(url: str) -> Engine:
    if url.startswith("sqlite"):
        return _sqlite_engine(url)
    return _postgresql_engine(url)


@cache
def _for_reading(bind: Engine) -> Engine:
    if bind.dialect.name == "sqlite":
        return bind.execution_options(reads=True)
    return bind.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)


@cache
def _for_one_query(bind: Engine) -> Engine:
    return _for_reading(bind) if bind.dialect.name == "sqlite" else bind.execution_options(isolation_level="AUTOCOMMIT")


def glance() -> Session:
    """A session for a single query, which needs no transaction around it."""
    return Session(_for_one_query(engine()))


def session(*, writes: bool) -> Session:
    """A session that has not connected yet. One that only reads sees a single snapshot throughout."""
    return Session(engine() if writes else _for_reading(engine()), expire_on_commit=False)


@contextmanager
def transaction(*, writes: bool = True) -> Iterator[Session]:
    with session(writes=writes) as db, db.begin():
        yield db


def upsert(db: Session | Engine, table: type[Table]) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that can be told what to do on a conflict."""
    bind = db.get_bind() if isinstance(db, Session) else db
    return (sqlite.insert if bind.dialect.name == "sqlite" else postgresql.insert)(table)


def lock(db: Session, row: Table) -> None:
    """Hold this row until the commit, and read it afresh. Rows that merely refer to it are not held up."""
    db.flush()
    db.refresh(row, with_for_update={"key_share": True})
