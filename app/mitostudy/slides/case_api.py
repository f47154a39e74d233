"""The REST API for cases."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import UploadFile
from pydantic import Field
from sqlalchemy.orm import Session

from mitostudy.accounts.gate import Db, Organiser, api_router
from mitostudy.accounts.tables import Person
from mitostudy.core.errors import found
from mitostudy.core.inputs import Id, Input, Name, Note, Output
from mitostudy.core.paging import Page, Paging
from mitostudy.errors import InputError
from mitostudy.imaging.limits import MAX_SLIDE_SIDE
from mitostudy.imaging.region import Region
from mitostudy.slides import cases, manifest, pairing
from mitostudy.slides.access import get_case, get_slide, readable_cases, readable_slides
from mitostudy.slides.slide_api import Selection, some
from mitostudy.slides.tables import Case, HeState, Phh3State

api = api_router("Cases")

Pixel = Annotated[int, Field(ge=0, le=MAX_SLIDE_SIDE)]


class RegionIn(Input):
    """In the H&E slide's full-resolution pixels."""

    x: Pixel
    y: Pixel
    width: Pixel
    height: Pixel


class Description(Input):
    name: Name
    patient: Name | None = None
    columns: dict[Name, Note] = Field(max_length=cases.MAX_COLUMNS + 1, default_factory=dict)


class Phh3In(Input):
    phh3_slide_id: Id | None = None
    aligned: bool = False


class NewCase(Description, Phh3In):
    he_slide_id: Id
    region: RegionIn | Literal["whole"] | None = Field(
        None, description="If left out, an image of up to 10 mm² is taken whole, and a larger one waits for its region."
    )
    mpp: float | None = Field(None, description="The H&E's µm/px, if its slide has none.")


class Attachment(Phh3In):
    case_id: Id


class Batch(Input):
    cases: list[NewCase] = Field(max_length=manifest.MAX_ROWS, default_factory=list)
    attachments: list[Attachment] = Field(max_length=manifest.MAX_ROWS, default_factory=list)


class Placement(Input):
    region: RegionIn | Literal["whole"]


class Landmarks(Input):
    pairs: list[tuple[float, float, float, float]] = Field(
        min_length=2, max_length=200, description="Each is he_x, he_y, phh3_x, phh3_y, in the slides' pixels."
    )


class CaseOut(Output):
    id: int
    name: str
    patient: str | None
    columns: dict[str, Any]
    he_slide_id: int
    phh3_slide_id: int | None
    he_state: HeState
    he_error: str | None
    phh3_state: Phh3State
    phh3_error: str | None
    slide_x: int
    slide_y: int
    width: int
    height: int
    margin: int
    mpp_x: float
    mpp_y: float
    area_mm2: float
    is_aligned: bool
    error_um: float | None
    accepted_at: datetime | None
    he_frozen_at: datetime | None
    phh3_frozen_at: datetime | None
    created_at: datetime


class RegistrationOut(Output):
    transform: dict[str, Any]
    quality: dict[str, Any]
    landmarks: dict[str, Any] | None


def _extent(region: RegionIn | Literal["whole"]) -> cases.Extent:
    return Region(**region.model_dump()) if isinstance(region, RegionIn) else region


def _make(db: Session, me: Person, new: NewCase) -> Case:
    return cases.make_case(
        db,
        me,
        new.name,
        get_slide(db, me, new.he_slide_id),
        get_slide(db, me, new.phh3_slide_id) if new.phh3_slide_id else None,
        region=_extent(new.region) if new.region else None,
        aligned=new.aligned,
        mpp=new.mpp,
        patient=new.patient,
        columns=new.columns,
    )


def _attach(db: Session, me: Person, case_id: int, given: Phh3In) -> Case:
    case = get_case(db, me, case_id)
    slide = get_slide(db, me, given.phh3_slide_id) if given.phh3_slide_id else None
    cases.set_phh3(db, me, case, slide, aligned=given.aligned)
    return case


@contextmanager
def _item(place: str) -> Iterator[None]:
    """An error about one item of a list says which."""
    try:
        yield
    except InputError as error:
        error.field = f"{place}.{error.field}" if error.field else place
        raise


def _listed(made: list[Case]) -> Page[CaseOut]:
    return Page(items=[CaseOut.model_validate(case) for case in made])


@api.get("/cases")
def list_cases(db: Db, me: Organiser, paging: Paging) -> Page[CaseOut]:
    return paging.page(db, readable_cases(me), Case.id, CaseOut.model_validate)


@api.post("/cases", status_code=201)
def make_case(db: Db, me: Organiser, new: NewCase) -> CaseOut:
    """The worker then cuts the H&E, and registers and cuts the PHH3."""
    return CaseOut.model_validate(_make(db, me, new))


@api.get("/cases/proposal")
def propose_cases(db: Db, me: Organiser) -> Batch:
    """Pairs your unused slides by their names. To confirm the answer, send it to `POST /cases/batch`."""
    proposal = pairing.propose(db.scalars(readable_slides(me)), db.scalars(readable_cases(me)))
    pairs = [
        NewCase(name=pair.name, he_slide_id=pair.he.id, phh3_slide_id=pair.phh3.id if pair.phh3 else None)
        for pair in proposal.pairs
        if pair.is_likely
    ]
    attachments = [Attachment(case_id=case.id, phh3_slide_id=slide.id) for case, slide in proposal.attachments]
    return Batch(cases=pairs[: manifest.MAX_ROWS], attachments=attachments[: manifest.MAX_ROWS])


@api.post("/cases/batch", status_code=201)
def make_cases(db: Db, me: Organiser, batch: Batch) -> Page[CaseOut]:
    """Makes cases, and attaches PHH3 slides to existing ones: all of it or nothing."""
    made = []
    for number, new in enumerate(batch.cases):
        with _item(f"cases.{number}"):
            made.append(_make(db, me, new))
    for number, attachment in enumerate(batch.attachments):
        with _item(f"attachments.{number}"):
            made.append(_attach(db, me, attachment.case_id, attachment))
    return _listed(some(made, "case"))


@api.post("/cases/manifest", status_code=201)
def import_manifest(db: Db, me: Organiser, file: UploadFile) -> Page[CaseOut]:
    """Makes a case for each row of a CSV or xlsx file: all of them or none."""
    return _listed(manifest.import_manifest(db, me, file.file.read(), (file.filename or "The manifest")[:200]))


@api.post("/cases/delete", status_code=204)
def delete_cases(db: Db, me: Organiser, selection: Selection) -> None:
    """All of them or none."""
    cases.delete(db, me, [get_case(db, me, case_id) for case_id in some(selection.ids, "case")])


@api.get("/cases/{case_id}")
def read_case(db: Db, me: Organiser, case_id: Id) -> CaseOut:
    return CaseOut.model_validate(get_case(db, me, case_id))


@api.put("/cases/{case_id}")
def describe_case(db: Db, me: Organiser, case_id: Id, given: Description) -> CaseOut:
    case = get_case(db, me, case_id)
    cases.describe(db, me, case, given.name, given.patient, given.columns)
    return CaseOut.model_validate(case)


@api.delete("/cases/{case_id}", status_code=204)
def delete_case(db: Db, me: Organiser, case_id: Id) -> None:
    cases.delete(db, me, [get_case(db, me, case_id)])


@api.put("/cases/{case_id}/region")
def set_region(db: Db, me: Organiser, case_id: Id, given: Placement) -> CaseOut:
    case = get_case(db, me, case_id)
    cases.set_region(db, me, case, _extent(given.region))
    return CaseOut.model_validate(case)


@api.put("/cases/{case_id}/phh3")
def set_phh3(db: Db, me: Organiser, case_id: Id, given: Phh3In) -> CaseOut:
    """Attaches or replaces the PHH3, or with null takes it off. The same slide again is registered afresh."""
    return CaseOut.model_validate(_attach(db, me, case_id, given))


@api.get("/cases/{case_id}/registration")
def read_registration(db: Db, me: Organiser, case_id: Id) -> RegistrationOut:
    """The transform from the H&E slide's pixels to the PHH3 slide's, and how good it is."""
    case = get_case(db, me, case_id)
    found(case.transform, "registration")
    return RegistrationOut.model_validate(case)


@api.put("/cases/{case_id}/landmarks")
def set_landmarks(db: Db, me: Organiser, case_id: Id, given: Landmarks) -> CaseOut:
    """Registers the pair again, starting from these points."""
    case = get_case(db, me, case_id)
    cases.set_landmarks(db, me, case, given.pairs)
    return CaseOut.model_validate(case)


@api.post("/cases/{case_id}/accept", status_code=204)
def accept_registration(db: Db, me: Organiser, case_id: Id) -> None:
    """Lets a held pair through as it is."""
    cases.accept(db, me, get_case(db, me, case_id))


@api.post("/cases/{case_id}/retry", status_code=204)
def retry_case(db: Db, me: Organiser, case_id: Id) -> None:
    cases.retry(db, me, get_case(db, me, case_id))


@api.post("/cases/{case_id}/cancel", status_code=204)
def cancel_case(db: Db, me: Organiser, case_id: Id) -> None:
    cases.cancel(db, me, get_case(db, me, case_id))
