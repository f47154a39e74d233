"""Taking files in as slides, giving their resolution, and letting them go."""

import secrets
import shutil
import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from os.path import commonpath
from pathlib import Path, PurePosixPath

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.accounts.people import require_organiser
from mitostudy.accounts.tables import Person
from mitostudy.core import audit
from mitostudy.core.errors import Conflict
from mitostudy.core.files import make_durable
from mitostudy.errors import InputError
from mitostudy.imaging.folders import mirax_folder
from mitostudy.imaging.limits import MAX_MPP, MIN_MPP, is_plausible_mpp
from mitostudy.slides import preparation, store
from mitostudy.slides.tables import PastAccess, Phh3State, Slide, SlideState


def check_mpp(mpp: float) -> None:
    if not is_plausible_mpp(mpp):
        raise InputError(
            f"{mpp:g} µm/px is implausible: it must be between {MIN_MPP:g} and {MAX_MPP:g}. "
            "A scan at 40x has about 0.25, and one at 20x about 0.5.",
            "mpp",
        )


def file_name(text: str) -> str:
    """A sender's name for a file, with its folders, as a path that stays inside the store."""
    name = PurePosixPath(text.replace("\\", "/"))
    if not name.parts or name.is_absolute() or ".." in name.parts:
        raise InputError("The file's name is empty, or leads out of its folder.", "filename")
    if any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text):
        raise InputError(f"The name {text[:100]!a} holds a character that cannot be stored. Rename it.", "filename")
    if len(name.parts) > 16 or len(text.encode()) > 1000 or any(len(part.encode()) > 250 for part in name.parts):
        raise InputError("The file's name is too long. Shorten it, or the names of its folders.", "filename")
    return str(name)


def add_files(db: Session, owner: Person, files: Mapping[str, Path], *, mpp: float | None = None) -> Slide:
    """Move files into the store, each under its name, and have them opened. They stay unless `db` commits.

    They are one image, a zip, or the files of an MRXS or a DICOM series. Further slides among them get rows of their
    own once they are found.
    """
    sources = {file_name(name): source for name, source in files.items()}
    if any(str(parent) in sources for name in sources for parent in PurePosixPath(name).parents):
        raise InputError("A file and a folder have the same name.")
    folder = secrets.token_hex(16)
    store.after_rollback(db, partial(store.remove, store.stored(folder)))
    for name, source in sources.items():
        target = store.stored(folder) / name
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            # Under both names until the commit, so that an upload outlives a server that is killed before it.
            target.hardlink_to(source)
        except OSError:  # another disk, or a file system without links
            shutil.copyfile(source, target)
        store.discard(db, source)
    make_durable(store.stored(folder))
    path = commonpath(list(sources))
    mirax = [name for name in sources if name.lower().endswith(".mrxs")]
    if len(mirax) == 1 and all(name.startswith(mirax[0][: -len(".mrxs")]) for name in sources):
        path = mirax[0]
    return add(db, owner, Slide(name=path or min(sources), folder=folder, path=path), mpp)


def add(db: Session, owner: Person, slide: Slide, mpp: float | None = None) -> Slide:
    require_organiser(owner)
    if mpp is not None:
        check_mpp(mpp)
    slide.owner_id, slide.mpp_x, slide.mpp_y = owner.id, mpp, mpp
    db.add(slide)
    db.flush()
    preparation.start_slide(db, slide)
    audit.record(db, owner.id, "slide added", f"Slide {slide.id}, {slide.name}")
    return slide


def _hold(db: Session, owner: Person, slides: Sequence[Slide]) -> list[Slide]:
    preparation.lock_owner(db, owner.id)
    return preparation.locked(db, slides)


def set_mpp(db: Session, owner: Person, slides: Sequence[Slide], mpp: float) -> None:
    """Give or correct the resolution. Cases keep their pixels and are prepared again."""
    check_mpp(mpp)
    changed = {slide.id: slide for slide in _hold(db, owner, slides) if (slide.mpp_x, slide.mpp_y) != (mpp, mpp)}
    for slide in changed.values():
        audit.record(db, owner.id, "resolution set", f"Slide {slide.id}: {slide.mpp_x or 'none'} to {mpp} µm/px")
        slide.mpp_x = slide.mpp_y = mpp
    for case in preparation.locked(db, preparation.cases_of(db, changed)):
        if case.he_slide_id in changed and case.he_frozen_at:
            raise Conflict(
                f"The resolution of {changed[case.he_slide_id].name} cannot change: "
                f"its case “{case.name}” is in a study that has been launched.",
                "mpp",
            )
        if case.he_slide_id in changed:
            preparation.start_he(db, case)
        elif case.phh3_state is not Phh3State.READY:
            preparation.start_phh3(db, case)


def retry(db: Session, owner: Person, slide: Slide) -> None:
    _hold(db, owner, [slide])
    if slide.state is not SlideState.FAILED:
        raise Conflict("This slide has not failed.")
    preparation.start_slide(db, slide)
    preparation.follow_slide(db, slide)
    audit.record(db, owner.id, "slide tried again", f"Slide {slide.id}")


def cancel(db: Session, owner: Person, slide: Slide) -> None:
    _hold(db, owner, [slide])
    if slide.state is not SlideState.OPENING:
        raise Conflict("This slide is not being opened.")
    preparation.fail_slide(db, slide, preparation.CANCELLED)
    preparation.stop_slide(db, slide)
    audit.record(db, owner.id, "slide cancelled", f"Slide {slide.id}")


def delete(db: Session, owner: Person, slides: Sequence[Slide]) -> None:
    """All of them or none. A file in the import folder is left where it is."""
    for slide in _hold(db, owner, slides):
        if cases := preparation.cases_of(db, [slide.id]):
            raise Conflict(f"{slide.name} is used by the case “{cases[0].name}”. Delete its cases first.")
        preparation.stop_slide(db, slide)
        if slide.fingerprint:
            db.merge(PastAccess(person_id=owner.id, fingerprint=slide.fingerprint))
        db.delete(slide)
        db.flush()
        for path in (store.workspace(slide), *_own_files(db, slide)):
            store.discard(db, path)
        audit.record(db, owner.id, "slide deleted", f"Slide {slide.id}, {slide.name}")


def _own_files(db: Session, slide: Slide) -> list[Path]:
    if slide.folder is None:
        return []
    if not db.scalar(select(Slide.id).where(Slide.folder == slide.folder).limit(1)):
        return [store.stored(slide.folder)]
    path = store.slide_path(slide)
    return [part for part in (path, mirax_folder(path)) if part]
