"""The jobs that find the slides in a zip or a folder, and open each for the first time."""

import hashlib
import secrets
from collections import Counter
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import cv2
import numpy as np
from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.core.database import transaction
from mitostudy.core.files import make_durable, sync
from mitostudy.core.jobs import Running, Superseded
from mitostudy.errors import InputError
from mitostudy.imaging import folders
from mitostudy.imaging.arrays import Pixels
from mitostudy.imaging.region import Region
from mitostudy.imaging.slide import Slide as Image
from mitostudy.imaging.slide import open_slide
from mitostudy.imaging.tiles import TILE, Layout, encode_jpeg
from mitostudy.slides import preparation, slides, store
from mitostudy.slides.decoders import read_tile
from mitostudy.slides.tables import Case, Slide, SlideState

# Levels up to this size are stored, so that browsing never has to reduce the whole of a slide without a pyramid.
PREVIEW_SIDE = 4096


def subject[Row: (Slide, Case)](db: Session, kind: type[Row], row_id: int, *, hold: bool = False) -> Row:
    """The row that a job is about. Its owner may have deleted it meanwhile."""
    row = db.get(kind, row_id, with_for_update={"key_share": True} if hold else None)
    if row is None:
        raise Superseded
    return row


def open_image(slide: Slide) -> Image:
    return open_slide(store.unchanged_path(slide))


def unpack(job: Running) -> None:
    with transaction(writes=False) as db:
        slide = subject(db, Slide, job.subject_id)
    source = top = store.unchanged_path(slide)
    if is_zip := source.is_file():
        store.remove(store.workspace(slide))
        store.workspace(slide).mkdir()
        top = store.workspace(slide) / "unpacked"
        folders.extract_zip(source, top)
        make_durable(top)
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
            sync(unpacked.parent)
        _spread(db, slide, found)


def _names(container: Slide, top: Path, paths: list[Path]) -> list[str]:
    """Names keep their folders, which often say the case or the stain. A DICOM series is known by its folder."""
    if len(paths) == 1 and container.folder and container.path:
        return [container.name]
    prefix = PurePosixPath(container.path.removesuffix(".zip"))
    neighbours = Counter(path.parent for path in paths)
    names = []
    for path in paths:
        name = prefix / path.relative_to(top)
        is_series = neighbours[path.parent] == 1 and name.parent.name and folders.signature(path) == "DICOM"
        names.append(slides.file_name(str(name.parent if is_series else name)))
    return names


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


def _store_previews(job: Running, slide: Slide, image: Image) -> Pixels:
    """Write the low-power tiles of the scanned part. Gives the pixels of the finest level among them."""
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
    partial = store.workspace(slide) / f".{secrets.token_hex(4)}.partial"
    for level in range(first, len(sizes)):
        whole = Region(0, 0, *sizes[level])
        pixels = np.asarray(cv2.resize(pixels, sizes[level], interpolation=cv2.INTER_AREA), np.uint8)
        for part in whole.pieces(TILE):
            jpeg = encode_jpeg(pixels[part.within(whole)])
            # By a rename, since a run of this job that was taken over may have stored its result meanwhile.
            partial.write_bytes(jpeg)
            partial.replace(store.preview_tile(slide, level, part.x // TILE, part.y // TILE))
    make_durable(store.workspace(slide))
    return overview


def failed(db: Session, slide_id: int, reason: str) -> None:
    slide = subject(db, Slide, slide_id, hold=True)
    store.discard(db, store.workspace(slide))
    preparation.fail_slide(db, slide, reason)
