"""Words for the errors that are the machine's and pass again: a full disk, and a database that is away."""

import errno
import sqlite3
from dataclasses import dataclass

from psycopg.errors import DiskFull
from sqlalchemy import exc


@dataclass(frozen=True)
class Outage:
    status: int
    code: str
    message: str


DISK_FULL = Outage(
    507, "disk_full", "The server's disk is full, so this was not stored. Try again when its operator has made room."
)
# SQLite says no more than "disk I/O error" for a quota, or when it has no room to open its log.
DISK_FAILING = Outage(503, "unavailable", "The database cannot write to its disk, which may be full. Try again later.")
DATABASE_AWAY = Outage(503, "unavailable", "The database is not answering. Try again in a moment.")


def outage_of(error: BaseException) -> Outage | None:
    match error:
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG) | exc.DBAPIError(orig=DiskFull()):
            return DISK_FULL
        case exc.OperationalError(orig=sqlite3.Error(sqlite_errorcode=code)):
            # The low byte is the primary code.
            return {sqlite3.SQLITE_FULL: DISK_FULL, sqlite3.SQLITE_IOERR: DISK_FAILING}.get(code & 0xFF, DATABASE_AWAY)
        case exc.OperationalError() | exc.InterfaceError() | exc.TimeoutError():
            return DATABASE_AWAY
    return None


def for_operator(error: exc.DBAPIError) -> str:
    """The driver's own first line. SQLAlchemy's message would add the statement and its values."""
    return f"The database cannot be used: {str(error.orig).splitlines()[0].rstrip('.')}."
