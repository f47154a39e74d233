"""Tables as lines of JSON that read the same from SQLite and from PostgreSQL, and back into either.

It works from the tables that the database has, not from the program's, so it serves any revision of the schema.
"""

import base64
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic_core import from_json, to_json
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    DateTime,
    LargeBinary,
    MetaData,
    Table,
    Text,
    cast,
    func,
    select,
    text,
)

from mitostudy.core.bulk import insert_rows
from mitostudy.core.migrate import tables_at

# Rows to a line: few where one of them may hold a report or a picture.
_MANY, _FEW = 2000, 10


def tables_of(connection: Connection, revision: str) -> list[Table]:
    metadata = MetaData()
    metadata.reflect(connection, only=tables_at(revision))
    return sorted(metadata.tables.values(), key=lambda table: table.name)


def _is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def _portable(connection: Connection, column: Column[Any]) -> ColumnElement[Any]:
    """JSON stays the text that was stored. A time is the text that SQLite stores, which PostgreSQL reads too."""
    if isinstance(column.type, DateTime) and not _is_sqlite(connection):
        return func.to_char(column, "YYYY-MM-DD HH24:MI:SS.US")
    return cast(column, Text) if isinstance(column.type, JSON | DateTime) else column


def dump(connection: Connection, table: Table, count: Callable[[int], None]) -> Iterator[bytes]:
    """Each line is a list of rows, and `count` is told how many."""
    if not _is_sqlite(connection):
        # Every digit of a float, whatever the server's own setting.
        connection.exec_driver_sql("SET LOCAL extra_float_digits = 3")
    query = select(*(_portable(connection, column) for column in table.columns)).order_by(*table.primary_key)
    is_wide = any(isinstance(column.type, JSON | LargeBinary) for column in table.columns)
    with connection.execute(query, execution_options={"yield_per": _FEW if is_wide else _MANY}) as result:
        for rows in result.partitions():
            count(len(rows))
            yield to_json(list(map(tuple, rows)), bytes_mode="base64", inf_nan_mode="constants") + b"\n"


def _batches(columns: Sequence[Column[Any]], lines: Iterable[bytes]) -> Iterator[list[list[Any]]]:
    binary = [place for place, column in enumerate(columns) if isinstance(column.type, LargeBinary)]
    for rows in map(from_json, lines):
        for place in binary:
            for row in rows:
                row[place] = None if row[place] is None else base64.urlsafe_b64decode(row[place])
        yield rows


def load(connection: Connection, table: Table, names: Sequence[str], lines: Iterable[bytes]) -> None:
    """In place of any rows that a migration put there."""
    connection.execute(table.delete())
    if _is_sqlite(connection):
        # 64 MiB, where the usual 2 would have the indexes' pages written out again and again.
        connection.exec_driver_sql("PRAGMA cache_size = -65536")
    batches = _batches([table.columns[name] for name in names], lines)
    insert_rows(connection, table.name, names, (tuple(row) for rows in batches for row in rows))


@contextmanager
def in_any_order(connection: Connection) -> Iterator[None]:
    """PostgreSQL checks its foreign keys at the end, each in one query. `migrate.changing_schema` sees to SQLite's."""
    keys: Sequence[Sequence[str]] = []
    if not _is_sqlite(connection):
        keys = connection.exec_driver_sql(
            "SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint "
            "WHERE contype = 'f' AND connamespace = quote_ident(current_schema())::regnamespace"
        ).all()
    for table, name, _ in keys:
        connection.exec_driver_sql(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    yield
    for table in {table for table, _, _ in keys}:
        connection.exec_driver_sql(f"ANALYZE {table}")
    for table, name, definition in keys:
        connection.exec_driver_sql(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


def _id_of(table: Table) -> Column[Any] | None:
    """The column that the database numbers, if there is one."""
    column = table.autoincrement_column
    return None if column is None or column.foreign_keys else column


def _sequence(table: Table, column: Column[Any]) -> ColumnElement[str]:
    return func.pg_get_serial_sequence(func.quote_ident(table.name), column.name)


def last_id(connection: Connection, table: Table) -> int | None:
    if (column := _id_of(table)) is None:
        return None
    if _is_sqlite(connection):
        given = connection.scalar(text("SELECT seq FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
    elif sequence := connection.scalar(select(_sequence(table, column))):
        given = connection.scalar(text(f"SELECT last_value FROM {sequence} WHERE is_called"))
    else:
        return None
    return max(given or 0, connection.scalar(select(func.max(column))) or 0) or None


def continue_after(connection: Connection, table: Table, last: int) -> None:
    if _is_sqlite(connection):
        connection.execute(text("DELETE FROM sqlite_sequence WHERE name = :name"), {"name": table.name})
        connection.execute(text("INSERT INTO sqlite_sequence VALUES (:name, :seq)"), {"name": table.name, "seq": last})
    elif (column := _id_of(table)) is not None:
        connection.execute(select(func.setval(_sequence(table, column), last)))
