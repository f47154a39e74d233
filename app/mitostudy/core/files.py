"""The data folder's files: making them durable, and removing them without spoiling a backup that is under way.

A file is whole before the row that names it commits, and goes after the commit that drops that row. So all the files
of a snapshot of the database exist at that moment, and it is enough that none is removed until they are copied.
"""

import fcntl
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mitostudy.core.settings import settings

LOCK = ".lock"
# What is removed during a backup waits here, under the same name.
SET_ASIDE = ".set-aside"

log = logging.getLogger(__name__)


def below(path: Path) -> Iterator[Path]:
    """Every file in a folder, or the file itself. A folder that cannot be read is an error, one that has gone not."""
    with suppress(FileNotFoundError):
        if path.is_dir():
            for child in sorted(path.iterdir()):
                yield from below(child)
        elif path.is_file():
            yield path


def sync(path: Path) -> None:
    """Write a file's content, or a folder's list of names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def make_durable(path: Path) -> None:
    """Let a file or a folder in the data folder survive a power cut, with all that is in it and the way to it."""
    data, files = settings().data.resolve(), list(below(path))
    folders = {folder for file in (path, *files) for folder in file.parents if folder.is_relative_to(data)}
    for one in (*files, *folders):
        sync(one)


def erase(path: Path) -> None:
    """At once, backup or not: for what no row has ever named."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def open_lock() -> BinaryIO:
    # For reading and writing, as a lock on NFS must be.
    return (settings().data / LOCK).open("a+b")


def remove(path: Path) -> None:
    """It never fails: the row has gone, and a file too many does no harm."""
    data = settings().data.resolve()
    try:
        with open_lock() as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                _set_aside(path, data)
            else:
                # Left by a backup that was killed.
                erase(data / SET_ASIDE)
            erase(path)
    except OSError as error:
        log.warning("A file that is no longer needed could not be removed: %s", error.strerror)


def _set_aside(path: Path, data: Path) -> None:
    for file in below(path) if path.is_relative_to(data) else ():
        target = data / SET_ASIDE / file.relative_to(data)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(file, target)


@contextmanager
def held() -> Iterator[None]:
    """Meanwhile `remove`, in any process, only sets files aside. A second holder waits for the first."""
    with open_lock() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        erase(settings().data / SET_ASIDE)
        try:
            yield
        finally:
            erase(settings().data / SET_ASIDE)


def held_names() -> list[str]:
    """Every file since the hold began, by its path in the data folder."""
    data = settings().data
    # What is set aside comes last, so that a file which moves there meanwhile is met at least once.
    tops = [top for top in data.iterdir() if top.name not in (LOCK, SET_ASIDE, "lost+found")]
    names = {str(file.relative_to(data)) for top in tops for file in below(top)}
    return sorted(names | {str(file.relative_to(data / SET_ASIDE)) for file in below(data / SET_ASIDE)})


def open_held(name: str) -> BinaryIO:
    try:
        return (settings().data / name).open("rb")
    except FileNotFoundError:
        return (settings().data / SET_ASIDE / name).open("rb")
