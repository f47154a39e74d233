"""Where slides and their previews lie, and how files follow the fate of a transaction."""

import os
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import event
from sqlalchemy.orm import Session

from mitostudy.core.files import remove as remove
from mitostudy.core.settings import settings
from mitostudy.errors import InputError
from mitostudy.imaging.folders import inside
from mitostudy.slides.tables import Slide


def stored(folder: str) -> Path:
    return settings().folder("slides") / folder


def import_folder() -> Path:
    folder = settings().import_folder
    if folder is None:
        raise InputError("This server has no import folder. Its operator can name one in MITOSTUDY_IMPORT_FOLDER.")
    return folder.resolve()


def slide_root(slide: Slide) -> Path:
    return stored(slide.folder) if slide.folder else import_folder()


def slide_path(slide: Slide) -> Path:
    """Checked at every use, since a file in the import folder may have become a link that leads out."""
    return inside(slide_root(slide), slide.path)


def unchanged_path(slide: Slide) -> Path:
    """The import folder is not ours, so its files may go or be overwritten."""
    path = slide_path(slide)
    if not path.exists():
        raise InputError("The slide's file is not on the server any more. Put it back, or add the slide again.")
    if slide.info and slide.info["file_bytes"] != path.stat().st_size:
        raise InputError("The slide's file has changed since it was added. Put it back, or add the slide again.")
    return path


def workspace(slide: Slide) -> Path:
    """What the worker makes of a slide: its low-power tiles, and a zip's files while they are being unpacked."""
    return settings().folder("previews") / slide.key


def append(path: Path, data: bytearray) -> None:
    """Durably, and only to a file that is still there."""
    with path.open("r+b") as file:
        file.seek(0, os.SEEK_END)
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def after_commit(db: Session, action: Callable[[], object]) -> None:
    event.listen(db, "after_commit", lambda _: action(), once=True)


def after_rollback(db: Session, action: Callable[[], object]) -> None:
    """Not when the commit itself failed: the database may have stored it, and only its answer have been lost."""
    commits: list[object] = []
    event.listen(db.connection(), "commit", commits.append)
    event.listen(db, "after_rollback", lambda _: commits or action(), once=True)


def discard(db: Session, path: Path) -> None:
    """Remove a file or a folder once no row refers to it."""
    after_commit(db, lambda: remove(path))


def preview_tile(slide: Slide, level: int, column: int, row: int) -> Path:
    return workspace(slide) / f"{level}-{column}-{row}.jpg"
