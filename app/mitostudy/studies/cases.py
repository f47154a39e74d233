"""Which cases a study reads."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from mitostudy.accounts.tables import Person
from mitostudy.core import clock
from mitostudy.core.errors import Conflict, NotFound, found
from mitostudy.errors import InputError
from mitostudy.imaging.region import Region
from mitostudy.slides.access import readable_cases
from mitostudy.slides.tables import Case, HeState, Slide
from mitostudy.studies import exposure
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Role, Study, StudyCase


def with_practice_cases(study: Study) -> Select[StudyCase]:
    """The excluded ones too."""
    entries = select(StudyCase).join(StudyCase.case).options(contains_eager(StudyCase.case))
    return entries.where(StudyCase.study_id == study.id)


def of_study(study: Study) -> Select[StudyCase]:
    """Its own cases, the excluded ones too."""
    return with_practice_cases(study).where(StudyCase.practice_id.is_(None))


def included(db: Session, study: Study) -> list[Case]:
    own = select(Case).join(StudyCase).where(StudyCase.study_id == study.id, StudyCase.practice_id.is_(None))
    return list(db.scalars(own.where(StudyCase.excluded_at.is_(None)).order_by(Case.name, Case.id)))


def addable(db: Session, study: Study, person: Person) -> Sequence[Case]:
    entered = select(StudyCase.case_id).where(StudyCase.study_id == study.id)
    return db.scalars(readable_cases(person).where(Case.id.not_in(entered)).order_by(Case.name)).all()


def entry(db: Session, study: Study, case_id: int) -> StudyCase:
    return found(db.scalar(with_practice_cases(study).where(StudyCase.case_id == case_id)), "case")


def names(cases: Sequence[Case]) -> str:
    """The first few, for a message."""
    listed = ", ".join(case.name for case in cases[:5])
    return listed if len(cases) <= 5 else f"{listed} and {len(cases) - 5} more"


def locked(db: Session, query: Select[Case]) -> Sequence[Case]:
    fresh = query.order_by(Case.id).with_for_update(key_share=True, of=Case).execution_options(populate_existing=True)
    return db.scalars(fresh).all()


def freeze_he(cases: Sequence[Case]) -> None:
    """From here on, marks refer to these pixels. The cases' rows must be locked."""
    if unready := [case for case in cases if case.he_state is not HeState.READY]:
        raise Conflict(f"These cases are not ready yet: {names(unready)}.")
    for case in cases:
        case.he_frozen_at = case.he_frozen_at or clock.now()


def on_each_scan(db: Session, cases: Sequence[Case]) -> list[list[Case]]:
    """The cases that are ready, grouped by the scan of their H&E, whoever brought a copy of it."""
    slides = select(Slide.id, Slide.fingerprint).where(Slide.id.in_({case.he_slide_id for case in cases}))
    scan_of, on_scan = dict(db.execute(slides).all()), defaultdict(list)
    for case in cases:
        if case.he_state is HeState.READY:
            on_scan[scan_of[case.he_slide_id]].append(case)
    return list(on_scan.values())


def _with_margin(case: Case) -> Region:
    margin = case.margin
    return Region(case.slide_x - margin, case.slide_y - margin, case.width + 2 * margin, case.height + 2 * margin)


def practice_on_own_tissue(db: Session, study: Study) -> str | None:
    """The fault, if a practice case or the context around it shows tissue of one of the study's own cases.

    An excluded practice case counts too, since raters may have seen its reference.
    """
    matters = StudyCase.excluded_at.is_(None) | StudyCase.practice_id.is_not(None)
    entries = db.scalars(with_practice_cases(study).where(matters)).all()
    for_practice = {entry.case_id for entry in entries if entry.practice_id}
    for same in on_each_scan(db, [entry.case for entry in entries]) if for_practice else ():
        for case in (one for one in same if one.id in for_practice):
            own = [one for one in same if one.id not in for_practice and one.region.intersection(_with_margin(case))]
            if own:
                return f"The practice case {case.name} shows tissue of the study's own {names(own)}."
    return None


def enter(change: Change, case_ids: Collection[int], practice_id: int | None) -> list[StudyCase]:
    """As the study's own cases or as a phase's practice cases. Those that are there already are passed over."""
    db, study = change.db, change.study
    if not case_ids:
        raise InputError("Tick at least one case.")
    present = db.scalars(with_practice_cases(study).where(StudyCase.case_id.in_(case_ids))).all()
    if taken := [one.case for one in present if one.practice_id != practice_id]:
        raise Conflict(f"A case is either the study's own or a practice case of one phase. Taken: {names(taken)}.")
    wanted = set(case_ids) - {one.case_id for one in present}
    cases = locked(db, readable_cases(change.actor).where(Case.id.in_(wanted)))
    if missing := wanted - {case.id for case in cases}:
        raise NotFound(f"There is no case {min(missing)}, or it is not yours.")
    if not cases:
        return []
    if change.is_launched or practice_id:
        freeze_he(cases)
    entries = [StudyCase(study_id=study.id, case=case, practice_id=practice_id) for case in cases]
    db.add_all(entries)
    if fault := practice_on_own_tissue(db, study):
        raise Conflict(f"{fault} Raters must not practise on what they will read.")
    change.record_against_protocol("practice cases added" if practice_id else "cases added", names(cases))
    return entries


def add(change: Change, case_ids: Collection[int]) -> None:
    enter(change, case_ids, None)


def remove(change: Change, case_id: int) -> None:
    removed = entry(change.db, change.study, case_id)
    if change.is_launched:
        raise Conflict("After launch a case is excluded, not removed, so that its marks are kept.")
    change.record("case removed", removed.case.name)
    exposure.remember_access(change.db, change.study, [removed.case], Role.ORGANISER)
    change.db.delete(removed)


def exclude(change: Change, case_id: int) -> None:
    change.require_launched()
    excluded = entry(change.db, change.study, case_id)
    if excluded.excluded_at:
        raise Conflict("This case is excluded already.")
    if not excluded.practice_id and len(included(change.db, change.study)) == 1:
        raise Conflict("This is the study's last case. To stop the reading, close the study.")
    change.record_against_protocol("case excluded", excluded.case.name)
    excluded.excluded_at = clock.now()
