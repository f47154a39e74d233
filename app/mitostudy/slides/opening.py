"""The jobs that find the slides in a zip or a folder, and open each for the first time."""

import hashlib
import secrets
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.core.database import transaction
from mitostudy.core.jobs import Running, Superseded
from mitostudy.errors import InputError
from mitostudy.imaging import folders
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.tiles import TILE, Layout, encode_jpeg
from mitostudy.slides import preparation, store
from mitostudy.slides.preparation import Row
from mitostudy.slides.tables import Slide, SlideState

if TYPE_CHECKING:
    from mitostudy.imaging.slide import Slide as Image

# Levels up to this size are stored, so that browsing never has to reduce the whole of a slide without a pyramid.
PREVIEW_SIDE = 4096


def subject(db: Session, kind: type[Row], row_id: int, *, hold: bool = False) -> Row:
    """The row that a job is about. Its owner may have deleted it meanwhile."""
    row = db.get(kind, row_id, with_for_update={"key_share": True} if hold else None)
    if row is None:
        raise Superseded
    return row


def open_image(slide: Slide) -> "Image":
    from mitostudy.imaging.slide import open_slide

    path = store.slide_path(slide)
    if not path.exists():
        raise InputError("The slide's file is not on the server any more. Put it back, or add the slide again.")
    if slide.info and slide.info["file_bytes"] != path.stat().st_size:
        raise InputError("The slide's file has changed since it was added. Put it back, or add the slide again.")
    return open_slide(path)


def unpack(job: Running) -> None:
    with transaction(writes=False) as db:
        slide = subject(db, Slide, job.subject_id)
    source = top = store.slide_path(slide)
    if is_zip := source.is_file():
        store.remove(store.workspace(slide))
        store.workspace(slide).mkdir()
        top = store.workspace(slide) / "unpacked"
        folders.extract_zip(source, top)
    paths = folders.find_slides(top) or [folders.find_slide(top)]  # the second says why there is none
    root = top if is_zip else store.slide_root(slide)
    names = _names(slide, top, paths)
    found = {str(path.relative_to(root)): name for path, name in zip(paths, names, strict=True)}

    with job.ending() as db:
        slide = subject(db, Slide, slide.id, hold=True)
        if len(found) > 1 and preparation.cases_of(db, [slide.id]):
            raise InputError(f"There are {len(found)} slides in this, so it cannot stand for one slide of a case.")
        if is_zip:
            if slide.folder:
                store.discard(db, store.stored(slide.folder))
            slide.folder = secrets.token_hex(16)
            unpacked = top.rename(store.stored(slide.folder))
            store.after_rollback(db, lambda: store.remove(unpacked))
        _spread(db, slide, found)


def _names(container: Slide, top: Path, paths: list[Path]) -> list[str]:
    """Names keep their folders, which often say the case or the stain. A DICOM series is known by its folder."""
    if len(paths) == 1 and container.path not in ("", "."):
        return [
            container.name
            if folders.signature(paths[0]) == "DICOM" or container.folder
            else _named(container, top, paths[0])
        ]
    parents = [path.parent for path in paths]
    alone = [
        parents.count(path.parent) == 1 and path.parent != top and folders.signature(path) == "DICOM" for path in paths
    ]
    return [
        _named(container, top, path.parent if is_alone else path) for path, is_alone in zip(paths, alone, strict=True)
    ]


def _named(container: Slide, top: Path, path: Path) -> str:
    return str(PurePosixPath(container.path.removesuffix(".zip")) / path.relative_to(top))


def _spread(db: Session, container: Slide, found: dict[str, str]) -> None:
    """The container's row becomes the first slide's. A folder that is imported again adds only what is new in it."""
    if container.folder is None:
        known = set(db.scalars(select(Slide.path).where(Slide.owner_id == container.owner_id, Slide.folder.is_(None))))
        new = {path: name for path, name in found.items() if path not in known}
        if not new and not preparation.cases_of(db, [container.id]):
            db.delete(container)
            return
        found = new or found
    shared = {key: getattr(container, key) for key in ("owner_id", "folder", "mpp_x", "mpp_y")}
    for number, (path, name) in enumerate(found.items()):
        slide = Slide(**shared) if number else container
        slide.path, slide.name = path, name
        db.add(slide)
        db.flush()
        preparation.start_slide(db, slide)


def inspect(job: Running) -> None:
    with transaction(writes=False) as db:
        slide = subject(db, Slide, job.subject_id)
    with open_image(slide) as image:
        info = image.info
        if not info.missing_parts:  # those are a warning: the low-power levels may be whole
            image.verify()
        overview = _store_previews(job, slide, image)
    # From the pixels, so that it survives renaming, zipping and the removal of the label.
    fingerprint = hashlib.sha256(f"{info.width} {info.height}".encode() + overview.tobytes()).hexdigest()
    facts = asdict(info) | {"file_bytes": store.slide_path(slide).stat().st_size}
    with job.ending() as db:
        slide = subject(db, Slide, slide.id, hold=True)
        slide.state, slide.info, slide.fingerprint = SlideState.READY, facts, fingerprint
        if slide.mpp_x is None:
            slide.mpp_x, slide.mpp_y = info.mpp_x, info.mpp_y
        preparation.follow_slide(db, slide)


def _store_previews(job: Running, slide: Slide, image: "Image") -> Pixels:
    """Write the low-power tiles of the scanned part. Gives the pixels of the finest level among them."""
    import cv2

    bounds = image.info.bounds
    sizes = Layout(bounds.width, bounds.height).sizes
    first = next(level for level, size in enumerate(sizes) if max(size) <= PREVIEW_SIDE)
    whole = Region(0, 0, *sizes[first])
    pixels = overview = np.empty((whole.height, whole.width, 3), np.uint8)
    parts = list(whole.pieces(TILE))
    for number, part in enumerate(parts):
        overview[part.within(whole)] = read_tile(image, first, part.x // TILE, part.y // TILE)
        job.progress(number / len(parts))
    store.workspace(slide).mkdir(exist_ok=True)
    for level in range(first, len(sizes)):
        whole = Region(0, 0, *sizes[level])
        pixels = np.asarray(cv2.resize(pixels, sizes[level], interpolation=cv2.INTER_AREA), np.uint8)
        for part in whole.pieces(TILE):
            jpeg = encode_jpeg(pixels[part.within(whole)])
            store.preview_tile(slide, level, part.x // TILE, part.y // TILE).write_bytes(jpeg)
    return overview


def read_tile(image: "Image", level: int, column: int, row: int) -> Pixels:
    """A tile of the slide's scanned part, laid out as a pyramid's."""
    bounds, side = image.info.bounds, TILE << level
    region = Region(bounds.x + column * side, bounds.y + row * side, side, side).intersection(bounds)
    assert region
    return image.read(region, 2**level)


def failed(db: Session, slide_id: int, reason: str) -> None:
    slide = subject(db, Slide, slide_id, hold=True)
    store.discard(db, store.workspace(slide))
    preparation.fail_slide(db, slide, reason)
