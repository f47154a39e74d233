"""Rule 4: where a rater stands in a study. It is worked out from stored times, so no timer can fail to fire."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import Session

from mitostudy.core import clock
from mitostudy.reading.tables import Assignment
from mitostudy.studies.tables import Member, Step, Study, StudyState


class Stage(StrEnum):
    # An earlier phase has yet to close, or the rater will never come to this one.
    LATER = "later"
    # For the end of the washout, or for the opening date.
    WAITING = "waiting"
    OPEN = "open"
    CLOSED = "closed"


@dataclass(frozen=True)
class Standing:
    step: Step
    # None until something has to be stored about it.
    assignment: Assignment | None
    stage: Stage
    opens_at: datetime | None = None
    washout_ends_at: datetime | None = None

    @property
    def closes_at(self) -> datetime | None:
        return self.assignment.closes_at if self.assignment else None

    @property
    def washout_days(self) -> float:
        return _washout_days(self.step, self.assignment)

    @property
    def is_overdue(self) -> bool:
        due_at = self.step.due_at
        return self.stage is Stage.OPEN and not self.closes_at and due_at is not None and due_at < clock.now()


def _washout_days(step: Step, assignment: Assignment | None) -> float:
    return step.washout_days if assignment is None or assignment.washout_days is None else assignment.washout_days


def is_reading(rater: Member) -> bool:
    return rater.study.state is StudyState.RUNNING and rater.withdrawn_at is None


def has_closed(assignment: Assignment) -> bool:
    return assignment.closes_at is not None and assignment.closes_at <= clock.now()


def _standings(rater: Member, assignments: Iterable[Assignment]) -> list[Standing]:
    by_phase = {assignment.phase_id: assignment for assignment in assignments}
    standings = []
    last_sight: datetime | None = None
    is_next = is_reading(rater)
    for step in rater.study.steps_of(rater.arm):
        assignment = by_phase.get(step.phase_id)
        if assignment and assignment.closes_at and has_closed(assignment):
            last_sight = max(last_sight or assignment.closes_at, assignment.closes_at)
            standings.append(Standing(step, assignment, Stage.CLOSED))
        elif is_next:
            is_next = False
            washout_ends_at = last_sight and last_sight + timedelta(days=_washout_days(step, assignment))
            opens_at = max(filter(None, (rater.study.launched_at, step.opens_at, washout_ends_at)))
            if assignment and assignment.served_at:
                # A washout or a date that is moved later does not take back a phase that the rater has begun.
                opens_at = min(opens_at, assignment.served_at)
            stage = Stage.OPEN if opens_at <= clock.now() else Stage.WAITING
            standings.append(Standing(step, assignment, stage, opens_at, washout_ends_at))
        else:
            standings.append(Standing(step, assignment, Stage.LATER))
    return standings


def standings_of(db: Session, rater: Member) -> list[Standing]:
    """One for each phase, in this rater's order."""
    return _standings(rater, db.scalars(select(Assignment).where(Assignment.member_id == rater.id)))


def standings_in(db: Session, study: Study, raters: Iterable[Member]) -> dict[int, list[Standing]]:
    """The same for many raters of a study, by their ids, in one query."""
    assignments = defaultdict(list)
    for assignment in db.scalars(select(Assignment).join(Member).where(Member.study_id == study.id)):
        assignments[assignment.member_id].append(assignment)
    return {rater.id: _standings(rater, assignments[rater.id]) for rater in raters}


def current(standings: Iterable[Standing]) -> Standing | None:
    """The phase that is open or awaited. There is never more than one."""
    return next((one for one in standings if one.stage in (Stage.WAITING, Stage.OPEN)), None)


def assignment_for(db: Session, rater: Member, standing: Standing) -> Assignment:
    """The rater's row must be locked."""
    assignment = standing.assignment or Assignment(member_id=rater.id, phase_id=standing.step.phase_id)
    db.add(assignment)
    db.flush()
    return assignment
