"""A rater's way through a phase: consent, the list of cases, and finishing."""

from collections.abc import Collection
from datetime import timedelta

from sqlalchemy import Select, func, select
from sqlalchemy.orm import Session, contains_eager

from mitostudy.accounts.tables import Person
from mitostudy.core import audit, clock
from mitostudy.core.database import lock
from mitostudy.core.errors import Conflict
from mitostudy.core.pages import counted
from mitostudy.errors import InputError
from mitostudy.reading import drawing, schedule
from mitostudy.reading.schedule import Stage
from mitostudy.reading.tables import TO_DO, Assignment, Mark, Read
from mitostudy.studies import exposure, members
from mitostudy.studies.access import rater_in
from mitostudy.studies.tables import Member, PhaseKind, StudyCase, StudyState


def own_place(db: Session, person: Person, study_id: int) -> Member:
    rater = rater_in(db, person, study_id)
    lock(db, rater)
    return rater


def record(db: Session, rater: Member, action: str, detail: str = "") -> None:
    audit.record(db, rater.person_id, action, f"{rater.code}{detail and ': '}{detail}", study_id=rater.study_id)


def consent(db: Session, rater: Member, experience: str, *, agrees: bool) -> None:
    if rater.consented_at or rater.withdrawn_at or rater.study.state is StudyState.CLOSED:
        raise Conflict("There is nothing to answer any more. Reload the page.")
    if experience not in members.EXPERIENCE:
        raise InputError("Choose your experience from the list.", "experience")
    if not agrees:
        raise InputError("Tick this to take part. If you would rather not, tell the organiser.", "agrees")
    rater.experience, rater.consented_at = experience, clock.now()
    record(db, rater, "consent given")


def cleared_among(db: Session, raters: Collection[Member]) -> set[Member]:
    """Those who may see tissue at all."""
    consenting = {rater for rater in raters if rater.consented_at is not None}
    return consenting - exposure.undeclared_among(db, consenting)


def is_cleared(db: Session, rater: Member) -> bool:
    return rater in cleared_among(db, [rater])


def open_assignment(db: Session, rater: Member) -> Assignment | None:
    """The phase that the rater can read now, with its reads drawn. The rater's row must be locked."""
    standing = schedule.current(schedule.standings_of(db, rater))
    if standing is None or standing.stage is not Stage.OPEN or not is_cleared(db, rater):
        return None
    assignment = standing.assignment or schedule.assignment_for(db, rater, standing.step.phase)
    drawing.draw_reads(db, assignment)
    return assignment


def open_practice(db: Session, rater: Member) -> Assignment | None:
    """The same for practice. It is open from the close of the phase before until the close of its own."""
    standing = schedule.current(schedule.standings_of(db, rater))
    if not (standing and standing.practice and standing.has_practice_cases and is_cleared(db, rater)):
        return None
    assignment = schedule.assignment_for(db, rater, standing.practice)
    drawing.draw_reads(db, assignment)
    settle(db, assignment)
    return assignment


def reads_of(assignment: Assignment) -> Select[Read]:
    """In the rater's order, with their cases, and without those that were excluded."""
    return (
        select(Read)
        .join(Read.study_case)
        .join(StudyCase.case)
        .options(contains_eager(Read.study_case).contains_eager(StudyCase.case))
        .where(Read.assignment_id == assignment.id, StudyCase.excluded_at.is_(None))
        .order_by(Read.position)
    )


def mark_counts(db: Session, assignment: Assignment) -> dict[int, int]:
    """By read id."""
    counts = select(Mark.read_id, func.count()).join(Read).where(Read.assignment_id == assignment.id)
    return dict(db.execute(counts.group_by(Mark.read_id)).all())


def _left_to_do(db: Session, assignment: Assignment) -> int:
    left = select(func.count()).select_from(Read).join(StudyCase).where(Read.assignment_id == assignment.id)
    return db.scalar(left.where(Read.state.in_(TO_DO), StudyCase.excluded_at.is_(None))) or 0


def settle(db: Session, assignment: Assignment) -> None:
    """An open phase closes by itself a set time after its last read is finished, and not while one is left.

    A review's finished reads are final, so there is nothing to look over. Practice that is done stays done.
    """
    is_done, kind = not _left_to_do(db, assignment), assignment.phase.kind
    if kind is PhaseKind.PRACTICE:
        # Having every case excluded is not having practised.
        if is_done and not assignment.practised_at and db.scalar(reads_of(assignment).limit(1)):
            assignment.practised_at = clock.now()
            record(db, assignment.member, "practice finished", assignment.phase.name)
    elif not is_done:
        assignment.closes_at = None
    elif assignment.closes_at is None:
        hours = 0 if kind is PhaseKind.REVIEW else assignment.member.study.close_after_hours
        assignment.closes_at = clock.now() + timedelta(hours=hours)


def finish_phase(db: Session, rater: Member) -> None:
    assignment = open_assignment(db, rater)
    if assignment is None:
        raise Conflict("This phase is no longer open. Reload the page.")
    if left := _left_to_do(db, assignment):
        raise Conflict(f"You have {counted(left, 'case')} left. Finish each, or flag it as unreadable.")
    assignment.closes_at = rater.active_at = clock.now()
    record(db, rater, "phase finished", assignment.phase.name)
