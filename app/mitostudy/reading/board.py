"""Every rater's progress through every phase, in few queries."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from mitostudy.reading import schedule, verdicts
from mitostudy.reading.schedule import Gate, Stage, Standing
from mitostudy.reading.tables import Assignment, Read, ReadState
from mitostudy.studies import exposure, members
from mitostudy.studies.tables import Member, PhaseKind, Study, StudyCase


@dataclass(frozen=True)
class Practising:
    cases: int
    finished: int
    practised_at: datetime | None
    attended_at: datetime | None


@dataclass(frozen=True)
class Reviewing:
    """Both are 0 until the rater has been given their candidates."""

    candidates: int
    verdicts: int


@dataclass(frozen=True)
class Cell:
    phase: str
    kind: PhaseKind
    # From 1, in this rater's order.
    place: int
    stage: Stage
    gate: Gate | None
    finished: int
    unreadable: int
    opens_at: datetime | None
    washout_ends_at: datetime | None
    closes_at: datetime | None
    due_at: datetime | None
    overdue: bool
    late_changes: int
    practice: Practising | None
    review: Reviewing | None


@dataclass(frozen=True)
class Row:
    member_id: int
    code: str
    name: str
    email: str
    # What keeps the rater from reading, if anything.
    hindrance: str | None
    active_at: datetime | None
    # In the protocol's order, whichever the rater's.
    phases: list[Cell]


@dataclass(frozen=True)
class Board:
    cases: int
    raters: list[Row]


def _hindrance(rater: Member, exposed: set[int]) -> str | None:
    if rater.study.imported:
        return None
    if rater.withdrawn_at:
        return "withdrawn"
    if not rater.joined_at:
        return "not joined"
    if rater.person and rater.person.disabled_at:
        return "account disabled"
    if rater.person_id in exposed and not rater.exposure:
        return "exposure undeclared"
    return None if rater.consented_at else "no consent yet"


def _practising(standing: Standing, states: dict[int, Counter[ReadState]]) -> Practising | None:
    if standing.practice is None:
        return None
    finished = states[standing.practising.id][ReadState.FINISHED] if standing.practising else 0
    cases = sum(entry.can_be_practised for entry in standing.practice.practice_cases)
    return Practising(cases, finished, standing.practised_at, standing.attended_at)


def _cell(standing: Standing, states: dict[int, Counter[ReadState]], progress: dict[int, tuple[int, int]]) -> Cell:
    assignment, kind = standing.assignment, standing.step.phase.kind
    review = None
    if kind is PhaseKind.REVIEW:
        review = Reviewing(*progress[assignment.id]) if assignment else Reviewing(0, 0)
    counts = states[assignment.id] if assignment else Counter()
    return Cell(
        phase=standing.step.phase.name,
        kind=kind,
        place=standing.step.position + 1,
        stage=standing.stage,
        gate=standing.gate,
        finished=counts[ReadState.FINISHED],
        unreadable=counts[ReadState.UNREADABLE],
        opens_at=standing.opens_at,
        washout_ends_at=standing.washout_ends_at,
        closes_at=standing.closes_at,
        due_at=standing.step.due_at,
        overdue=standing.is_overdue,
        late_changes=assignment.late_changes if assignment else 0,
        practice=_practising(standing, states),
        review=review,
    )


def board_of(db: Session, study: Study) -> Board:
    raters = members.raters(db, study)
    standings = schedule.standings_in(db, study, raters)
    exposed = exposure.exposed_people(db, study.id)
    entries = db.execute(
        select(StudyCase.id, StudyCase.excluded_at, StudyCase.practice_id).where(StudyCase.study_id == study.id)
    ).all()
    excluded = [entry.id for entry in entries if entry.excluded_at]
    assignments = select(Assignment.id).join(Member).where(Member.study_id == study.id)
    states: dict[int, Counter[ReadState]] = defaultdict(Counter)
    for assignment_id, state, count in db.execute(
        select(Read.assignment_id, Read.state, func.count())
        .where(Read.assignment_id.in_(assignments), Read.study_case_id.not_in(excluded))
        .group_by(Read.assignment_id, Read.state)
    ):
        states[assignment_id][state] = count
    reviews = [one for own in standings.values() for one in own if one.step.phase.kind is PhaseKind.REVIEW]
    progress = verdicts.progress_of(db, [one.assignment.id for one in reviews if one.assignment])
    rows = [
        Row(
            member_id=rater.id,
            code=rater.code,
            name=rater.person.name if rater.person else "",
            email=rater.email,
            hindrance=_hindrance(rater, exposed),
            active_at=rater.active_at,
            phases=[
                _cell(one, states, progress)
                for one in sorted(standings[rater.id], key=lambda one: one.step.phase.position)
            ],
        )
        for rater in raters
    ]
    return Board(sum(not (entry.excluded_at or entry.practice_id) for entry in entries), rows)
