"""Rule 5: who can open a study's slides elsewhere."""

from collections.abc import Collection

from sqlalchemy import Row, bindparam, exists, or_, select, union
from sqlalchemy.orm import Session, aliased

from mitostudy.accounts.tables import Person
from mitostudy.slides.tables import Case, PastAccess, Slide
from mitostudy.studies.tables import Member, Role, Study, StudyCase, StudyState

_other = aliased(Member)
_is_launched = select(Study.id).where(Study.id == _other.study_id, Study.state != StudyState.DRAFT).exists()
# For each rater, and each other study in which they meet slides. Most raters have nothing here, which settles it.
_WAYS_TO_SLIDES = (
    select(
        Person.id,
        Person.can_organise,
        or_(exists().where(Slide.owner_id == Person.id), exists().where(PastAccess.person_id == Person.id)).label(
            "has_had_slides"
        ),
        _other.study_id.label("other_study_id"),
    )
    .join(Member, Member.person_id == Person.id)
    .outerjoin(
        _other,
        (_other.person_id == Person.id) & (_other.id != Member.id) & or_(_other.role == Role.ORGANISER, _is_launched),
    )
    .where(Member.study_id == bindparam("study_id"), Member.role == Role.RATER)
)
_WAYS_OF_SOME = _WAYS_TO_SLIDES.where(Person.id.in_(bindparam("people")))


def _exposed(db: Session, study_id: int, ways: Collection[Row[int, bool, bool, int]]) -> set[int]:
    if not any(way.can_organise or way.has_had_slides or way.other_study_id for way in ways):
        return set()
    studies = {study_id, *(way.other_study_id for way in ways if way.other_study_id)}
    by_stain = (
        select(StudyCase.study_id, Slide.fingerprint, Slide.folder.is_(None).label("is_imported"))
        .join(StudyCase.case)
        .join(Slide, Slide.id == stain)
        .where(StudyCase.study_id.in_(studies), Slide.fingerprint.is_not(None))
        # Knowing this study's practice cases is no exposure. Having practised on its own cases elsewhere is.
        .where(StudyCase.practice_id.is_(None) | (StudyCase.study_id != study_id))
        for stain in (Case.he_slide_id, Case.phh3_slide_id)
    )
    slides = db.execute(union(*by_stain)).all()
    own = {slide.fingerprint for slide in slides if slide.study_id == study_id}
    is_importable = any(slide.is_imported for slide in slides if slide.study_id == study_id)
    sharing = {slide.study_id for slide in slides if slide.fingerprint in own}
    owners = set(db.scalars(select(Slide.owner_id).distinct().where(Slide.fingerprint.in_(own))))
    owners.update(db.scalars(select(PastAccess.person_id).distinct().where(PastAccess.fingerprint.in_(own))))
    return {
        way.id
        for way in ways
        if way.id in owners or way.other_study_id in sharing or (way.can_organise and is_importable)
    }


def exposed_people(db: Session, study_id: int) -> set[int]:
    """The raters who own a copy of one of its slides, can take one from the import folder, or meet one in another
    study: any that they organise, or a launched one that they rate. Access that has since ended counts too."""
    return _exposed(db, study_id, db.execute(_WAYS_TO_SLIDES, {"study_id": study_id}).all())


def remember_access(db: Session, study: Study, cases: Collection[Case], *roles: Role) -> None:
    """Before these cases leave the study, or the study is deleted."""
    slide_ids = [slide_id for case in cases for slide_id in (case.he_slide_id, case.phh3_slide_id) if slide_id]
    people = select(Member.person_id).where(Member.study_id == study.id, Member.role.in_(roles))
    for person_id in filter(None, db.scalars(people).all()):
        others = select(Slide.fingerprint).where(Slide.id.in_(slide_ids), Slide.owner_id != person_id)
        known = set(db.scalars(select(PastAccess.fingerprint).where(PastAccess.person_id == person_id)))
        new = set(filter(None, db.scalars(others))) - known
        db.add_all(PastAccess(person_id=person_id, fingerprint=fingerprint) for fingerprint in new)


def undeclared_among(db: Session, raters: Collection[Member]) -> set[Member]:
    undeclared: set[Member] = set()
    silent = [rater for rater in raters if not rater.exposure]
    for study_id in {rater.study_id for rater in silent}:
        by_person = {rater.person_id: rater for rater in silent if rater.study_id == study_id}
        ways = db.execute(_WAYS_OF_SOME, {"study_id": study_id, "people": list(by_person)}).all()
        undeclared.update(by_person[person_id] for person_id in _exposed(db, study_id, ways))
    return undeclared
