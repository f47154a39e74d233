"""Takes a backup while the server and the workers run."""

import os
import secrets
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from sqlalchemy import Connection, Table, select

from mitostudy.core import clock, files, migrate
from mitostudy.core.database import SQLITE_FILE, transaction
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.operations import archive, rows
from mitostudy.operations.archive import Manifest, TableEntry, Writer
from mitostudy.slides import importing
from mitostudy.slides.tables import Slide


@dataclass(frozen=True)
class Taken:
    manifest: Manifest
    # Why, for each slide of the import folder that could not be copied.
    warnings: list[str]


def belongs(name: str) -> bool:
    """Whether a backup holds this path of the data folder. Its database is there as tables."""
    path = PurePosixPath(name)
    top = path.parts[0]
    if top.startswith((".", SQLITE_FILE)) or top in ("uploads", settings().address_file.name):
        return False
    return top == "slides" or not path.match(".*.partial")


def take(path: Path, *, with_import_folder: bool = True) -> Taken:
    """It does not migrate, so a newer program can back up what an older one left."""
    data = settings().data.resolve()
    if not data.is_dir() or not (settings().database_url or (data / SQLITE_FILE).exists()):
        raise InputError(f"There is no data in {data}. Check --data, MITOSTUDY_DATA and MITOSTUDY_DATABASE_URL.")
    if path.resolve().is_relative_to(data):
        raise InputError(f"A backup in {data} would be lost with it. Name a file outside the data folder.")
    with files.held(), _appearing_whole(path) as file, migrate.plain_errors(), transaction(writes=False) as db:
        connection = db.connection()
        # The first query fixes the snapshot.
        revision = migrate.revision_of(connection)
        if revision is None:
            raise InputError("The database is empty, so there is nothing to back up. Check MITOSTUDY_DATABASE_URL.")
        migrate.require_known(revision, "The database")
        manifest = Manifest(version=version("mitostudy"), revision=revision, taken_at=clock.now())
        names = list(filter(belongs, files.held_names()))
        with archive.writing(file, manifest) as writer:
            tables = {table.name: table for table in rows.tables_of(connection, revision)}
            for table in tables.values():
                _add_table(writer, connection, table)
            imported = _imported_slides(connection, tables[Slide.__tablename__]) if with_import_folder else []
            # Copying the images may take hours, for which the database need not keep the snapshot.
            db.rollback()
            _add_files(writer, names)
            return Taken(manifest, _add_imported(writer, imported))


@contextmanager
def _appearing_whole(path: Path) -> Iterator[BinaryIO]:
    if path.exists():
        raise InputError(f"{path} exists already. Name a new file.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}.")
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            yield file
        files.sync(partial)
        partial.rename(path)
        files.sync(path.parent)
    except OSError as error:
        where = error.filename or path
        raise InputError(f"No backup was made. {path if where == str(partial) else where}: {error.strerror}.") from None
    finally:
        partial.unlink(missing_ok=True)


def _add_table(writer: Writer, connection: Connection, table: Table) -> None:
    counts: list[int] = []
    writer.add(archive.table_member(table.name), rows.dump(connection, table, counts.append))
    entry = TableEntry(columns=table.columns.keys(), rows=sum(counts), last_id=rows.last_id(connection, table))
    writer.manifest.tables[table.name] = entry


def _add_files(writer: Writer, names: Sequence[str]) -> None:
    for name in names:
        try:
            file = files.open_held(name)
        except FileNotFoundError:
            # A job's scratch file. What a row names is set aside, not removed.
            continue
        with file:
            writer.add_file(name, file)


def _imported_slides(connection: Connection, table: Table) -> list[Slide]:
    columns = table.columns["id", "owner_id", "name", "path", "info"]
    return [Slide(**row) for row in connection.execute(select(*columns).where(table.c.folder.is_(None))).mappings()]


def _add_imported(writer: Writer, slides: Sequence[Slide]) -> list[str]:
    """As if they had been uploaded: in a folder for each owner, so that deleting one's slide spares another's."""
    folders: defaultdict[int, str] = defaultdict(lambda: secrets.token_hex(16))
    warnings = []
    for slide in slides:
        try:
            parts = importing.parts_of(slide)
        except (InputError, OSError) as error:
            warnings.append(f"The slide {slide.name} of the import folder is not in the backup. {error}")
            continue
        for name, part in parts.items():
            stored = f"slides/{folders[slide.owner_id]}/{name}"
            if archive.FILES + stored not in writer.manifest.members:
                with part.open("rb") as file:
                    writer.add_file(stored, file)
            writer.manifest.imported_slides[slide.id] = folders[slide.owner_id]
    return warnings
