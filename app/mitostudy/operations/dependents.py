"""What hangs on a row, as the foreign keys tell it, so that a table added later is never overlooked."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, ForeignKeyConstraint, and_, delete, exists, select, true, tuple_, update
from sqlalchemy import Table as SqlTable
from sqlalchemy.orm import Session

from mitostudy.core.database import Table

Rows = tuple[SqlTable, ColumnElement[bool]]


def _keys_to(table: SqlTable) -> list[ForeignKeyConstraint]:
    keys = (key for other in Table.metadata.tables.values() for key in other.foreign_key_constraints)
    return sorted((key for key in keys if key.referred_table is table), key=lambda key: str(key.name))


def _referring(key: ForeignKeyConstraint, which: ColumnElement[bool]) -> ColumnElement[bool]:
    referred = select(*(part.column for part in key.elements)).where(which).correlate(None)
    return tuple_(*(part.parent for part in key.elements)).in_(referred)


def _owns(key: ForeignKeyConstraint) -> bool:
    """Whether the referring row cannot be without the other. If it can, it merely mentions it."""
    return key.ondelete == "CASCADE" or not any(column.nullable for column in key.columns)


def belonging(table: SqlTable, which: ColumnElement[bool]) -> Iterator[Rows]:
    """These rows and all that they own, in an order in which they can be deleted. A table may come more than once."""
    for key in _keys_to(table):
        if _owns(key) and key.table is not table:
            yield from belonging(key.table, _referring(key, which))
    yield table, which


def delete_whole(db: Session, table: SqlTable, which: ColumnElement[bool]) -> None:
    """Delete these rows with all that they own. Rows that mention any of them let go."""
    for part, rows in belonging(table, which):
        for key in _keys_to(part):
            if not _owns(key):
                emptied = {column: None for column in key.columns if column.nullable}
                db.execute(update(key.table).where(_referring(key, rows)).values(emptied))
        db.execute(delete(part).where(rows))


def is_unused(table: SqlTable, *, apart_from: list[Rows]) -> ColumnElement[bool]:
    """Selects the rows that nothing would keep from being deleted, once the rows `apart_from` are gone."""
    free = []
    for key in _keys_to(table):
        if key.ondelete is None:
            staying = [rows.is_not(True) for part, rows in apart_from if part is key.table]
            users = exists().where(*(part.parent == part.column for part in key.elements), *staying)
            free.append(~users.correlate(table))
    return and_(true(), *free)
