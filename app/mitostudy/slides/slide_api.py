"""The REST API for uploads, the import folder and slides."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field, StringConstraints
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Organiser, api_router
from mitostudy.accounts.tables import Person
from mitostudy.core.inputs import Id, Input, Output, Token
from mitostudy.core.paging import Page, Paging
from mitostudy.errors import InputError
from mitostudy.imaging.limits import MAX_ZIP_FILES
from mitostudy.slides import importing, slides, uploads
from mitostudy.slides.access import get_slide, readable_slides
from mitostudy.slides.tables import Slide, SlideState

api = api_router("Slides")

ImportPath = Annotated[str, StringConstraints(max_length=1000)]


class SlideOut(Output):
    id: int
    name: str
    state: SlideState
    error: str | None
    mpp_x: float | None
    mpp_y: float | None
    info: dict[str, Any] | None
    created_at: datetime


class NewSlide(Input):
    uploads: Annotated[list[Token], Field(min_length=1, max_length=MAX_ZIP_FILES)]
    mpp: float | None = None


class Import(Input):
    paths: Annotated[list[ImportPath], Field(max_length=1000)]
    mpp: float | None = None


class Selection(Input):
    ids: Annotated[list[Id], Field(max_length=5000)]


class Resolution(Selection):
    mpp: float


def some[Item](chosen: list[Item], what: str) -> list[Item]:
    if not chosen:
        raise InputError(f"Tick at least one {what}.")
    return chosen


def _selected(db: Session, me: Person, selection: Selection) -> list[Slide]:
    return [get_slide(db, me, slide_id) for slide_id in some(selection.ids, "slide")]


@api.get("/uploads")
def list_uploads(me: Organiser, paging: Paging) -> Page[uploads.Upload]:
    """Your uploads that have not become slides. Uploading itself follows the tus protocol, 1.0.0."""
    return paging.part_of(uploads.waiting(me))


@api.get("/import-folder")
def list_import_folder(db: Db, me: Organiser, paging: Paging, path: ImportPath = "") -> Page[importing.Entry]:
    return paging.part_of(importing.entries(db, me, path))


@api.get("/slides")
def list_slides(db: Db, me: Organiser, paging: Paging) -> Page[SlideOut]:
    return paging.page(db, readable_slides(me), Slide.id, SlideOut.model_validate)


@api.post("/slides", status_code=201)
def add_slide(db: Db, me: Organiser, new: NewSlide) -> SlideOut:
    """Makes a slide of one complete upload, or of all the files of an MRXS or a DICOM series."""
    return SlideOut.model_validate(uploads.make_slide(db, me, new.uploads, new.mpp))


@api.post("/slides/import", status_code=201)
def import_slides(db: Db, me: Organiser, new: Import) -> Page[SlideOut]:
    """Adds files or whole folders of the import folder, without copying them. `.` is all of it."""
    added = [importing.add(db, me, path, new.mpp) for path in some(new.paths, "file or folder")]
    return Page(items=[SlideOut.model_validate(slide) for slide in added])


@api.post("/slides/resolution", status_code=204)
def set_resolution(db: Db, me: Organiser, given: Resolution) -> None:
    """Gives or corrects the µm/px. The cases of these slides keep their pixels, and are prepared again."""
    slides.set_mpp(db, me, _selected(db, me, given), given.mpp)


@api.post("/slides/delete", status_code=204)
def delete_slides(db: Db, me: Organiser, selection: Selection) -> None:
    """All of them or none."""
    slides.delete(db, me, _selected(db, me, selection))


@api.get("/slides/{slide_id}")
def read_slide(db: Db, me: Organiser, slide_id: Id) -> SlideOut:
    return SlideOut.model_validate(get_slide(db, me, slide_id))


@api.delete("/slides/{slide_id}", status_code=204)
def delete_slide(db: Db, me: Organiser, slide_id: Id) -> None:
    slides.delete(db, me, [get_slide(db, me, slide_id)])


@api.post("/slides/{slide_id}/retry", status_code=204)
def retry_slide(db: Db, me: Organiser, slide_id: Id) -> None:
    slides.retry(db, me, get_slide(db, me, slide_id))


@api.post("/slides/{slide_id}/cancel", status_code=204)
def cancel_slide(db: Db, me: Organiser, slide_id: Id) -> None:
    slides.cancel(db, me, get_slide(db, me, slide_id))
