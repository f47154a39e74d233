"""Rule 4: where a rater stands in a study. It is worked out from stored times, so no timer can fail to fire."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.reading.tables import Assignment
from mitostudy.studies.tables import Member, Phase, PhaseKind, Practice, Role, Step, Study, StudyState


class Stage(StrEnum):
    # An earlier phase has yet to close, or the rater will never come to this one.
    LATER = "later"
    # For the end of the washout, for the opening date, or at a gate.
    WAITING = "waiting"
    OPEN = "open"
    CLOSED = "closed"


class Gate(StrEnum):
    """What a phase waits for, apart from time."""

    PRACTICE = "practice"
    ATTENDANCE = "attendance"
    # A rater is never told which of these two it is.
    CANDIDATES = "candidates"
    EARLIER_RATERS = "earlier_raters"


@dataclass(frozen=True)
class Standing:
    step: Step
    # None until something has to be stored about it.
    assignment: Assignment | None
    # The practice before the phase, and the rater's pass through that.
    practice: Phase | None
    practising: Assignment | None
    stage: Stage
    # At a gate, the earliest that the phase could open.
    opens_at: datetime | None = None
    washout_ends_at: datetime | None = None
    gate: Gate | None = None

    @property
    def has_practice_cases(self) -> bool:
        return self.practice is not None and any(entry.can_be_practised for entry in self.practice.practice_cases)

    @property
    def practised_at(self) -> datetime | None:
        return self.practising.practised_at if self.practising else None

    @property
    def attended_at(self) -> datetime | None:
        return self.practising.attended_at if self.practising else None

    @property
    def is_held_by_time(self) -> bool:
        return self.opens_at is not None and clock.now() < self.opens_at

    @property
    def closes_at(self) -> datetime | None:
        return self.assignment.closes_at if self.assignment else None

    @property
    def washout_days(self) -> float:
        shortened = self.assignment.washout_days if self.assignment else None
        return self.step.washout_days if shortened is None else shortened

    @property
    def is_overdue(self) -> bool:
        due_at = self.step.due_at
        return self.stage is Stage.OPEN and not self.closes_at and due_at is not None and due_at < clock.now()


def is_reading(rater: Member) -> bool:
    return rater.study.state is StudyState.RUNNING and rater.withdrawn_at is None


def has_closed(assignment: Assignment) -> bool:
    return assignment.closes_at is not None and assignment.closes_at <= clock.now()


def _earlier_turns(db: Session, rater: Member, review: Phase) -> list[datetime | None]:
    """When each rater whom this one follows was done with a review, or None if they are not."""
    in_review = (Assignment.member_id == Member.id) & (Assignment.phase_id == review.id)
    earlier = db.execute(
        select(Assignment.closes_at, Member.withdrawn_at)
        .select_from(Member)
        .outerjoin(Assignment, in_review)
        .where(Member.study_id == rater.study_id, Member.role == Role.RATER, Member.id < rater.id)
    ).all()
    # The first two judge everything, side by side.
    return [closed_at or withdrawn_at for closed_at, withdrawn_at in earlier] if len(earlier) >= 2 else []


def _gates(db: Session, rater: Member, standing: Standing) -> Iterator[tuple[Gate, datetime | None]]:
    """Each with the time at which it was passed."""
    phase = standing.step.phase
    if phase.practice is Practice.ATTENDANCE:
        yield Gate.ATTENDANCE, standing.attended_at
    if phase.practice is Practice.REQUIRED and standing.has_practice_cases:
        yield Gate.PRACTICE, standing.practised_at
    if phase.kind is PhaseKind.REVIEW:
        yield Gate.CANDIDATES, phase.candidates_at
    if phase.tie_break:
        yield from ((Gate.EARLIER_RATERS, done_at) for done_at in _earlier_turns(db, rater, phase))


def _as_next(db: Session, rater: Member, standing: Standing, last_sight: datetime | None) -> Standing:
    gates = list(_gates(db, rater, standing))
    gate = next((gate for gate, passed_at in gates if passed_at is None), None)
    washout_ends_at = last_sight and last_sight + timedelta(days=standing.washout_days)
    times = (rater.study.launched_at, standing.step.opens_at, washout_ends_at, *(passed_at for _, passed_at in gates))
    opens_at = max(filter(None, times))
    if standing.assignment and standing.assignment.served_at:
        # A washout, a date or a gate that comes later does not take back a phase that the rater has begun.
        opens_at, gate = min(opens_at, standing.assignment.served_at), None
    stage = Stage.OPEN if opens_at <= clock.now() and not gate else Stage.WAITING
    return replace(standing, stage=stage, opens_at=opens_at, washout_ends_at=washout_ends_at, gate=gate)


def _standings(db: Session, rater: Member, assignments: Iterable[Assignment]) -> list[Standing]:
    by_phase = {assignment.phase_id: assignment for assignment in assignments}
    standings = []
    last_sight: datetime | None = None
    is_next = is_reading(rater)
    for step in rater.study.steps_of(rater.arm):
        assignment, practice = by_phase.get(step.phase_id), rater.study.practice_before(step.phase)
        standing = Standing(step, assignment, practice, by_phase.get(practice.id) if practice else None, Stage.LATER)
        if assignment and assignment.closes_at and has_closed(assignment):
            last_sight = max(last_sight or assignment.closes_at, assignment.closes_at)
            standing = replace(standing, stage=Stage.CLOSED)
        elif is_next:
            is_next = False
            standing = _as_next(db, rater, standing, last_sight)
        standings.append(standing)
    return standings


def standings_of(db: Session, rater: Member) -> list[Standing]:
    """One for each phase, in this rater's order."""
    return _standings(db, rater, db.scalars(select(Assignment).where(Assignment.member_id == rater.id)))


def standings_in(db: Session, study: Study, raters: Iterable[Member]) -> dict[int, list[Standing]]:
    """The same for many raters of a study, by their ids."""
    assignments = defaultdict(list)
    for assignment in db.scalars(select(Assignment).join(Member).where(Member.study_id == study.id)):
        assignments[assignment.member_id].append(assignment)
    return {rater.id: _standings(db, rater, assignments[rater.id]) for rater in raters}


def current(standings: Iterable[Standing]) -> Standing | None:
    """The phase that is open or awaited. There is never more than one."""
    return next((one for one in standings if one.stage in (Stage.WAITING, Stage.OPEN)), None)


def assignment_for(db: Session, rater: Member, phase: Phase) -> Assignment:
    """Made if need be. The rater's row must be locked."""
    own = select(Assignment).where(Assignment.member_id == rater.id, Assignment.phase_id == phase.id)
    assignment = db.scalar(own) or Assignment(member_id=rater.id, phase_id=phase.id)
    db.add(assignment)
    db.flush()
    return assignment
