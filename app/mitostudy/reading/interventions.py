"""What an organiser can do to a running study. Each keeps the data."""

from collections.abc import Collection, Iterator

from sqlalchemy import select, update
from sqlalchemy.orm import Session, joinedload

from mitostudy.core import clock
from mitostudy.core.errors import Conflict, NotFound
from mitostudy.errors import InputError
from mitostudy.reading import drawing, phases, reads, schedule, verdicts
from mitostudy.reading.schedule import Stage, Standing
from mitostudy.reading.tables import TO_DO, Assignment, Read, ReadState
from mitostudy.slides.tables import Case
from mitostudy.studies import cases, members
from mitostudy.studies.access import Change
from mitostudy.studies.tables import Member, PhaseKind, StudyCase, StudyState


def _open_assignments(change: Change) -> Iterator[Assignment]:
    """Of every rater, with all raters' requests held off."""
    for standings in schedule.standings_in(change.db, change.study, members.locked_raters(change)).values():
        if standing := schedule.current(standings):
            yield from filter(
                None, (standing.practising, standing.assignment if standing.stage is Stage.OPEN else None)
            )


def follow_the_cases(change: Change) -> None:
    for assignment in _open_assignments(change):
        drawing.draw_reads(change.db, assignment)
        phases.settle(change.db, assignment)


def add_cases(change: Change, case_ids: Collection[int]) -> None:
    """Raters whose phase has closed do not read a case that is added late in it: those reads are missing."""
    cases.add(change, case_ids)
    follow_the_cases(change)


def exclude_case(change: Change, case_id: int) -> None:
    cases.exclude(change, case_id)
    follow_the_cases(change)


def _close(db: Session, assignment: Assignment) -> None:
    drawing.draw_reads(db, assignment)
    unfinished = update(Read).where(Read.assignment_id == assignment.id, Read.state.in_(TO_DO))
    # A read that was taken up again, but not changed, is as finished as it was.
    db.execute(unfinished.where(Read.finished_seq == Read.seq).values(state=ReadState.FINISHED))
    if assignment.phase.kind is PhaseKind.REVIEW:
        # The page leaves the last few reads open for undoing, though every candidate of theirs has its verdict.
        judged = unfinished.where(~verdicts.HAS_UNJUDGED)
        db.execute(judged.values(state=ReadState.FINISHED, finished_seq=Read.seq, finished_at=clock.now()))
    db.execute(unfinished.values(state=ReadState.MISSED, finished_at=None))
    assignment.closes_at = clock.now()


def _current(change: Change, member_id: int) -> tuple[Member, Standing | None]:
    change.require_launched()
    rater = members.locked_rater(change, member_id)
    return rater, schedule.current(schedule.standings_of(change.db, rater))


def close_phase(change: Change, member_id: int) -> None:
    """The rater's washout starts now."""
    rater, standing = _current(change, member_id)
    if standing is None or standing.stage is not Stage.OPEN:
        raise Conflict(f"{rater.code} has no open phase.")
    change.record_against_protocol("phase closed by the organiser", f"{rater.code}: {standing.step.phase.name}")
    _close(change.db, schedule.assignment_for(change.db, rater, standing.step.phase))


def withdraw(change: Change, member_id: int) -> None:
    """The reads that they finished still count."""
    rater, standing = _current(change, member_id)
    change.record_against_protocol("rater withdrawn", rater.code)
    if standing and standing.stage is Stage.OPEN and standing.assignment:
        _close(change.db, standing.assignment)
    rater.withdrawn_at = clock.now()


def shorten_washout(change: Change, member_id: int, days: float) -> None:
    rater, standing = _current(change, member_id)
    if standing is None or standing.washout_ends_at is None or standing.washout_ends_at <= clock.now():
        raise Conflict(f"{rater.code} is not in a washout.")
    if days >= standing.washout_days:
        raise InputError(f"Give fewer days than the present {standing.washout_days:g}.", "days")
    detail = f"{rater.code}: from {standing.washout_days:g} to {days:g} days, before {standing.step.phase.name}"
    change.record_against_protocol("washout shortened", detail)
    schedule.assignment_for(change.db, rater, standing.step.phase).washout_days = days


def reopen(change: Change, member_id: int, read_ids: Collection[int]) -> None:
    """Rule 4: the whole washout starts again when the phase closes anew. It is too late once the next was served."""
    db = change.db
    rater, _ = _current(change, member_id)
    own = select(Read).join(Read.assignment).where(Assignment.member_id == rater.id, Read.id.in_(read_ids))
    chosen = db.scalars(own.options(joinedload(Read.study_case).joinedload(StudyCase.case))).all()
    if len(chosen) < len(set(read_ids)):
        raise NotFound(f"Not all of these reads are {rater.code}'s.")
    if len({read.assignment_id for read in chosen}) != 1:
        raise InputError("Choose one or more reads of a single phase.")
    if any(read.state in TO_DO or read.study_case.excluded_at for read in chosen):
        raise Conflict("Only reads that have closed can be reopened, and not those of an excluded case.")
    assignment = chosen[0].assignment
    if assignment.phase.kind is PhaseKind.PRACTICE or any(map(reads.is_final, chosen)):
        raise Conflict("Practice cannot be reopened, nor can a finished read of a candidate review.")
    if assignment.phase.tie_break:
        members.locked_raters(change)
        if verdicts.has_been_followed(db, assignment):
            raise Conflict(f"A later rater has been given what {rater.code} left undecided, so it cannot be reopened.")
    standings = schedule.standings_of(db, rater)
    order = [standing.assignment for standing in standings]
    place = order.index(assignment)
    later = [one for one in order[place + 1 :] if one]
    if any(one.served_at for one in later):
        raise Conflict(f"{rater.code} has seen cases of a later phase, so this one cannot be reopened.")
    if not all(one and schedule.has_closed(one) for one in order[:place]):
        raise Conflict(f"{rater.code} has an earlier phase open. It must close first.")
    listed = cases.names([read.study_case.case for read in chosen])
    if any(one.attended_at or (one.practising and one.practising.served_at) for one in standings[place + 1 :]):
        listed += ", after training for a later phase"
    change.record_against_protocol("reads reopened", f"{rater.code}, {assignment.phase.name}: {listed}")
    for read in chosen:
        read.take_up_again()
    if schedule.has_closed(assignment):
        assignment.reopened_at = clock.now()
    assignment.closes_at = None
    for one in later:
        one.washout_days = None


def close_study(change: Change) -> None:
    """For good: nothing is read or changed afterwards."""
    change.require_launched()
    for assignment in _open_assignments(change):
        _close(change.db, assignment)
    for case in cases.locked(change.db, select(Case).join(StudyCase).where(StudyCase.study_id == change.study.id)):
        case.description_frozen_at = case.description_frozen_at or clock.now()
    change.study.state, change.study.closed_at = StudyState.CLOSED, clock.now()
    change.record("study closed", change.study.title)
