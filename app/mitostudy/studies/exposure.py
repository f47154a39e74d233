"""Rule 5: who can open a study's slides elsewhere."""

from sqlalchemy import Select, or_, select, union
from sqlalchemy.orm import Session

from mitostudy.slides.tables import Case, Slide
from mitostudy.studies.tables import Member, Role, Study, StudyCase, StudyState

_SLIDE_OF_CASE = (Case.he_slide_id, Case.phh3_slide_id)


def exposed_people(db: Session, study_id: int, person_id: int | None = None) -> set[int]:
    """Those who own a copy of one of its slides, or organise or have been given to rate another study of one."""
    fingerprints = union(
        *(
            select(Slide.fingerprint).join(Case, slide_id == Slide.id).join(StudyCase)
            .where(StudyCase.study_id == study_id).correlate(None)
            for slide_id in _SLIDE_OF_CASE
        )
    )  # fmt: skip
    owners = select(Slide.owner_id).where(Slide.fingerprint.in_(fingerprints))
    elsewhere: Select[int | None] = (
        select(Member.person_id)
        .join(Study)
        .where(Study.id != study_id, or_(Member.role == Role.ORGANISER, Study.state != StudyState.DRAFT))
    )
    if person_id is not None:
        owners = owners.where(Slide.owner_id == person_id)
        elsewhere = elsewhere.where(Member.person_id == person_id)
    sharing = [
        elsewhere.join(StudyCase, StudyCase.study_id == Study.id)
        .join(Case)
        .join(Slide, Slide.id == slide_id)
        .where(Slide.fingerprint.in_(fingerprints))
        for slide_id in _SLIDE_OF_CASE
    ]
    return {person for person in db.scalars(union(owners, *sharing)) if person is not None}


def is_undeclared(db: Session, rater: Member) -> bool:
    return (
        not rater.exposure and rater.person_id is not None and bool(exposed_people(db, rater.study_id, rater.person_id))
    )
