"""Fills an empty data folder and an empty database from a backup: wholly, or not at all.

The files come first, and the rows in one transaction after them. Until its commit a note in the data folder keeps
servers from starting, and tells the next restore what to clear away should this one be killed.
"""

import json
import shutil
from pathlib import Path, PurePosixPath

from dbos import DBOS
from sqlalchemy import Connection, inspect, select
from sqlalchemy.orm import Session

from mitostudy.core import files, jobs, migrate
from mitostudy.core.database import SQLITE_FILE, engine
from mitostudy.core.jobs import Job
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.operations import archive, rows
from mitostudy.operations.archive import Manifest, Reader
from mitostudy.operations.backup import belongs
from mitostudy.slides.tables import Slide

_SQLITE_FILES = [SQLITE_FILE + ending for ending in ("", "-wal", "-shm")]


def check(path: Path) -> Manifest:
    """Read all of a backup, and write nothing."""
    with archive.reading(path) as reader:
        _require_usable(reader, path)
        reader.verify(reader.manifest.members)
        return reader.manifest


def restore(path: Path) -> Manifest:
    data = settings().data
    with archive.reading(path) as reader, migrate.plain_errors():
        _require_usable(reader, path)
        _require_empty(data)
        reader.verify(map(archive.table_member, reader.manifest.tables))
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        with files.held():
            # Another restore may have held the lock.
            _require_empty(data)
            _clear_away(data)
            _fill(reader, data)
        return reader.manifest


def _require_usable(reader: Reader, path: Path) -> None:
    migrate.require_known(reader.manifest.revision, str(path))
    for name in reader.manifest.files:
        plain = PurePosixPath(name)
        is_inside = plain.parts and str(plain) == name and not plain.is_absolute() and ".." not in plain.parts
        if not (is_inside and belongs(name)):
            raise reader.damaged(f"it holds the path {name[:200]!r}, which no backup has")


def _require_empty(data: Path) -> None:
    is_resumed = (data / migrate.RESTORING).exists()
    if data.exists() and not is_resumed and (names := files.held_names()):
        raise InputError(f"{data} is not empty: it holds {names[0]}. Restore into an empty or a new data folder.")
    if settings().database_url or (data / SQLITE_FILE).exists():
        with engine().connect().execution_options(reads=True) as connection:
            names = inspect(connection).get_table_names()
            # On SQLite, a restore that was cut short leaves the job engine's tables.
            if migrate.revision_of(connection) or (names and settings().database_url):
                raise InputError(f"The database is not empty: it has {len(names)} tables. Restore into a new one.")


def _clear_away(data: Path) -> None:
    """All that the note names, and the note last."""
    note = data / migrate.RESTORING
    if note.exists():
        engine().dispose()
        for name in json.loads(note.read_text() or "[]"):
            files.erase(data / name)
        note.unlink()


def _fill(reader: Reader, data: Path) -> None:
    needed, free = sum(member.size for member in reader.manifest.files.values()), shutil.disk_usage(data).free
    if needed > free:
        raise InputError(f"The backup's files take {needed / 1e6:,.1f} MB, and {data} has {free / 1e6:,.1f} MB free.")
    note, is_committing = data / migrate.RESTORING, False
    try:
        note.write_text(json.dumps([*{PurePosixPath(name).parts[0] for name in reader.manifest.files}, *_SQLITE_FILES]))
        files.make_durable(note.resolve())
        _unpack(reader, data.resolve())
        # The job engine's tables first, since jobs are queued in the one transaction.
        engine().connect().close()
        DBOS.migrate(settings().database)
        with migrate.changing_schema() as connection:
            _load(reader, connection)
            is_committing = True
    except BaseException:
        # A commit that fails may have gone through. The note stays then, and the next restore or start finds out.
        if not is_committing:
            _clear_away(data)
        raise
    note.unlink(missing_ok=True)


def _unpack(reader: Reader, data: Path) -> None:
    for name in reader.manifest.files:
        (data / name).parent.mkdir(parents=True, exist_ok=True)
        with (data / name).open("xb") as file:
            file.writelines(reader.chunks(archive.FILES + name))
    for top in {PurePosixPath(name).parts[0] for name in reader.manifest.files}:
        files.make_durable(data / top)


def _load(reader: Reader, connection: Connection) -> None:
    """Into the schema as it was when the backup was taken. The migrations then bring it up to date."""
    manifest = reader.manifest
    migrate.upgrade(connection, manifest.revision)
    tables = {table.name: table for table in rows.tables_of(connection, manifest.revision)}
    expected = {name: set(table.columns.keys()) for name, table in tables.items()}
    if expected != {name: set(entry.columns) for name, entry in manifest.tables.items()}:
        raise reader.damaged(f"its tables are not those of the schema {manifest.revision}")
    with rows.in_any_order(connection):
        for name, entry in manifest.tables.items():
            rows.load(connection, tables[name], entry.columns, reader.lines(archive.table_member(name)))
            if entry.last_id:
                rows.continue_after(connection, tables[name], entry.last_id)
    slides = tables[Slide.__tablename__]
    for slide_id, folder in manifest.imported_slides.items():
        connection.execute(slides.update().where(slides.c.id == slide_id).values(folder=folder))
    migrate.upgrade(connection)
    migrate.check_references(connection)
    with Session(connection) as db:
        for job in db.scalars(select(Job).where(Job.state.in_(jobs.UNFINISHED)).order_by(Job.id)).all():
            jobs.dispatch(db, job)
        db.flush()
