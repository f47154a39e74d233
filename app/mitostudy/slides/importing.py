"""Slides that lie in the operator's import folder. They are read where they are, and never changed."""

import os
from pathlib import Path

from pydantic import BaseModel
from sqlalchemy.orm import Session

from mitostudy.accounts.tables import Person
from mitostudy.core.errors import NotFound
from mitostudy.errors import InputError
from mitostudy.imaging.folders import dicom_series, hamamatsu_parts, inside, mirax_folder, mirax_parts, signature
from mitostudy.slides import preparation, slides, store
from mitostudy.slides.access import readable_slides
from mitostudy.slides.tables import Slide

TOP = "."


class Entry(BaseModel):
    name: str
    path: str
    is_folder: bool
    size: int
    is_added: bool


def _plain(path: str) -> str:
    return TOP if path in ("", TOP) else slides.file_name(path)


def locate(path: str) -> Path | None:
    """None also for whatever would lead out of the folder, so that nothing can be learnt of what lies there."""
    root = store.import_folder()
    try:
        located = inside(root, _plain(path))
        return located if located.exists() else None
    except InputError, OSError:
        return None


def parts_of(slide: Slide) -> dict[str, Path]:
    """The files that a slide is read from, by their paths in the import folder. A folder not yet searched has none."""
    path = store.unchanged_path(slide)
    if path.is_dir():
        return {}
    parts = [path]
    if folder := mirax_folder(path):
        parts += [folder / "Slidedat.ini", *mirax_parts(folder)]
    elif signature(path) == "VMS":
        parts += hamamatsu_parts(path)
    elif signature(path) == "DICOM":
        series, neighbours = dicom_series(path), [one for one in path.parent.iterdir() if one.is_file()]
        parts += [one for one in neighbours if signature(one) == "DICOM" and dicom_series(one) == series]
    names = (str(part.relative_to(store.import_folder())) for part in parts if part.is_file())
    return {name: inside(store.import_folder(), name) for name in names}


def entries(db: Session, owner: Person, path: str) -> list[Entry]:
    """One folder's content, without hidden files and without the data folders that belong to an .mrxs."""
    folder = locate(path)
    if folder is None or not folder.is_dir():
        raise NotFound("The import folder holds no such folder.")
    if not os.access(folder, os.R_OK | os.X_OK):
        raise InputError("The server is not allowed to read this folder. Tell its operator.")
    added = {slide.path for slide in db.scalars(readable_slides(owner).where(Slide.folder.is_(None)))}
    listed = []
    for name in (child.name for child in folder.iterdir() if not child.name.startswith(".")):
        relative = str(Path(_plain(path), name))
        if (child := locate(relative)) and not os.access(child / "Slidedat.ini", os.F_OK):
            size = child.stat().st_size if child.is_file() else 0
            listed.append(
                Entry(name=name, path=relative, is_folder=child.is_dir(), size=size, is_added=relative in added)
            )
    return sorted(listed, key=lambda entry: (not entry.is_folder, entry.name.casefold()))


def add(db: Session, owner: Person, path: str, mpp: float | None = None) -> Slide:
    """A file, or every slide in a folder and below it. A file that was added before gives the slide that it is."""
    if locate(path) is None:
        raise InputError(f"The import folder holds no “{path[:200]}”.", "paths")
    path = _plain(path)
    preparation.lock_owner(db, owner.id)
    known = db.scalar(readable_slides(owner).where(Slide.folder.is_(None), Slide.path == path).limit(1))
    return known or slides.add(db, owner, Slide(name="Import folder" if path == TOP else path, path=path), mpp)
