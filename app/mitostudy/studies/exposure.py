"""Rule 5: who can open a study's slides elsewhere."""

from sqlalchemy import Select, bindparam, or_, select, true, union
from sqlalchemy.orm import Session, aliased

from mitostudy.accounts.tables import Person
from mitostudy.slides.tables import Case, Slide
from mitostudy.studies.tables import Member, Role, Study, StudyCase, StudyState

_STUDY_ID = bindparam("study_id")


def _exposed_among_raters(*, of_one_person: bool) -> Select[int]:
    entry, case, slide = aliased(StudyCase), aliased(Case), aliased(Slide)
    slide_ids = union(
        *(
            select(stain).join(entry, entry.case_id == case.id).where(entry.study_id == _STUDY_ID)
            for stain in (case.he_slide_id, case.phh3_slide_id)
        )
    )
    own_slides = select(slide.fingerprint).where(slide.id.in_(slide_ids))
    is_a_copy = Slide.fingerprint.in_(own_slides)

    owns_a_copy = select(Slide.id).where(Slide.owner_id == Person.id, is_a_copy).exists()
    can_import_one = Person.can_organise & own_slides.where(slide.folder.is_(None)).exists()
    other = aliased(Member)
    elsewhere = (
        select(other.id)
        .join(Study, Study.id == other.study_id)
        .join(StudyCase, StudyCase.study_id == Study.id)
        .join(Case, Case.id == StudyCase.case_id)
        .where(other.person_id == Person.id, Study.id != _STUDY_ID)
        .where(or_(other.role == Role.ORGANISER, Study.state != StudyState.DRAFT))
    )
    meets_a_copy = [
        elsewhere.join(Slide, Slide.id == stain).where(is_a_copy).exists()
        for stain in (Case.he_slide_id, Case.phh3_slide_id)
    ]
    return (
        select(Person.id)
        .join(Member)
        .where(Member.study_id == _STUDY_ID, Member.role == Role.RATER)
        .where(Person.id == bindparam("person_id") if of_one_person else true())
        .where(or_(owns_a_copy, can_import_one, *meets_a_copy))
    )


_ALL, _ONE = _exposed_among_raters(of_one_person=False), _exposed_among_raters(of_one_person=True)


def exposed_people(db: Session, study_id: int) -> set[int]:
    """The raters who own a copy of one of its slides, can take one from the import folder, or meet one in another
    study: any that they organise, or a launched one that they rate."""
    return set(db.scalars(_ALL, {"study_id": study_id}))


def is_undeclared(db: Session, rater: Member) -> bool:
    return not rater.exposure and bool(db.scalar(_ONE, {"study_id": rater.study_id, "person_id": rater.person_id}))
