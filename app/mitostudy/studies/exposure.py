"""Rule 5: who can open a study's slides elsewhere."""

from collections.abc import Collection

from sqlalchemy import Executable, Row, bindparam, exists, or_, select, union, union_all
from sqlalchemy.orm import Session, aliased

from mitostudy.accounts.tables import Person
from mitostudy.core.database import upsert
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

_scans = union_all(
    *(
        select(StudyCase.study_id, StudyCase.practice_id, Slide.fingerprint, Slide.folder)
        .join(StudyCase.case)
        .join(Slide, Slide.id == stain)
        .where(Slide.fingerprint.is_not(None))
        for stain in (Case.he_slide_id, Case.phh3_slide_id)
    )
)
_here, _elsewhere = _scans.subquery().c, _scans.subquery().c
# Knowing this study's practice cases is no exposure. Having practised on its own cases elsewhere is.
_OWN = select(_here.fingerprint).where(_here.study_id == bindparam("study_id"), _here.practice_id.is_(None))
_IMPORTED = _OWN.where(_here.folder.is_(None)).limit(1)
_SHARING = (
    select(_elsewhere.study_id)
    .distinct()
    .where(_elsewhere.study_id.in_(bindparam("among")), _elsewhere.fingerprint.in_(_OWN))
)
_OWNERS = union(
    *(
        select(person_id).where(person_id.in_(bindparam("among")), fingerprint.in_(_OWN))
        for person_id, fingerprint in (
            (Slide.owner_id, Slide.fingerprint),
            (PastAccess.person_id, PastAccess.fingerprint),
        )
    )
)


def _exposed(db: Session, study_id: int, ways: Collection[Row[int, bool, bool, int]]) -> set[int]:
    def ask(query: Executable, among: set[int]) -> set[object]:
        return set(db.scalars(query, {"study_id": study_id, "among": list(among)})) if among else set()

    owners = ask(_OWNERS, {way.id for way in ways if way.has_had_slides})
    sharing = ask(_SHARING, {way.other_study_id for way in ways if way.other_study_id})
    is_importable = any(way.can_organise for way in ways) and db.scalar(_IMPORTED, {"study_id": study_id}) is not None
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
    seen = (
        select(Member.person_id, Slide.fingerprint)
        .join(Slide, Slide.owner_id != Member.person_id)
        .where(Member.study_id == study.id, Member.role.in_(roles))
        .where(Slide.id.in_(slide_ids), Slide.fingerprint.is_not(None))
    )
    db.execute(upsert(db, PastAccess).from_select(["person_id", "fingerprint"], seen).on_conflict_do_nothing())


def undeclared_among(db: Session, raters: Collection[Member]) -> set[Member]:
    undeclared: set[Member] = set()
    silent = [rater for rater in raters if not rater.exposure]
    for study_id in {rater.study_id for rater in silent}:
        by_person = {rater.person_id: rater for rater in silent if rater.study_id == study_id}
        ways = db.execute(_WAYS_OF_SOME, {"study_id": study_id, "people": list(by_person)}).all()
        undeclared.update(by_person[person_id] for person_id in _exposed(db, study_id, ways))
    return undeclared
