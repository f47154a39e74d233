"""Which cases a study reads."""

from collections.abc import Collection, Sequence

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from mitostudy.core import clock
from mitostudy.core.errors import Conflict, NotFound, found
from mitostudy.errors import InputError
from mitostudy.slides.access import readable_cases
from mitostudy.slides.tables import Case, HeState
from mitostudy.studies import exposure
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Study, StudyCase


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


def add(change: Change, case_ids: Collection[int]) -> None:
    """Cases that the study has already are passed over."""
    db, study = change.db, change.study
    if not case_ids:
        raise InputError("Tick at least one case.")
    wanted = set(case_ids) - set(db.scalars(select(StudyCase.case_id).where(StudyCase.study_id == study.id)))
    cases = locked(db, readable_cases(change.actor).where(Case.id.in_(wanted)))
    if missing := wanted - {case.id for case in cases}:
        raise NotFound(f"There is no case {min(missing)}, or it is not yours.")
    if not cases:
        return
    if change.is_launched:
        freeze_he(cases)
    change.record_against_protocol("cases added", names(cases))
    db.add_all(StudyCase(study_id=study.id, case_id=case.id) for case in cases)


def remove(change: Change, case_id: int) -> None:
    removed = entry(change.db, change.study, case_id)
    if change.is_launched:
        raise Conflict("After launch a case is excluded, not removed, so that its marks are kept.")
    change.record("case removed", removed.case.name)
    exposure.remember_organisers(change.db, change.study, [removed.case])
    change.db.delete(removed)


def exclude(change: Change, case_id: int) -> None:
    change.require_launched()
    excluded = entry(change.db, change.study, case_id)
    if excluded.excluded_at:
        raise Conflict("This case is excluded already.")
    if len(included(change.db, change.study)) == 1:
        raise Conflict("This is the study's last case. To stop the reading, close the study.")
    change.record_against_protocol("case excluded", excluded.case.name)
    excluded.excluded_at = clock.now()
